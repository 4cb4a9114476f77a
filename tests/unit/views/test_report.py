import re

import pytest

from iris_batch.reasons import REASONS
from tests.support.snapshots import failure, on_day, repository_record, whole, write_snapshot

A, B = repository_record("a"), repository_record("b")


@pytest.fixture
def report(offline, tmp_path):
    def after_nights(*nights):
        for records in nights[:-1]:
            offline(
                "diff", "--baseline=known", write_snapshot(tmp_path / "s", *records), "--update"
            )
        result = offline("report", write_snapshot(tmp_path / "s", *nights[-1]), "--baseline=known")
        assert result.status == 0
        return result.stdout

    return after_nights


def test_it_opens_with_the_answer_and_then_the_largest_change(report):
    small, large = {**A, "digest": "v1:" + "f" * 64}, repository_record("z", disk_kb=4096)
    text = report(whole(A, B), whole(small, large))
    assert text.startswith("# 2 repositories to clone, about 5 MiB, since 2026-12-25 12:00 UTC\n")
    rows = [f"| z | added | 4 MiB | {'█' * 16} |", f"| a | changed | 1 MiB | {'█' * 4} |"]
    places = [text.index(part) for part in [*rows, "| b | removed |", "**Complete.**"]]
    assert places == sorted(places)


def test_a_first_run_and_a_quiet_night_say_what_they_are(report):
    assert "**First run:**" in report(whole(A))
    assert report(whole(A), whole(A)).startswith("# Nothing to clone since 2026-12-25 12:00 UTC\n")


def test_it_fits_a_job_summary_whatever_changed_and_failed(report):
    def many(tag, **changes):
        return [repository_record(f"{n}{tag}{'&' * 400}", **changes) for n in range(300)]

    reasons = list(REASONS) * 30  # More than a table shows of each.
    failures = [failure(f"{n}{'&' * 400}", reason, "&" * 400) for n, reason in enumerate(reasons)]
    text = report(whole(*many("gone")), whole(*many("new"), failures=failures))
    assert len(text.encode()) < 2**20 and text.count("more, which `iris-batch diff` lists") == 3


def test_what_is_unknown_has_its_reason_and_its_wait(report):
    def failed(day, *names):
        return on_day(day, repository_record("z"), failures=list(map(failure, names)))

    text = report(on_day(1, A), failed(2, "a"), failed(3, "a", "b"))
    assert text.startswith("# Nothing known to clone since 2026-11-02 03:00 UTC\n")
    assert "| a | timeout | 2 days |" in text and "| b | timeout | new |" in text


@pytest.mark.parametrize(
    "last", [on_day(2, complete=False), on_day(2, failures=[failure("a")]), on_day(2), []]
)
def test_a_night_on_which_nothing_could_be_read_is_no_all_clear(report, last):
    text = report(on_day(1, A), last)
    assert text.startswith("# Nothing could be read\n") and "No read failed" not in text


def test_it_has_one_title_and_one_date_format_and_lists_the_work_once(report):
    text = report(on_day(1, A), on_day(4, repository_record("a", commit=2)))
    assert len(re.findall("^# ", text, re.M)) == 1 and text.count("| a |") == 1
    assert re.findall(r"\S+ \d\d:\d\d|T\d\d:", text) == [
        "2026-11-01 03:00",
        "2026-12-01 10:00",
        "2026-11-04 03:00",
    ]
    assert "| 3 days |" in text
