"""`redo`, and what `diff` and `report` say about marks and failed analyses."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from iris_batch.times import record_time
from tests.support.harness import BASELINE_VALIDATOR, VALIDATOR
from tests.support.snapshots import (
    changes,
    edit_part,
    failure,
    on_day,
    record_failures,
    repository_record,
    whole,
)

A, B, C = map(repository_record, "abc")
PUSHED_A, PUSHED_B = repository_record("a", commit=2), repository_record("b", commit=2)


@pytest.fixture
def redo(offline, file):
    return lambda *words, **options: offline("redo", "--baseline", file, *words, **options)


@pytest.fixture
def fail(file):
    def record(name, *texts, day=2):
        edit_part(
            file, name, "job", kind="changed", snapshot_began_at=f"2026-11-{day:02}T03:00:00Z"
        )
        record_failures(file, name, *texts)

    return record


def days_ago(days, *records):
    return whole(*records, started_at=record_time(datetime.now(UTC) - timedelta(days)))


def test_a_marked_repository_is_changed_until_it_is_acknowledged(night, pending, ack, redo, file):
    night(on_day(1, A, B, C))
    result = redo("A", "typo", "-", stdin=b"R_b\r\n")
    assert result.status == 1 and "typo" in result.stderr and "marked 2" in result.stderr
    for line in file.read_text().splitlines():
        BASELINE_VALIDATOR.validate(json.loads(line))
    records = pending(on_day(2, A, B, C)).records
    assert [(r["change"], r["redo"], r["digest"]) for r in records] == [
        ("changed", True, A["digest"])
    ] * 2
    VALIDATOR.validate(records[0])
    pending(days_ago(0, A, B, C))
    ack("a")
    assert changes(night(days_ago(0, A, B, C))) == [("b", "changed")]
    assert changes(pending(days_ago(0, A, B, C))) == []


@pytest.mark.parametrize(
    ("marked_at", "is_cut_off", "is_kept"),
    [
        ("2026-11-02T02:00:00.000000Z", False, False),
        ("2026-11-02T03:00:28.100000Z", False, False),
        ("2026-11-02T03:00:28.200000Z", False, True),
        ("2026-11-02T02:00:00.000000Z", True, True),
    ],
)
def test_ack_keeps_a_mark_that_the_work_may_have_begun_before(
    night, pending, ack, file, marked_at, is_cut_off, is_kept
):
    night(on_day(1, A))
    pending([PUSHED_A] if is_cut_off else on_day(2, PUSHED_A, seconds=27.1))
    edit_part(file, "a", "requests", marked_at=marked_at)
    assert ack("a").status == 0
    listed = [(r["redo"], r["previous_digest"]) for r in pending(on_day(3, PUSHED_A)).records]
    assert listed == [(True, PUSHED_A["digest"])] * is_kept


def test_redo_all_between_two_calls_of_ack_keeps_a_new_repository_pending(look, pending, ack, redo):
    look(on_day(1, A, B), "a")
    redo("--all")
    ack("b")
    assert changes(pending(on_day(2, A, B))) == [("a", "changed"), ("b", "changed")]


def test_a_mark_from_a_wrong_clock_outlasts_only_one_ack(night, look, pending, file):
    night(on_day(1, A))
    edit_part(file, "a", "requests", marked_at="2999-01-01T00:00:00.000000Z")
    look(on_day(2, A), "a")
    look(days_ago(0, A), "a")
    assert changes(pending(days_ago(0, A))) == []


def test_one_whose_only_job_has_failed_is_said_to_be_pending_already(look, redo, fail):
    look(on_day(1, A))
    fail("a", "status 1")
    result = redo("a")
    assert result.status == 0 and "a is pending already" in result.stderr
    assert "marked" not in result.stderr


def test_a_marked_repository_that_disappears_is_still_removed(night, pending, redo):
    night(on_day(1, A, B))
    assert redo("--all", "--quiet").stderr == ""
    assert changes(pending(on_day(2, A))) == [("a", "changed"), ("b", "removed")]


def test_a_mark_outlasts_a_night_on_which_the_read_fails(night, redo):
    night(on_day(1, A, B))
    redo("a")
    assert changes(night(on_day(2, B, failures=[failure("a")]))) == [("a", "unknown")]
    assert changes(night(on_day(3, A, B))) == [("a", "changed")]


def test_the_age_counts_from_the_last_handling_and_not_from_a_look_or_a_rename(
    night, pending, redo
):
    renamed = {**C, "repository": "see"}
    night(days_ago(9, A, B, C))
    night(days_ago(2, A, PUSHED_B, renamed))
    assert "marked 0" in redo("--older-than=10d").stderr
    assert "marked 2" in redo("--older-than=168h").stderr
    listed = changes(pending(days_ago(0, A, PUSHED_B, renamed)))
    assert listed == [("a", "changed"), ("see", "changed")]


def test_an_age_from_a_wrong_clock_counts_as_unknown(night, redo):
    night(days_ago(-400, A))
    assert "marked 1" in redo("--older-than=999d").stderr


@pytest.mark.parametrize(
    ("words", "status"),
    [
        ("--all", 0),
        ("--older-than 1d", 0),
        ("a", 2),
        ("", 2),
        ("a --all", 2),
        ("--older-than x", 2),
    ],
)
def test_a_missing_baseline_is_nothing_to_do_unless_something_is_named(
    redo, tmp_path, words, status
):
    assert redo(*words.split()).status == status
    assert list(tmp_path.iterdir()) == []


def test_the_todo_list_ends_with_what_failed_and_then_what_is_only_marked(
    night, pending, redo, fail
):
    names = ["marked", "pushed", "twice", "once", "long-ago"]
    night(on_day(1, *map(repository_record, names)))
    redo("marked", "pushed")
    fail("twice", "status 1", "status 1", day=3)
    fail("once", "status 1", day=3)
    fail("long-ago", "status 1", "status 1", "status 1", day=2)
    new = on_day(
        4, repository_record("marked"), *(repository_record(n, commit=2) for n in names[1:])
    )
    todo = [line.split("\t")[2] for line in pending(new, "--format=todo").stdout.splitlines()]
    assert todo == ["pushed", "long-ago", "once", "twice", "marked"]
    assert {record["since"] for record in pending(new).records} == {"2026-11-01T03:00:00Z"}


@pytest.mark.parametrize(("day", "first"), [(2, "a"), (4, "b")])
def test_a_marked_repository_goes_before_a_change_that_has_failed_since_the_mark(
    night, pending, fail, file, day, first
):
    night(on_day(1, A, B))
    edit_part(file, "b", "requests", marked_at="2026-11-03T00:00:00.000000Z")
    fail("a", "timed out", day=day)
    assert pending(on_day(5, PUSHED_A, B), "--format=todo").stdout.split("\t")[2] == first


def test_any_acknowledgement_clears_the_failures(night, pending, ack, fail):
    night(on_day(1, A, B, C))
    for name in "abc":
        fail(name, "status 1")
    assert pending(on_day(2, PUSHED_A, PUSHED_B, C), "--format=summary").last["failing"] == 3
    ack("a")
    night(on_day(2, PUSHED_A, PUSHED_B, C))
    later = on_day(3, *(repository_record(name, commit=3) for name in "abc"))
    assert {(r["failures"], r["last_failure"]) for r in pending(later).records} == {(0, None)}


@pytest.fixture
def bad_morning(night, redo, fail):
    night(on_day(1, A, B, C))
    fail("a", "timed out", "timed out", "status 3")
    redo("b")
    return on_day(2, PUSHED_A, B, failures=[failure("c")])


def test_the_table_says_what_fails_how_often_and_how_and_what_is_only_marked(pending, bad_morning):
    result = pending(bad_morning, "--format=table")
    assert result.stdout.splitlines() == [
        "CHANGE   REPOSITORY   SIZE  WAITING  REASON   ANALYSIS FAILED",
        "changed  a           1 MiB     24 h           3 times: status 3",
        "changed  b           1 MiB     24 h  redo",
        "unknown  c           1 MiB     24 h  timeout",
    ]
    assert result.stderr.endswith("to clone, 1 failing analysis\n")


def test_a_failures_text_cannot_act_or_widen_the_table(offline, pending, fail, bad_morning):
    fail("a", "\x1b[2J\n::error::##[error] | <b> " + "x" * 500)
    lines = pending(bad_morning, "--format=table").stdout.splitlines()
    assert all(len(line) <= 80 and line.isprintable() and "##[" not in line for line in lines)
    report = offline("report", "new", "--baseline=baseline").stdout
    assert "<b>" not in report and "\x1b" not in report and "\n::" not in report


def test_the_report_tells_a_failed_analysis_from_a_failed_read(offline, pending, bad_morning):
    pending(bad_morning)
    report = offline("report", "new", "--baseline=baseline").stdout
    assert "1 failing analysis" in report.partition("\n")[0]
    analyses, reads = report.split("## Failing analyses")[1].split("## Failed reads")
    assert "| a | changed | 3 | status 3 |" in analyses and "| b | redo |" in analyses
    assert "| c |" in reads and "| a |" not in reads

    pending(on_day(2, PUSHED_A, B, C))
    report = offline("report", "new", "--baseline=baseline").stdout
    assert "No read failed." in report and "No repository failed" not in report


@pytest.mark.parametrize("way", ["--all", "--older-than=6.5d"])
def test_pushed_within_leaves_out_the_dormant_and_keeps_an_unknown_time(night, pending, redo, way):
    def pushed(name, days):
        pushed_at = record_time(datetime.now(UTC) - timedelta(days)) if days else None
        return repository_record(name, pushed_at=pushed_at)

    records = [pushed("active", 91), pushed("dormant", 93), pushed("unknown", None)]
    night(days_ago(7, *records))
    assert "marked 2" in redo(way, "--pushed-within=92d").stderr
    assert [name for name, _ in changes(pending(days_ago(0, *records)))] == ["active", "unknown"]
    assert redo("active", "--pushed-within=92d").status == 2
