"""`status`."""

import re
import shutil
from datetime import UTC, datetime, timedelta

import pytest

from iris_batch.foreach.locks import locked_baseline
from iris_batch.times import record_time
from tests.support.harness import ROOT
from tests.support.snapshots import (
    edit_part,
    failure,
    filters,
    record_failures,
    repository_record,
    whole,
    write_snapshot,
)

A, B, C = map(repository_record, "abc")
PUSHED_A = repository_record("a", commit=2)
MANY = [repository_record(f"r{number}") for number in range(30)]


def hours_ago(hours, *records, **ending):
    started_at = record_time(datetime.now(UTC) - timedelta(hours=hours))
    return whole(*records, started_at=started_at, **ending)


def without(*names):
    return {"excluded": len(names), "excluded_ids": [f"R_{name}" for name in names]}


@pytest.fixture
def status(offline, file):
    return lambda *flags: offline("status", "--baseline", file, *flags)


@pytest.fixture
def look(pending, ack):
    """Records a snapshot, and acknowledges only the named changes."""

    def record(records, *names):
        pending(records)
        assert ack(*names, "-").status == 0

    return record


def rows(result):
    """Returns the age and the reasons of each row, by its name."""
    found = re.findall(r"^(\S+) +(\?|[\d.]+ \w+)  (?:20\S+ \S+|-) +(.*)$", result.stdout, re.M)
    return {name: (age, why) for name, age, why in found}


def test_a_good_night_is_status_0_and_quiet_prints_nothing(night, status, file):
    night(hours_ago(6, A, B))
    before = file.read_bytes()
    result = status()
    assert result.status == 0 and file.read_bytes() == before
    assert re.fullmatch(
        r"The last run began at .* UTC, 6 h ago, and 2 of 2 repositories were up to date then\. "
        r"None is overdue .*\n",
        result.stdout,
    )
    assert (status("--quiet").stdout, status("--quiet").stderr) == ("", "")


def test_it_lists_what_is_behind_longest_first_and_says_why(offline, night, look, status, file):
    night(hours_ago(12 * 24, A, B, C))
    night(hours_ago(54, A, C, failures=[failure("b", "forbidden")]))
    renamed, new = {**PUSHED_A, "repository": "ay"}, repository_record("new")
    look(hours_ago(6, renamed, C, new, failures=[failure("b", "forbidden")]))
    record_failures(file, "a", "timed out", "status 1")
    offline("redo", "--baseline", file, "c")
    result = status()
    assert list(rows(result).items()) == [
        ("b", ("12 days", "unreadable: forbidden (on the server)")),
        ("ay", ("2 days", "its job failed 2 times: status 1")),
        ("c", ("6 h", "marked by redo or --try, and not reached yet by foreach; not overdue yet")),
        ("new", ("6 h", "added, and not reached yet by foreach; not overdue yet")),
    ]
    assert result.status == 1 and "0 of 4" in result.stdout and "2 are overdue" in result.stdout
    assert status("--max-age=13d").status == 0


@pytest.mark.parametrize("record", ["unreadable", "not reached"])
def test_one_that_never_was_up_to_date_counts_from_its_first_snapshot(look, status, record):
    for hours in (30, 6):
        if record == "unreadable":
            look(hours_ago(hours, A, failures=[failure("b")]), "a")
        else:
            look(hours_ago(hours, A, B), "a")
    assert (status().status, rows(status())["b"][0], status("--max-age=31h").status) == (
        1,
        "30 h",
        0,
    )


def test_a_job_that_has_stopped_gets_one_sentence(night, status):
    night(hours_ago(72, *MANY))
    result = status("--quiet")
    assert (result.status, len(result.stdout.splitlines())) == (1, 2)
    assert "stopped running" in result.stdout and "30 are overdue" in result.stdout


@pytest.mark.parametrize(
    ("bad_night", "cause"),
    [
        (hours_ago(1, complete=False, error="GitHub rejects the token"), "rejects the token"),
        (hours_ago(1), "lists nothing"),
        ([], "cut off"),
    ],
)
def test_a_snapshot_that_is_not_whole_gets_a_sentence_with_its_error(
    night, status, bad_night, cause
):
    night(hours_ago(30, *MANY))
    night(bad_night)
    result = status()
    assert (result.status, rows(result)) == (1, {}) and "stopped" not in result.stdout
    assert cause in result.stdout and "30 repositories could not be checked" in result.stdout


def test_one_that_was_already_pending_keeps_its_row_beside_that_sentence(night, look, status):
    night(hours_ago(54, A, *MANY))
    look(hours_ago(30, PUSHED_A, *MANY))
    look(hours_ago(1, complete=False, error="GitHub rejects the token"))
    result = status()
    assert list(rows(result)) == ["a"] and "changed" in rows(result)["a"][1]
    assert "31 repositories could not be checked" in result.stdout


def test_a_few_that_a_snapshot_lacks_are_named(night, status):
    night(hours_ago(30, *MANY))
    night(hours_ago(1, *MANY[1:], expected=30))
    assert list(rows(status())) == ["r0"] and "29 of the 30" in status().stdout


