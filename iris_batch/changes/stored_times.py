"""Checks the times in a baseline against the clock and against a new snapshot."""

from dataclasses import replace
from datetime import UTC, datetime

from iris_batch.changes.baseline import Baseline
from iris_batch.errors import UsageError
from iris_batch.snapshot.file import Snapshot
from iris_batch.times import parse_time, record_time


def newest_time(baseline: Baseline) -> datetime | None:
    times = [baseline.started_at, *map(parse_time, _snapshot_times(baseline))]
    return max(filter(None, times), default=None)


def time_to_record(new: Snapshot, baseline: Baseline) -> str | None:
    """Returns when the snapshot began. One that is cut off does not say, and counts as newest."""
    return record_time(new.started_at or newest_time(baseline))


def _snapshot_times(baseline: Baseline) -> set[str | None]:
    """Returns the start of each snapshot that something in the baseline came from."""
    times = set(baseline.read_at.values())
    for state in set(baseline.work.values()):
        times.update((state.handled_at, state.tried_at))
    return times


def drop_future_times(baseline: Baseline, new: Snapshot) -> tuple[Baseline, str | None]:
    """Returns the baseline without the times that a wrong clock gave it, and a warning about them.

    Such a time would make every later snapshot look too old, and keep a change last in the list.
    """
    now = datetime.now(UTC)
    limit = max(now, new.started_at or now)

    def is_future(time: datetime | None) -> bool:
        return time is not None and time > limit

    newest = newest_time(baseline)
    if not is_future(newest):
        return baseline, None
    wrong = {text for text in _snapshot_times(baseline) if is_future(parse_time(text))}

    def if_right(text: str | None) -> str | None:
        return None if text in wrong else text

    corrected = replace(
        baseline,
        started_at=None if is_future(baseline.started_at) else baseline.started_at,
        read_at={key: if_right(text) for key, text in baseline.read_at.items()},
        work={
            key: state._replace(
                handled_at=if_right(state.handled_at), tried_at=if_right(state.tried_at)
            )
            for key, state in baseline.work.items()
        },
    )
    warning = (
        f"{baseline.source} holds a time in the future ({record_time(newest)}), which is ignored; "
        "check the clock of this machine, and of the one that takes the snapshots"
    )
    return corrected, warning


def is_too_old(new: Snapshot, baseline: Baseline) -> bool:
    """Returns whether the baseline already holds something from a later snapshot."""
    newest = newest_time(baseline)
    return newest is not None and new.started_at is not None and new.started_at < newest


def refuse_if_too_old(new: Snapshot, baseline: Baseline) -> None:
    if is_too_old(new, baseline):
        raise UsageError(
            f"{new.source} began at {record_time(new.started_at)}, before the last snapshot in "
            f"{baseline.source} ({record_time(newest_time(baseline))}). Use a later snapshot."
        )
