"""`snooze`, and how `status` shows it."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.harness import BASELINE_VALIDATOR
from tests.support.snapshots import (
    changes,
    edit_part,
    failure,
    hours_ago,
    record_failures,
    repository_record,
    without,
)
from tests.support.status import records_by_name, rows

A, B, C = map(repository_record, "abc")
PUSHED_A = repository_record("a", commit=2)
BLOCKED_B = {"failures": [failure("b", "forbidden")]}


@pytest.fixture
def snooze(offline, file):
    return lambda *words, **options: offline("snooze", "--baseline", file, *words, **options)


@pytest.fixture
def two_problems(night, look, file):
    """The job of `a` fails, and `b` is blocked. Both are overdue."""
    night(hours_ago(54, A, B, C))
    look(hours_ago(6, PUSHED_A, C, **BLOCKED_B))
    record_failures(file, "a", "status 1")


def test_a_snoozed_repository_is_listed_with_its_end_but_is_not_overdue(
    two_problems, snooze, status, pending, file
):
    result = snooze("A", "--for=14d")
    assert result.status == 0 and "snoozed 1 repository until" in result.stderr
    assert "failed 1 time: status 1; snoozed until 20" in rows(status())["a"][1]
    assert (status("--quiet").status, list(rows(status("--quiet")))) == (1, ["b"])

    assert snooze("-", "--for=1h", "--quiet", stdin=b"\xef\xbb\xbfR_b\r\n\r\n").stderr == ""
    assert (status("--quiet").status, status("--quiet").stdout) == (0, "")
    assert "2 are snoozed" in status().stdout
    jsonl = status("--format=jsonl")
    a = records_by_name(jsonl)["a"]
    left = datetime.fromisoformat(a["snoozed_until"]) - datetime.now(UTC)
    assert (a["state"], a["overdue"], round(left / timedelta(days=1))) == ("failed", False, 14)
    assert (jsonl.last["ok"], jsonl.last["snoozed"], jsonl.last["overdue"]) == (True, 2, 0)
    assert changes(pending(hours_ago(1, PUSHED_A, B, C))) == [("a", "changed")]
    for line in file.read_text().splitlines():
        BASELINE_VALIDATOR.validate(json.loads(line))


@pytest.mark.parametrize("end", ["its time", "--for 0"])
def test_a_snooze_outlasts_a_night_and_ends_at_its_time_or_on_request(
    two_problems, snooze, status, look, file, end
):
    snooze("a", "b", "--for=14d")
    look(hours_ago(1, PUSHED_A, C, **BLOCKED_B))
    assert status().status == 0
    if end == "its time":
        edit_part(file, "a", "requests", snoozed_until="2026-01-01T00:00:00Z")
    else:
        assert snooze("a", "--for", "0").status == 0
    assert list(rows(status("--quiet"))) == ["a"]
    assert records_by_name(status("--format=jsonl"))["a"]["snoozed_until"] is None


def test_a_snooze_ends_once_the_repository_is_up_to_date(two_problems, snooze, status, look):
    snooze("a", "b", "--for=14d")
    look(hours_ago(5, PUSHED_A, B, C), "a")
    look(hours_ago(1, repository_record("a", commit=3), C, **BLOCKED_B))
    assert list(rows(status("--max-age=2h", "--quiet"))) == ["a", "b"]


def test_the_next_owner_of_a_name_is_not_snoozed(two_problems, snooze, status, look):
    snooze("a", "b", "--for=14d")
    successor = repository_record("a", github_id="R_successor")
    look(hours_ago(5, {**PUSHED_A, "repository": "old-a"}, successor, C, **BLOCKED_B))
    assert list(rows(status("--max-age=1h", "--quiet"))) == ["a"]


def test_a_job_that_has_stopped_is_an_alarm_even_if_everything_is_snoozed(look, snooze, status):
    look(hours_ago(54, A))
    assert (snooze("a", "--for=14d").status, status().status) == (0, 1)


def test_one_that_a_narrow_run_leaves_behind_can_be_snoozed_before_it_has_a_row(
    night, snooze, status
):
    night(hours_ago(54, A, B, C))
    night(hours_ago(30, A, C, **without("b", include=["a", "c"])))
    night(hours_ago(1, A, **without("b", "c", include=["a"])))
    assert [snooze(name, "--for=1d").status for name in "abc"] == [1, 0, 0]
    assert status().status == 0


@pytest.mark.parametrize(
    ("last_night", "named"),
    [
        (hours_ago(60, A, B, C), "no problem of its own"),
        (hours_ago(1, A, B, C), "no problem of its own"),
        (hours_ago(1, complete=False, error="the token is rejected"), "no problem of its own"),
        (hours_ago(1, B, C, **without("a")), "excluded"),
        (hours_ago(1, B, C), "matches no repository"),
    ],
    ids=["the job has stopped", "up to date", "a common cause", "excluded", "a wrong name"],
)
def test_a_repository_without_a_row_is_skipped(night, snooze, file, last_night, named):
    night(hours_ago(100, A, B, C))
    night(last_night)
    before = file.read_bytes()
    result = snooze("a", "--for=1d", "--quiet")
    assert (result.status, file.read_bytes()) == (1, before) and named in result.stderr


def test_the_others_are_snoozed_if_one_is_skipped(two_problems, snooze, status):
    assert (snooze("a", "typo", "b", "c", "--for=1d").status, status().status) == (1, 0)


@pytest.mark.parametrize(
    ("words", "named"),
    [
        ("a", "required: --for"),
        ("--for 1d", "required: REPOSITORY"),
        ("a --for -1d", "must not be negative"),
        ("a --for -1", "s, m, h or d"),
        ("a --for=-1d", "s, m, h or d"),
        ("a --for 2w", "s, m, h or d"),
        ("a --for 3000000d", "shorter time"),
        ("a --for 999999999999999d", "shorter time"),
        ("a --for 1d --baseline none", "no baseline at none"),
        ("a --for 1d --baseline none/baseline", "cannot write"),
        ("a --for 1d --baseline new", "is a snapshot"),
    ],
)
def test_wrong_usage_is_status_2_and_changes_nothing(two_problems, snooze, tmp_path, words, named):
    def files():
        return {path: path.read_bytes() for path in tmp_path.iterdir()}

    before = files()
    result = snooze(*words.split())
    assert (result.status, files()) == (2, before) and named in result.stderr
