"""`status`."""

import re
import shutil
from datetime import UTC, datetime

import pytest

from iris_batch.foreach.locks import locked_baseline
from tests.support.harness import ROOT, VALIDATOR
from tests.support.snapshots import (
    edit_part,
    failure,
    filters,
    hours_ago,
    record_failures,
    repository_record,
    set_last_seconds,
    whole,
    without,
    write_snapshot,
)
from tests.support.status import records_by_name, rows, states

A, B, C = map(repository_record, "abc")
PUSHED_A = repository_record("a", commit=2)
MANY = [repository_record(f"r{number}") for number in range(30)]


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
    for hours in (54, 6):
        if record == "unreadable":
            look(hours_ago(hours, A, failures=[failure("b")]), "a")
        else:
            look(hours_ago(hours, A, B), "a")
    assert (status().status, rows(status())["b"][0]) == (1, "2 days")
    assert (status("--max-age=53h").status, status("--max-age=55h").status) == (1, 0)


def test_a_job_that_has_stopped_gets_one_sentence(night, status):
    night(hours_ago(72, *MANY))
    result = status("--quiet")
    assert (result.status, len(result.stdout.splitlines())) == (1, 2)
    assert "no run that began in the last 50 h, and no foreach is running" in result.stdout
    assert "30 are overdue" in result.stdout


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
    night(hours_ago(54, *MANY))
    night(bad_night)
    result = status()
    assert (result.status, rows(result)) == (1, {}) and "no run" not in result.stdout
    assert cause in result.stdout and "30 repositories could not be checked" in result.stdout


def test_one_that_was_already_pending_keeps_its_row_beside_that_sentence(night, look, status):
    night(hours_ago(54, A, *MANY))
    look(hours_ago(30, PUSHED_A, *MANY))
    look(hours_ago(1, complete=False, error="GitHub rejects the token"))
    result = status()
    assert list(rows(result)) == ["a"] and "changed" in rows(result)["a"][1]
    assert "31 repositories could not be checked" in result.stdout


def test_a_few_that_a_snapshot_lacks_are_named(night, status):
    night(hours_ago(54, *MANY))
    night(hours_ago(1, *MANY[1:], expected=30))
    assert list(rows(status())) == ["r0"] and "29 of the 30" in status().stdout


@pytest.mark.parametrize("cause", ["forbidden", "held back"])
def test_quiet_shows_twenty_of_those_that_the_token_cannot_see(night, status, cause):
    night(hours_ago(54, *MANY))
    refused = [failure(record["repository"], "forbidden") for record in MANY[1:]]
    night(hours_ago(1, MANY[0], failures=refused * (cause == "forbidden")), "--max-removals=6")
    result = status("--quiet")
    assert (result.status, len(rows(result)), len(rows(status()))) == (1, 20, 29)
    assert all(cause in why for _, why in rows(result).values()) and "9 more" in result.stdout


def test_one_bad_night_is_no_alarm_but_two_are(night, look, status):
    night(hours_ago(29.7, A, B))
    look(hours_ago(5.7, PUSHED_A, B))
    assert status().status == 0
    assert status("--max-age=29h").status == 1


@pytest.mark.parametrize(
    ("max_age", "printed"),
    [("60h", "60 h"), ("8d", "8 days"), ("1d", "24 h"), ("1.1h", "66 min"), ("90.5", "90.5 s")],
)
def test_the_limit_is_printed_exactly(night, status, max_age, printed):
    night(hours_ago(0, A))
    assert f"with a limit of {printed}." in status("--max-age", max_age).stdout


