"""The words for a comparison that the table, the report and the closing line share."""

from datetime import UTC, datetime

from iris_batch.changes.comparison import KINDS, Change, Comparison
from iris_batch.snapshot.sizes import total_size
from iris_batch.text import count_of
from iris_batch.times import parse_time, readable_duration


def name_with_previous(change: Change) -> str:
    previous = change.before.name
    if previous and previous != change.name:
        return f"{change.name} (was {previous})"
    return change.name


def waiting_time(change: Change, comparison: Comparison) -> str:
    """Says how long ago the repository was last known to be up to date."""
    since = parse_time(comparison.since(change))
    if since is None:
        return "-" if change.before.digest else "new"
    return readable_duration((comparison.new.started_at or datetime.now(UTC)) - since)


def why_unknown(change: Change) -> str:
    if change.is_held_back:
        return "held back"
    return change.failure_reason or "missing"


def failing_analyses(comparison: Comparison) -> str:
    """Returns text such as "2 failing analyses", which is empty if there is none."""
    count = len(comparison.failing())
    return count_of(count, "failing analysis", "failing analyses") if count else ""


def counts_by_kind(comparison: Comparison) -> str:
    """Returns text such as "2 changed, 1 added", which is empty if there is no change."""
    counts = comparison.counts()
    return ", ".join(f"{counts[kind]} {kind}" for kind in KINDS if counts[kind])


def why_nothing_to_clone(comparison: Comparison) -> str:
    """Tells a quiet night from one on which changes may have gone unseen."""
    if not comparison.new.has_digests:
        return "nothing could be read"
    if comparison.of("unknown") or comparison.new.why_not_whole:
        return "nothing known to clone"
    return "nothing to clone"


def closing_line(comparison: Comparison) -> str:
    sizes = comparison.sizes_to_clone()
    work = f"{total_size(sizes)} to clone" if sizes else why_nothing_to_clone(comparison)
    if comparison.changes:
        parts = [counts_by_kind(comparison), work, failing_analyses(comparison)]
        return ", ".join(filter(None, parts))
    return f"no changes, {work}" if comparison.new.has_digests else work
