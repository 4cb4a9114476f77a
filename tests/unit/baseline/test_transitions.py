"""What each transition changes in a record. Whatever a row does not name must stay as it was."""

import inspect

import pytest

from iris_batch.baseline import transitions
from iris_batch.baseline.record import (
    HELD_BACK,
    KILLED,
    MISSING,
    Findings,
    Known,
    OvertakenSnapshot,
    Requests,
    Result,
    UnfinishedJob,
)
from iris_batch.snapshot.file import Entry

OVERTAKEN = OvertakenSnapshot("seen", "fingerprint")
RESULT = Result("old", "main", read_at="t1", handled_at="t0", last_seconds=5.0)
JOB = UnfinishedJob("changed", "t2", "t3", failures=1, last_failure="status 1")
REQUESTS = Requests(marked_at="t4", snoozed_until="t9")
ENTRY = Entry("api", "new", "url", default_branch="main")

DONE = Known("api", "url", RESULT)
BEHIND = Known("api", "url", RESULT, JOB, Findings(pending="changed"), REQUESTS)
ANALYZED = DONE._replace(result=RESULT._replace(digest="new", read_at="t5", handled_at="t5"))
NO_MIRROR = DONE._replace(requests=Requests(snoozed_until="t9"), restore_attempted_at="t2")


def found(**fields):
    return BEHIND._replace(findings=BEHIND.findings._replace(**fields))


def with_job(**fields):
    return BEHIND._replace(job=JOB._replace(**fields))


def with_result(known, **fields):
    return known._replace(result=known.result._replace(**fields))


def succeeded(kind, as_planned):
    job = {"kind": kind, "entry": ENTRY, "time": "t5", "seconds": 5.04}
    return job | {"overtaken": None, "as_planned": as_planned}


TABLE = [
    (
        "listed_without_result",
        Known("earlier", findings=Findings(listed_at="t1")),
        {"entry": ENTRY, "time": "t5"},
        Known("api", "url", findings=Findings(listed_at="t1")),
    ),
    (
        "found_up_to_date",
        DONE._replace(findings=Findings(unknown=MISSING), requests=Requests(snoozed_until="t9")),
        {"entry": ENTRY._replace(digest="old", default_branch=None), "time": "t5"},
        with_result(DONE, read_at="t5"),
    ),
    (
        "found_up_to_date",
        with_result(NO_MIRROR, overtaken=OVERTAKEN),
        {"entry": ENTRY._replace(digest="seen"), "time": "t5"},
        with_result(NO_MIRROR, overtaken=OVERTAKEN, read_at="t5"),
    ),
    (
        "found_pending",
        found(unknown="timeout", excluded=True),
        {"kind": "renamed", "name": "service"},
        found(pending="renamed", new_name="service"),
    ),
    ("found_unknown", found(excluded=True), {"why": "auth", "name": "api"}, found(unknown="auth")),
    (
        "found_unknown",
        found(pending="renamed", new_name="service"),
        {"why": "auth", "name": "other"},
        found(unknown="auth", new_name="other"),
    ),
    ("found_missing", found(excluded=True), {}, found(unknown=MISSING)),
    ("found_missing", found(unknown="forbidden"), {}, found(unknown="forbidden")),
    ("excluded", found(unknown=MISSING), {}, found(excluded=True)),
    ("excluded", found(unknown=HELD_BACK), {}, found(excluded=True)),
    ("excluded", found(unknown="forbidden"), {}, found(unknown="forbidden", excluded=True)),
    ("compared_with_another_snapshot", with_result(DONE, overtaken=OVERTAKEN), {}, DONE),
    (
        "found_wrong_clock",
        found(listed_at="t1"),
        {"if_past": lambda time: time if time == "t0" else None},
        with_result(with_job(snapshot_began_at=None), read_at=None),
    ),
    ("acknowledged", BEHIND, {"kind": "changed", "entry": ENTRY, "time": "t5"}, ANALYZED),
    (
        "acknowledged",
        BEHIND,
        {"kind": "renamed", "entry": ENTRY, "time": "t5"},
        with_result(ANALYZED, handled_at="t0"),
    ),
    ("marked", BEHIND, {"now": "t5"}, BEHIND._replace(requests=Requests("t5", "t9"))),
    ("snoozed", BEHIND, {"until": None}, BEHIND._replace(requests=Requests("t4"))),
    (
        "job_began",
        BEHIND,
        {"kind": "renamed", "entry": ENTRY, "time": "t5", "now": "t6"},
        with_job(kind="renamed", running=True, snapshot_began_at="t5", began_at="t6"),
    ),
    (
        "job_began",
        Known("api", requests=Requests(marked_at="t4")),
        {"kind": "added", "entry": ENTRY, "time": "t5", "now": "t6"},
        Known("api", "url", None, UnfinishedJob("added", "t5", "t6", True), Findings("t5")),
    ),
    ("job_succeeded", BEHIND, succeeded("changed", as_planned=BEHIND), ANALYZED),
    (
        "job_succeeded",
        BEHIND,
        succeeded("changed", as_planned=DONE),
        ANALYZED._replace(requests=Requests(marked_at="t4")),
    ),
    (
        "job_succeeded",
        BEHIND,
        succeeded("renamed", as_planned=BEHIND),
        with_result(ANALYZED, handled_at="t0")._replace(findings=Findings(pending="changed")),
    ),
    ("job_failed", with_job(running=True), {"how": "x"}, with_job(failures=2, last_failure="x")),
    ("job_was_killed", with_job(running=True), {}, with_job(failures=2, last_failure=KILLED)),
    (
        "job_was_interrupted",
        with_job(running=True, snapshot_began_at="t5", began_at="t6"),
        {"earlier_job": JOB},
        BEHIND,
    ),
    ("result_put_in_doubt", found(pending="renamed"), {}, BEHIND),
    ("result_put_in_doubt", found(pending="removed"), {}, found(pending="removed")),
    ("result_put_in_doubt", Known("api"), {}, Known("api")),
    ("restore_began", DONE, {"now": "t5"}, DONE._replace(restore_attempted_at="t5")),
    ("restore_succeeded", NO_MIRROR, {}, DONE),
    ("restore_succeeded", BEHIND._replace(restore_attempted_at="t2"), {}, BEHIND),
    (
        "restore_was_interrupted",
        NO_MIRROR._replace(restore_attempted_at="t5"),
        {"as_planned": NO_MIRROR},
        NO_MIRROR,
    ),
]


@pytest.mark.parametrize(("name", "before", "event", "after"), TABLE, ids=[row[0] for row in TABLE])
def test_a_transition_changes_only_what_its_event_means(name, before, event, after):
    assert getattr(transitions, name)(before, **event) == after


def test_the_table_has_every_transition():
    functions = inspect.getmembers(transitions, inspect.isfunction)
    public = {name for name, _ in functions if not name.startswith("_")}
    assert public == {row[0] for row in TABLE}