@pytest.mark.parametrize(
    "ending",
    [{"failures": [failure(None, "unlisted")]}, {"complete": False, "error": "page 2 is refused"}],
    ids=["a null", "a refused page"],
)
@pytest.mark.parametrize("was_ever_whole", [True, False])
def test_a_listing_that_is_not_whole_for_too_long_is_an_alarm_with_its_error(
    night, status, ending, was_ever_whole
):
    night(hours_ago(54, A, **({} if was_ever_whole else ending)))
    night(hours_ago(30, A, **ending))
    night(hours_ago(6, A, **ending))
    result = status("--quiet")
    assert (result.status, rows(result), status("--max-age=55h").status) == (1, {}, 0)
    assert re.search("not whole: (GitHub left 1 unlisted|page 2 is refused)[.]", result.stdout)
    assert "never listed" in result.stdout
    night(hours_ago(5, A))
    night(hours_ago(4, A, **ending))
    assert status("--max-age=6h").status == 0


def test_a_whole_snapshot_from_a_wrong_clock_does_not_silence_that_alarm(night, status):
    night(hours_ago(-1000, A))
    night(hours_ago(54, A, expected=2))
    night(hours_ago(6, A, expected=2))
    assert status().status == 1


def test_an_excluded_repository_does_not_count_whatever_its_state_was(
    offline, night, look, status, file
):
    d, e = repository_record("d"), repository_record("e")
    night(hours_ago(100, A, B, C, d, e))
    look(hours_ago(80, PUSHED_A, C, d, e, failures=[failure("b")]))
    edit_part(file, "e", "job", kind="changed", failures=1, last_failure="status 1")
    offline("redo", "--baseline", file, "c")
    night(hours_ago(60, d, **without("a", "b", "c", "e")))
    night(hours_ago(40, complete=False, filters=filters(archived=False)))
    night([d])
    night(hours_ago(1, d, **without("a", "b", "c", "e")))
    result = status()
    assert (result.status, rows(result)) == (0, {})
    assert "1 of 1 " in result.stdout and "4 are excluded" in result.stdout


def test_an_excluded_repository_keeps_its_state_for_when_the_filter_is_lifted(
    offline, night, look, status, file
):
    night(hours_ago(100, A, B, C))
    edit_part(file, "a", "job", kind="changed", failures=2, last_failure="status 1")
    offline("redo", "--baseline", file, "b")
    night(hours_ago(60, **without("a", "b", "c")))
    look(hours_ago(1, A, B, C))
    assert rows(status()) == {
        "a": ("4 days", "its job failed 2 times: status 1"),
        "b": ("4 days", "marked by redo or --try, and not reached yet by foreach"),
    }
    assert "1 of 3 " in status().stdout and "excluded" not in status().stdout


def test_one_that_a_run_without_the_filter_has_only_listed_is_dropped_again(
    night, look, status, file
):
    sandbox = repository_record("sandbox-1")
    look(hours_ago(100, A, sandbox), "a")
    night(hours_ago(1, A, **without("sandbox-1", exclude=["sandbox-*"])))
    assert status().status == 0 and "sandbox" not in file.read_text()


def test_a_mark_in_a_v1_baseline_is_no_alarm_for_an_excluded_repository(night, status, file):
    shutil.copy(ROOT / "tests/stored/0.5.0.baseline.jsonl", file)
    marked_and_failed = without("0000000001", "0000000002", "0000000005")
    night(hours_ago(1, A, **marked_and_failed))
    assert status("--max-age=2h").status == 0


@pytest.mark.parametrize("is_whole", [True, False])
def test_a_narrow_run_records_nothing_about_the_others_and_cannot_hide_them(
    night, look, status, file, is_whole
):
    look(hours_ago(72, A, B, C, repository_record("d")), "a", "b", "d")
    night(hours_ago(71, A, **without("b", "c", "d", include=["a", "d"], archived=False)))
    others = file.read_text().splitlines()[2:]
    left_out = ["b", "c", "d"] if is_whole else []
    night(hours_ago(1, A, **without(*left_out, include=["A*"], archived=False), complete=is_whole))
    assert file.read_text().splitlines()[2:] == others
    result = status("--quiet")
    assert (result.status, list(rows(result))) == (1, ["b", "c"])
    assert all("did not include it" in why and "forget" in why for _, why in rows(result).values())
    assert "1 of 3 " in result.stdout and "1 is excluded" in result.stdout
    assert list(rows(status("--max-age=73h"))) == ["c"]


