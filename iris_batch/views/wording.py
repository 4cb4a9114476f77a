"""The words that the table, the report and the messages of several commands share."""

from collections.abc import Sequence
from datetime import UTC, datetime

from iris_batch.baseline.record import Baseline
from iris_batch.changes.comparison import KINDS, TO_CLONE, Change, Comparison
from iris_batch.changes.estimate import estimated_seconds
from iris_batch.text import count_of, total_size
from iris_batch.times import parse_time, short_duration


def name_with_previous(change: Change) -> str:
    previous = change.before.name
    if previous and previous != change.name:
        return f"{change.name} (was {previous})"
    return change.name


def waiting_time(change: Change, comparison: Comparison) -> str:
    """Says how long ago the repository was last known to be up to date, or else first listed."""
    now = comparison.new.started_at or datetime.now(UTC)
    if change.before.digest:
        since = parse_time(change.known.read_at)
        return short_duration((now - since).total_seconds()) if since else "-"
    since = parse_time(change.known.findings.listed_at)
    if since is None or since >= now:
        return "new"
    return short_duration((now - since).total_seconds())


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


def last_duration(change: Change) -> str:
    """Says how long the repository's last job took. It is empty if that is not known."""
    seconds = change.known.last_seconds
    return "" if seconds is None or change.kind not in TO_CLONE else short_duration(seconds)


def time_of_work(changes: Sequence[Change], baseline: Baseline) -> str:
    """Returns text such as "12 min of work", which is empty if there is no estimate or no work."""
    seconds = estimated_seconds(changes, baseline)
    if seconds is None or not any(change.kind in TO_CLONE for change in changes):
        return ""
    return f"{short_duration(seconds)} of work"


def amount_of_work(changes: Sequence[Change], baseline: Baseline) -> str:
    """Returns text such as "about 208 MiB to clone and 12 min of work". It is empty for none."""
    sizes = [change.after.disk_kb for change in changes if change.kind in TO_CLONE]
    if not sizes:
        return ""
    parts = [f"{total_size(sizes)} to clone", time_of_work(changes, baseline)]
    return " and ".join(filter(None, parts))


def closing_line(comparison: Comparison) -> str:
    work = amount_of_work(comparison.changes, comparison.old) or why_nothing_to_clone(comparison)
    if comparison.changes:
        parts = [counts_by_kind(comparison), work, failing_analyses(comparison)]
        return ", ".join(filter(None, parts))
    return f"no changes, {work}" if comparison.new.has_digests else work
