"""Formats a comparison as Markdown. Each table has a limit, so that it fits a job summary."""

from iris_batch.changes.comparison import TO_CLONE, Change, Comparison
from iris_batch.changes.order import past_time
from iris_batch.snapshot import report as snapshot_report
from iris_batch.text import count_of, markdown, size, total_size
from iris_batch.times import parse_time, readable_time
from iris_batch.views import wording

_ROW_LIMIT = 50
_SLOWEST_LIMIT = 10
_BAR_WIDTH = 16


def render(comparison: Comparison) -> str:
    return "\n\n".join(blocks_of(comparison)) + "\n"


def blocks_of(comparison: Comparison) -> list[str]:
    """Returns the report's paragraphs and tables, beginning with its title."""
    title = "; ".join(filter(None, [_title(comparison), wording.failing_analyses(comparison)]))
    blocks = [f"# {title}"]
    if comparison.changes:
        blocks.append(f"{wording.counts_by_kind(comparison)}.")
    if marked := sum(change.is_only_marked for change in comparison.changes):
        blocks.append(f"Listed only because of `redo`, with no push: {marked} of the changed.")
    if not comparison.old.recorded:
        blocks.append(
            "**First run:** no repository is recorded yet, so all that was read counts as added."
        )
    blocks += [f"**Warning:** {markdown(warning, 700)}." for warning in comparison.warnings]
    blocks += _failing(comparison)
    blocks += _to_clone(comparison)
    blocks += _slowest(comparison)
    blocks += _renamed_and_removed(comparison)
    blocks += _unknown(comparison)
    blocks += snapshot_report.as_section(comparison.new)
    return blocks


def _title(comparison: Comparison) -> str:
    start, sizes = comparison.old.caught_up_at, comparison.sizes_to_clone()
    if sizes:
        count = count_of(len(sizes), "repository", "repositories")
        title = f"{count} to clone, {total_size(sizes)}"
        if time := wording.time_of_work(comparison.changes, comparison.old):
            title += f" and {time}"
        return f"{title}, since {readable_time(start)} UTC" if start else title
    title = wording.why_nothing_to_clone(comparison).capitalize()
    if start and comparison.new.has_digests:
        return f"{title} since {readable_time(start)} UTC"
    return title


def _failing(comparison: Comparison) -> list[str]:
    changes = sorted(comparison.failing(), key=lambda change: -change.known.job.failures)
    rows = [
        [
            wording.name_with_previous(change),
            _kind(change),
            str(change.known.job.failures),
            change.known.job.last_failure or "-",
            wording.waiting_time(change, comparison),
        ]
        for change in changes[:_ROW_LIMIT]
    ]
    header = ["Repository", "Change", "Failures in a row", "Last failure", "Waiting"]
    return _section("Failing analyses", header, rows, changes)


def _kind(change: Change) -> str:
    return "redo" if change.is_only_marked else change.kind


def _to_clone(comparison: Comparison) -> list[str]:
    changes = comparison.to_clone_largest_first()
    rows = [
        [
            wording.name_with_previous(change),
            _kind(change),
            size(change.after.disk_kb),
            _bar(change.after.disk_kb, largest=changes[0].after.disk_kb),
            wording.waiting_time(change, comparison),
            readable_time(parse_time(change.pushed_at)),
        ]
        for change in changes[:_ROW_LIMIT]
    ]
    header = ["Repository", "Change", "Size", "", "Waiting", "Last push (UTC)"]
    return _section("To clone", header, rows, changes)


def _slowest(comparison: Comparison) -> list[str]:
    timed = [c for c in comparison.of(*TO_CLONE) if c.known.last_seconds is not None]
    timed.sort(key=lambda change: -(change.known.last_seconds or 0))
    slowest = timed[:_SLOWEST_LIMIT]
    rows = [[change.name, wording.last_duration(change)] for change in slowest]
    return _section("Slowest to analyze", ["Repository", "Took last time"], rows, slowest)


def _renamed_and_removed(comparison: Comparison) -> list[str]:
    changes = comparison.of("renamed", "removed")
    rows = [
        [wording.name_with_previous(change), change.kind, wording.waiting_time(change, comparison)]
        for change in changes[:_ROW_LIMIT]
    ]
    return _section("Renamed and removed", ["Repository", "Change", "Waiting"], rows, changes)


def _unknown(comparison: Comparison) -> list[str]:
    changes = sorted(comparison.of("unknown"), key=lambda change: past_time(change.known.read_at))
    rows = [
        [change.name, change.why_unknown, wording.waiting_time(change, comparison)]
        for change in changes[:_ROW_LIMIT]
    ]
    return _section(
        "Unknown", ["Repository", "Why the snapshot cannot tell", "Waiting"], rows, changes
    )


def _bar(kib: int | None, largest: int | None) -> str:
    if kib is None:
        return ""
    length = round(_BAR_WIDTH * kib / largest) if largest else 0
    return "█" * length if length else "▏"


def _section(
    title: str, header: list[str], rows: list[list[str]], changes: list[Change]
) -> list[str]:
    if not rows:
        return []
    blocks = [f"## {title}", snapshot_report.table(header, rows)]
    if len(changes) > len(rows):
        blocks.append(f"And {len(changes) - len(rows)} more, which `iris-batch diff` lists.")
    return blocks