def test_include_is_judged_by_the_name_that_status_prints(night, look, status):
    night(hours_ago(72, A, B))
    look(hours_ago(71, A, {**B, "repository": "a2"}))
    night(hours_ago(1, A, **without("b", include=["a*"], archived=False)))
    assert status().status == 0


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


def test_a_running_foreach_changes_no_age_and_only_what_is_known_is_said(night, look, status, file):
    night(hours_ago(54, A, B))
    look(hours_ago(30, PUSHED_A, B))
    with locked_baseline(str(file)):
        edit_part(file, "a", "job", kind="changed", running=True)
        assert (status().status, rows(status())) == (1, {"a": ("2 days", "being analyzed now")})
        assert "\nforeach is running now.\n" in status().stdout
        sentence = "no run that began in the last 9 h, and foreach is running now."
        assert sentence in status("--max-age=9h").stdout
    assert rows(status()) == {"a": ("2 days", "its job failed 1 time: foreach was killed")}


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


def test_jsonl_has_every_repository_in_its_first_state_that_holds_and_then_the_whole(
    night, look, status, file
):
    names = ["up_to_date", "running", "pending", "unknown", "failed", "excluded"]
    first = hours_ago(54, *map(repository_record, names))
    night(first)
    set_last_seconds(file, failed=41.2)
    pushed = [repository_record(name, commit=2) for name in ("running", "pending", "failed")]
    ending = {"failures": [failure("unknown", "forbidden")], **without("excluded")}
    second = hours_ago(6, repository_record("up_to_date"), *pushed, **ending)
    look(second)
    for name in ("running", "unknown", "failed", "excluded"):
        record_failures(file, name, "status 1")
    with locked_baseline(str(file)):
        edit_part(file, "running", "job", kind="changed", running=True)
        result = status("--format=jsonl")
        assert status("--format=jsonl", "--quiet") == result
    assert list(states(result).items()) == [(name, name) for name in sorted(names)]
    assert records_by_name(result)["failed"] == {
        "type": "repository_status",
        "repository": "failed",
        "github_id": "R_failed",
        "state": "failed",
        "overdue": True,
        "since": first[-1]["started_at"],
        "analyzed_at": first[-1]["started_at"],
        "failures": 1,
        "last_failure": "status 1",
        "reason": None,
        "snoozed_until": None,
        "last_seconds": 41.2,
    }
    assert records_by_name(result)["unknown"]["reason"] == "forbidden"
    assert records_by_name(result)["up_to_date"]["since"] == second[-1]["started_at"]
    assert result.status == 1 and result.last == {
        "type": "status",
        "ok": False,
        "repositories": 5,
        "overdue": 4,
        "snoozed": 0,
        "excluded": 1,
        "running": True,
        "last_run_at": second[-1]["started_at"],
        "error": None,
    }


def test_jsonl_is_printed_for_status_0_too_and_says_why_a_snapshot_was_not_whole(night, status):
    night(hours_ago(30, A, B))
    night(hours_ago(6, A, complete=False, error="##[error]page 2 is refused"))
    result = status("--format=jsonl", "--quiet")
    assert (result.status, result.last["ok"]) == (0, True) and "##[" not in result.stdout
    assert result.last["error"].endswith("page 2 is refused")
    assert (states(result)["b"], records_by_name(result)["b"]["reason"]) == ("unknown", None)


def test_the_schema_checks_each_key_of_a_status(night, status):
    night(hours_ago(1, A))
    for record in status("--format=jsonl").records:
        assert [key for key in record if VALIDATOR.is_valid({**record, key: [-1]})] == []
