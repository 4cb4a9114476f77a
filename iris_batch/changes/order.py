"""Orders the pending work so that a job that always fails cannot starve the others."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from typing import TypeVar

from iris_batch.baseline.record import Known
from iris_batch.baseline.stored_times import refuse_if_too_old
from iris_batch.changes.comparison import TO_CLONE, Change, Comparison
from iris_batch.changes.estimate import expected_seconds, usual_seconds
from iris_batch.times import parse_time

Item = TypeVar("Item")

_EARLIEST = datetime.min.replace(tzinfo=UTC)


def in_todo_order(comparison: Comparison) -> list[Change]:
    """Returns the changes that can be acted on.

    Removals and renames come first, since they free names that other repositories may take over.
    """
    first = [*comparison.of("removed"), *comparison.of("renamed")]
    return first + _by_waiting_time(comparison.of(*TO_CLONE), comparison)


def in_foreach_order(comparison: Comparison, *, is_parallel: bool) -> list[Change]:
    """Is like `in_todo_order`, but a removal or a rename that has failed queues with the clones.

    That is safe because `JobQueue` keeps its old name reserved.
    """
    freeing_names = [*comparison.of("removed"), *comparison.of("renamed")]
    first = [change for change in freeing_names if not change.known.job.failures]
    failed = [change for change in freeing_names if change.known.job.failures]
    rest = failed + comparison.of(*TO_CLONE)
    if is_parallel:
        rest = _longest_job_first(rest, comparison)
    return first + _by_waiting_time(rest, comparison)


def _longest_job_first(changes: list[Change], comparison: Comparison) -> list[Change]:
    """Decides among those with the same place, so that no long job runs alone at the end."""
    usual = usual_seconds(comparison.old) or 0

    def length(change: Change) -> tuple[int, int]:
        return round(expected_seconds(change, usual)), change.after.disk_kb or 0

    return sorted(changes, key=length, reverse=True)


def insert_less_urgent(
    urgent: Sequence[Item],
    less_urgent: Sequence[Item],
    failed_at: Callable[[Item], datetime],
    waiting_since: Callable[[Item], datetime],
) -> list[Item]:
    """Puts each less urgent item last, but ahead of urgent ones that failed while it was waiting.

    For example, a repository that `redo` marked on Monday comes after every real change, except
    for those at the end of the queue that have failed since Monday.
    """
    times = [waiting_since(item) for item in less_urgent]

    # The longer an item has waited, the further it moves up from the end of the queue.
    place, place_by_time = len(urgent), {}
    for time in sorted(set(times), reverse=True):
        while place > 0 and failed_at(urgent[place - 1]) > time:
            place -= 1
        place_by_time[time] = place

    inserted_before = defaultdict(list)
    for item, time in zip(less_urgent, times, strict=True):
        inserted_before[place_by_time[time]].append(item)
    queue = []
    for place, item in enumerate(urgent):
        queue += inserted_before.get(place, [])
        queue.append(item)
    return queue + inserted_before[len(urgent)]


def time_of_failure(known: Known) -> datetime:
    """Returns when its last try began. One that has not failed gets the earliest time."""
    if not known.job.failures:
        return _EARLIEST
    return past_time(known.job.began_at or known.job.snapshot_began_at)


def past_time(text: str | None) -> datetime:
    """Returns the earliest time for None, and for a time in the future from a wrong clock."""
    time = parse_time(text) if text else None
    return time if time and time <= datetime.now(UTC) else _EARLIEST


def _by_waiting_time(changes: list[Change], comparison: Comparison) -> list[Change]:
    refuse_if_too_old(comparison.new, comparison.old)

    def place_in_queue(change: Change) -> tuple[datetime, int]:
        # One that failed goes to the back, or a few that always fail would use up every budget.
        known = change.known
        waiting_since = known.job.snapshot_began_at if known.job.failures else known.read_at
        return parse_time(waiting_since) or _EARLIEST, known.job.failures

    def waiting_since(change: Change) -> datetime:
        return max(past_time(change.known.requests.marked_at), time_of_failure(change.known))

    in_order = sorted(changes, key=place_in_queue)
    return insert_less_urgent(
        [change for change in in_order if not change.is_only_marked],
        [change for change in in_order if change.is_only_marked],
        lambda change: time_of_failure(change.known),
        waiting_since,
    )
