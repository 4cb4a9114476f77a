import pytest
from markdown_it import MarkdownIt

from iris_batch.reasons import REASONS
from tests.support.snapshots import failure, filters, last_record, repository_record, write_snapshot


@pytest.fixture
def report(offline, tmp_path):
    def render(*records):
        result = offline("report", write_snapshot(tmp_path / "snapshot", *records))
        assert result.status == 0
        return result.stdout

    return render


def test_it_gives_the_verdict_the_counts_the_time_and_each_fallback(report):
    last = last_record(1, fell_back=True, parallelism=8, reader_fallback="they disagree")
    last["paused_seconds"] = 12.5
    text = report(repository_record("api"), last | {"filters": filters(forks=False)})
    assert "**Complete.**" in text
    assert "| 1 | 1 | 1 | 0 | 0 |" in text
    for fact in (
        "took 27.1 s",
        "paused for 12.5 s",
        "fell back to 8",
        "git: they disagree",
        "Filters: no forks",
    ):
        assert fact in text


@pytest.mark.parametrize(
    ("ending", "why"),
    [
        ([], "cut off"),
        ([last_record(1, complete=False, error="the deadline passed")], "the deadline passed"),
        ([last_record(1, expected=5)], "1 of the 5"),
    ],
)
def test_a_partial_snapshot_is_not_called_whole(report, ending, why):
    verdict = report(repository_record("api"), *ending).split("\n\n")[1]
    assert verdict.startswith("**Not whole:**") and why in verdict


def test_failures_are_grouped_by_reason_with_what_to_do(report):
    text = report(last_record(0, [failure("a"), failure("b", "auth"), failure("c")]))
    timeouts, auth = text.split("### ")[1:]
    assert timeouts.startswith(f"timeout: 2\n\n{REASONS['timeout'].advice}")
    assert "| a |" in timeouts and "| c |" in timeouts
    assert auth.startswith(f"auth: 1\n\n{REASONS['auth'].advice}")


def test_the_ten_most_recently_pushed_come_newest_first(report):
    records = [
        repository_record(f"r{d}", pushed_at=f"2026-12-{d}T00:00:00Z") for d in range(10, 25)
    ]
    text = report(*records, repository_record("never", pushed_at=None), last_record(16))
    rows = text.partition("## Most recently pushed")[2].strip().splitlines()[2:]
    assert [row.split()[1] for row in rows] == [f"r{day}" for day in range(24, 14, -1)]


def test_a_time_needs_no_escapes_but_an_emoji_code_and_a_link_get_them(report):
    api = repository_record("api", pushed_at="2026-12-01T10:00:00Z")
    text = report(api, last_record(1, [failure("old", detail=":100: https://x.test")]))
    assert "| 2026-12-01 10:00 |" in text
    assert r"| \:100: https\://x.test |" in text


def test_it_fits_a_job_summary_whatever_failed(report):
    reasons = [*REASONS, *(f"later-{number}" for number in range(50))]
    failures = [failure(f"{n}{'&' * 400}", reasons[n % 60], "&" * 400) for n in range(3000)]
    text = report(last_record(0, failures, complete=False, error="&" * 2**20))
    assert len(text.encode()) < 2**20
    assert "And 25 more" in text


def test_foreign_text_stays_text(report):
    foreign = "a | b `c` *d* _e_ ~~f~~ <img src=x> ![g](h) &amp; \\ https://x.test @i #1 $j$"
    text = report(last_record(0, [failure(foreign, detail=f"one\n# two\x1b[2J {foreign}")]))
    tokens = MarkdownIt().enable(["table", "strikethrough"]).parse(text)
    name, _, detail = [token.children for token in tokens if token.type == "inline"][-3:]
    assert [(part.type, part.content) for part in name] == [("text", foreign)]
    assert [(part.type, part.content) for part in detail] == [("text", f"one # two {foreign}")]


def test_a_takedown_has_advice_of_its_own(report):
    failures = [failure("a", "forbidden", "HTTP 451"), failure("b", "forbidden", "HTTP 403")]
    sections = report(last_record(0, failures)).split("### ")[1:]
    takedown, other = sorted(sections, key=lambda section: "| a |" not in section)
    assert "token" not in takedown and "Contents" in other
