"""Marks repositories, so that they are pending although nobody has pushed."""

from collections.abc import Iterable
from datetime import UTC, datetime, timedelta

from iris_batch.baseline import transitions
from iris_batch.baseline.file import is_foreach_running
from iris_batch.baseline.record import Baseline, Known
from iris_batch.baseline.update import BaselineUpdate
from iris_batch.snapshot.file import Snapshot
from iris_batch.times import exact_time, parse_time

# A snapshot's start is rounded down to a second, so a mark just before it must not count as later.
_ROUNDING = timedelta(seconds=1)


def mark_for_redo(update: BaselineUpdate, github_ids: Iterable[str]) -> set[str]:
    """Makes these repositories pending again, and returns those that it has marked."""
    now, is_running = exact_time(datetime.now(UTC)), is_foreach_running(update.path)
    marked = {}
    for github_id in github_ids:
        known = update.before.repositories.get(github_id)
        # Being pending is no reason to skip it, since work on it may already have begun. Only if
        # foreach alone has tried it, and is not running, is it certain that none has.
        if known and (known.result or is_running or not known.job.kind):
            marked[github_id] = transitions.marked(known, now)
    if marked:
        update.write(update.before.updated(marked))
    return set(marked)


def mark_after_snapshot(known: Known, new: Snapshot) -> str | None:
    """Returns the repository's mark if work on that snapshot may have begun before it."""
    if known.requests.marked_at is None:
        return None
    now = datetime.now(UTC)
    # A time in the future is from a wrong clock, and would keep the mark for ever.
    marked_at = min(parse_time(known.requests.marked_at) or now, now)
    if new.ended_at and marked_at - new.ended_at <= _ROUNDING:
        return None
    return exact_time(marked_at)


def due_for_redo(baseline: Baseline, seconds: float) -> set[str]:
    """Returns the unmarked repositories that were handled so long ago, or at an unknown time."""
    now = datetime.now(UTC)

    def is_due(known: Known) -> bool:
        # A new mark in place of another would make a running `foreach` repeat its work.
        if known.requests.marked_at or not known.result:
            return False
        handled_at = parse_time(known.result.handled_at)
        if handled_at is None or handled_at > now:  # A time in the future is from a wrong clock.
            return True
        return (now - handled_at).total_seconds() >= seconds

    return {key for key, known in baseline.repositories.items() if is_due(known)}


def pushed_within(baseline: Baseline, seconds: float) -> set[str]:
    """Returns the repositories whose last known push is so recent, or at an unknown time."""
    now = datetime.now(UTC)

    def is_recent(known: Known) -> bool:
        pushed_at = parse_time(known.result.pushed_at) if known.result else None
        return pushed_at is None or (now - pushed_at).total_seconds() <= seconds

    return {key for key, known in baseline.repositories.items() if is_recent(known)}
