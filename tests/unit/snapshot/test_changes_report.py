import pytest

from iris_batch.reasons import ADVICE
from tests.support.snapshots import failure, last_record, repository_record, whole, write_snapshot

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
    assert text.startswith("# 2 repositories to clone, about 5 MiB, since 25 Dec 12:00 UTC\n")
    rows = [f"| z | added | 4 MiB | {'█' * 16} |", f"| a | changed | 1 MiB | {'█' * 4} |"]
    places = [text.index(part) for part in [*rows, "| b | removed |", "**Complete.**"]]
    assert places == sorted(places)


def test_a_first_run_and_a_quiet_night_say_what_they_are(report):
    assert "**First run:**" in report(whole(A))
    assert report(whole(A), whole(A)).startswith("# Nothing to clone since 25 Dec 12:00 UTC\n")


def test_what_is_unknown_says_since_when_it_has_gone_unread(report):
    def failed(day, *names):
        return [last_record(0, list(map(failure, names)), started_at=f"2026-12-{day}T03:00:00Z")]

    text = report(whole(A), failed(26, "a"), failed(27, "a", "b"))
    assert text.startswith("# Nothing known to clone since 26 Dec 03:00 UTC\n")
    assert "| a | timeout | 25 Dec 12:00 UTC |" in text and "| b | timeout | never read |" in text


def test_it_fits_a_job_summary_whatever_changed_and_failed(report):
    def many(tag, **changes):
        return [repository_record(f"{n}{tag}{'&' * 400}", **changes) for n in range(300)]

    reasons = list(ADVICE) * 30
    failures = [failure(f"{n}{'&' * 400}", reason, "&" * 400) for n, reason in enumerate(reasons)]
    text = report(whole(*many("gone")), whole(*many("new"), failures=failures))
    assert len(text.encode()) < 2**20 and text.count("And 250 more") == 3
