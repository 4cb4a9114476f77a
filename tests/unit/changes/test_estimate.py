"""How long the pending work takes."""

import pytest

from iris_batch.times import short_duration
from tests.support.harness import VALIDATOR
from tests.support.snapshots import on_day, repository_record, set_last_seconds

NAMES = ["slow", "quick", "untimed", "same", "old-name"]


@pytest.fixture
def new(night, file):
    night(on_day(1, *map(repository_record, NAMES)))
    set_last_seconds(file, slow=600.0, quick=2.5, same=30, **{"old-name": 90})
    pushed = [repository_record(name, commit=2) for name in NAMES[:3]]
    renamed = repository_record("new-name", github_id="R_old-name")
    return on_day(2, *pushed, repository_record("same"), renamed, repository_record("added"))


def figures(result):
    for record in result.records:
        VALIDATOR.validate(record)
    return {record["repository"]: record["last_seconds"] for record in result.records}


def test_the_estimate_sums_what_is_to_clone_and_takes_the_median_for_the_rest(pending, new):
    assert figures(pending(new)) == {
        "added": None,
        "new-name": 90,
        "quick": 2.5,
        "slow": 600,
        "untimed": None,
    }
    result = pending(new, "--format=summary")
    VALIDATOR.validate(result.last)
    assert result.last["estimated_seconds"] == round(600 + 2.5 + 60 + 60)
    assert result.stderr.endswith("about 4 MiB to clone and 12 min of work\n")


def test_a_baseline_with_no_figure_gives_no_estimate(night, pending):
    night(on_day(1, repository_record("a")))
    result = pending(on_day(2, repository_record("a", commit=2)), "--format=summary")
    assert result.last["estimated_seconds"] is None and "of work" not in result.stderr


def test_the_table_and_the_report_show_what_is_slow(offline, pending, new):
    header, *rows = map(str.split, pending(new, "--format=table").stdout.splitlines())
    assert header[3] == "TOOK" and ["changed", "slow", "1", "MiB", "10", "min"] in [
        r[:6] for r in rows
    ]
    report = offline("report", "new", "--baseline=baseline").stdout
    assert "12 min of work" in report.partition("\n")[0]
    assert "| slow | 10 min |\n| quick | 2 s |\n\n" in report.partition("## Slowest")[2]


def test_ack_redo_and_a_rename_keep_the_figure_and_forget_drops_it(
    offline, night, pending, ack, new
):
    pending(new)
    ack("slow", "new-name")
    offline("forget", "--baseline=baseline", "quick")
    night(new)
    offline("redo", "--baseline=baseline", "--all")
    kept = {name: seconds for name, seconds in figures(pending(new)).items() if seconds}
    assert kept == {"slow": 600, "same": 30, "new-name": 90}


def test_a_duration_is_given_in_the_unit_that_suits_it():
    seconds = [0, 41.2, 59.6, 720, 5400, 7200, 100_000, 250_000]
    texts = ["1 s", "41 s", "1 min", "12 min", "1.5 h", "2 h", "28 h", "3 days"]
    assert list(map(short_duration, seconds)) == texts
