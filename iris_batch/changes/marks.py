"""Marks repositories, so that they are pending although nobody has pushed."""

from collections.abc import Iterable
from datetime import UTC, datetime

from iris_batch.baseline import transitions
from iris_batch.baseline.file import is_foreach_running
from iris_batch.baseline.record import Baseline, Known
from iris_batch.baseline.update import BaselineUpdate
from iris_batch.times import exact_time, parse_time


def mark_for_redo(update: BaselineUpdate, github_ids: Iterable[str]) -> int:
    """Makes these repositories pending again, and returns how many it has marked."""
    baseline, now = update.before, exact_time(datetime.now(UTC))
    is_running = is_foreach_running(baseline.source)
    marked = {}
    for github_id in github_ids:
        known = baseline.repositories.get(github_id)
        # One that was never acknowledged is pending anyway, unless its first job has just begun.
        if known and (known.result or is_running):
            marked[github_id] = transitions.marked(known, now)
    if marked:
        update.write(baseline.updated(marked))
    return len(marked)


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
