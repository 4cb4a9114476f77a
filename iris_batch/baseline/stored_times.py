"""Checks the times in a baseline against the clock and against a new snapshot."""

from dataclasses import replace
from datetime import UTC, datetime

from iris_batch.baseline import transitions
from iris_batch.baseline.record import Baseline
from iris_batch.errors import UsageError
from iris_batch.snapshot.file import Snapshot
from iris_batch.times import parse_time, record_time


def newest_time(baseline: Baseline) -> datetime | None:
    """Returns the start of the latest snapshot that a result or a try in the baseline came from."""
    texts: set[str | None] = set()
    for known in baseline.repositories.values():
        texts.update((known.read_at, known.handled_at, known.job.snapshot_began_at))
    return max(filter(None, [baseline.caught_up_at, *map(parse_time, texts)]), default=None)


def last_run_time(baseline: Baseline) -> datetime | None:
    return baseline.problem_at or baseline.seen_at or newest_time(baseline)


def last_whole_time(baseline: Baseline) -> datetime | None:
    """Returns when the last whole snapshot began, or else the first snapshot that was recorded."""
    return baseline.whole_at or last_run_time(baseline)


def time_to_record(new: Snapshot, baseline: Baseline) -> str | None:
    """Returns when the snapshot began. One that is cut off does not say, and counts as newest."""
    if new.started_at:
        return record_time(new.started_at)
    now = datetime.now(UTC)
    times = [newest_time(baseline), baseline.seen_at]
    return record_time(max((time for time in times if time and time <= now), default=None))


def drop_future_times(baseline: Baseline, new: Snapshot) -> tuple[Baseline, str | None]:
    """Returns the baseline without the times that a wrong clock gave it, and a warning about them.

    Such a time would make every later snapshot look too old, and keep a change last in the list.
    """
    now = datetime.now(UTC)
    limit = max(now, new.started_at or now)
    newest = newest_time(baseline)
    if newest is None or newest <= limit:
        return baseline, None

    def if_past(text: str | None) -> str | None:
        time = parse_time(text)
        return text if time and time <= limit else None

    repositories = {
        key: transitions.found_wrong_clock(known, if_past)
        for key, known in baseline.repositories.items()
    }
    caught_up_at = parse_time(if_past(record_time(baseline.caught_up_at)))
    warning = (
        f"{baseline.source} holds a time in the future ({record_time(newest)}), which is ignored; "
        "check the clock of this machine, and of the one that takes the snapshots"
    )
    return replace(baseline, caught_up_at=caught_up_at, repositories=repositories), warning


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