@pytest.mark.parametrize("cause", ["forbidden", "held back"])
def test_quiet_shows_twenty_of_those_that_the_token_cannot_see(night, status, cause):
    night(hours_ago(30, *MANY))
    refused = [failure(record["repository"], "forbidden") for record in MANY[1:]]
    night(hours_ago(1, MANY[0], failures=refused * (cause == "forbidden")), "--max-removals=6")
    result = status("--quiet")
    assert (result.status, len(rows(result)), len(rows(status()))) == (1, 20, 29)
    assert all(cause in why for _, why in rows(result).values()) and "9 more" in result.stdout


def test_what_a_filter_leaves_out_counts_only_if_it_was_behind_before(
    offline, night, look, status, file
):
    d = repository_record("d")
    night(hours_ago(100, A, B, C, d))
    look(hours_ago(80, PUSHED_A, C, d, failures=[failure("b")]))
    night(hours_ago(60, d, **without("a", "b", "c")))
    night(hours_ago(40, complete=False, filters=filters(include=["d"])))
    offline("redo", "--baseline", file, "--all")
    night(hours_ago(1, d, **without("a", "b", "c")))
    assert list(rows(status())) == ["a", "b"]
    assert all("forget" in why for _, why in rows(status()).values())
    offline("forget", "--baseline", file, "a", "b")
    assert status().status == 0 and "1 of 1 " in status().stdout


def test_one_that_was_left_out_counts_again_once_the_filter_is_gone(night, status):
    night(hours_ago(100, A, B))
    night(hours_ago(80, A, **without("b")))
    night(hours_ago(1, A, expected=2))
    assert (status().status, list(rows(status()))) == (1, ["b"])


def test_a_filter_that_leaves_every_repository_out_is_an_alarm(night, status):
    night(hours_ago(100, A, B))
    night(hours_ago(80, **without("a", "b")))
    result = status("--quiet")
    assert result.status == 1 and "a filter left all out" in result.stdout


def test_during_a_run_the_ages_end_at_its_snapshot_unless_that_is_too_old(
    night, look, status, file
):
    night(hours_ago(34, A, B))
    look(hours_ago(10, PUSHED_A, B))
    assert status().status == 1
    with locked_baseline(str(file)):
        edit_part(file, "a", "job", kind="changed", running=True)
        assert (status().status, rows(status())) == (
            0,
            {"a": ("24 h", "being analyzed now; not overdue yet")},
        )
        assert status("--max-age=9h").status == 1 and "hangs" in status("--max-age=9h").stdout
    assert rows(status()) == {"a": ("34 h", "its job failed 1 time: foreach was killed")}


@pytest.mark.parametrize(("records", "reason"), [([A], "no time"), (hours_ago(-5, A), "future")])
def test_a_time_that_is_absent_or_in_the_future_is_overdue(night, status, records, reason):
    night(records)
    assert status("--max-age=999d").status == 1 and reason in rows(status())["a"][1]


def test_a_baseline_with_no_repository_is_status_1_and_says_why(night, status):
    night(hours_ago(1, complete=False, error="no such organization"))
    result = status("--quiet")
    assert result.status == 1 and "no such organization" in result.stdout


def test_in_a_v1_baseline_only_the_newest_time_and_the_failures_count(status, file):
    def max_age(time):
        age = datetime.now(UTC) - datetime.fromisoformat(time)
        return f"--max-age={age.total_seconds():.0f}"

    shutil.copy(ROOT / "tests/stored/0.4.0.baseline.jsonl", file)
    assert list(rows(status())) == ["docs", "web", "billing"]
    assert (status().status, status(max_age("2026-12-20T00:00Z")).status) == (1, 0)
    shutil.copy(ROOT / "tests/stored/v1.baseline.jsonl", file)
    assert (status().status, rows(status()), status("--max-age=99999d").status) == (1, {}, 0)


def test_names_and_failures_from_outside_stay_text(look, status, file):
    hostile = "\x1b[2J\n::error::##[error]\u202e"
    look(hours_ago(1, repository_record(hostile), A, complete=False, error=hostile))
    record_failures(file, "a", hostile)
    lines = status().stdout.splitlines()
    assert len(lines) == 5
    assert all(line.isprintable() and "##[" not in line and "::e" not in line for line in lines)


@pytest.mark.parametrize(
    ("content", "flags", "named"),
    [
        (None, [], "no baseline at"),
        ("{", [], "not a usable baseline"),
        ("\n" * 1_000_001, [], "over the limit"),
        ("snapshot", [], "is a snapshot"),
        (None, ["--max-age=1w"], "s, m, h or d"),
        (None, ["--max-age=-1"], "s, m, h or d"),
        (None, ["--max-age=" + "9" * 400], "s, m, h or d"),
    ],
    ids=["missing", "damaged", "oversized", "snapshot", "unit", "negative", "huge"],
)
def test_an_unusable_file_or_age_is_status_2(status, file, content, flags, named):
    if content == "snapshot":
        write_snapshot(file, *whole(A))
    elif content:
        file.write_text(content)
    result = status("--quiet", *flags)
    assert (result.status, result.stdout) == (2, "") and named in result.stderr
