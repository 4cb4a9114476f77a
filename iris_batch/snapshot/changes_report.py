"""What changed since the baseline, as Markdown. It is bounded, to fit a job summary."""

from collections.abc import Iterator, Sequence

from iris_batch.snapshot.baseline import Baseline
from iris_batch.snapshot.diff import Comparison
from iris_batch.snapshot.formats import counted, label, no_work
from iris_batch.snapshot.report import table
from iris_batch.snapshot.sizes import size, total_size
from iris_batch.snapshot.times import minute, parse_time, spoken
from iris_batch.text import markdown

_ROWS = 50  # For each table.
_BAR_WIDTH = 16


def render(comparison: Comparison, baseline: Baseline) -> str:
    blocks = [f"# {_answer(comparison)}", f"{counted(comparison).capitalize()}."]
    if baseline.origin == "nothing":
        blocks.append("**First run:** there was no baseline, so all that was read counts as added.")
    blocks += (f"**Warning:** {markdown(warning, 700)}." for warning in comparison.warnings)
    blocks += _section("To clone", ["Change", "Size", "", "Last push (UTC)"], _work(comparison))
    moved = [[label(change), change.kind] for change in comparison.of("renamed", "removed")]
    blocks += _section("Renamed and removed", ["Change"], moved)
    blocks += _section("Unknown", ["Why", "Unread since"], _unknown(comparison, baseline))
    return "\n\n".join(blocks) + "\n\n"


def _answer(comparison: Comparison) -> str:
    start, sizes = comparison.old.started_at, comparison.sizes_to_clone()
    since = f" since {spoken(start, comparison.new.started_at)}" if start else ""
    if not sizes:
        return no_work(comparison).capitalize() + since
    noun = "repository" if len(sizes) == 1 else "repositories"
    return f"{len(sizes)} {noun} to clone, {total_size(sizes)}{since and ','}{since}"


def _work(comparison: Comparison) -> list[list[str]]:
    largest = max(filter(None, comparison.sizes_to_clone()), default=1)
    rows = []
    for change in comparison.largest_work_first():
        kib = change.after.disk_kb
        bar = "█" * round(_BAR_WIDTH * (kib or 0) / largest) or ("" if kib is None else "▏")
        rows.append([label(change), change.kind, size(kib), bar, minute(change.after.pushed_at)])
    return rows


def _unknown(comparison: Comparison, baseline: Baseline) -> list[list[str]]:
    """Longest unread first."""
    new, read_at = comparison.new, baseline.read_at
    reasons = {f.get("github_id"): f["reason"] for f in (new.last or {}).get("failures", ())}
    rows = []
    for change in sorted(comparison.of("unknown"), key=lambda c: read_at.get(c.github_id) or ""):
        time = parse_time(read_at.get(change.github_id))
        since = (
            spoken(time, new.started_at) if time else "-" if change.before.digest else "never read"
        )
        rows.append([change.name, reasons.get(change.github_id, "not in the snapshot"), since])
    return rows


def _section(title: str, header: list[str], rows: Sequence[Sequence[str]]) -> Iterator[str]:
    if rows:
        yield f"## {title}"
        yield table(["Repository", *header], rows[:_ROWS])
    if len(rows) > _ROWS:
        yield f"And {len(rows) - _ROWS} more, which `iris-batch diff` lists."
