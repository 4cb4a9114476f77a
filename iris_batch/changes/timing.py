"""The times that a baseline keeps as advice. They never decide whether a change is pending.

No checksum covers them, so a wrong value counts as none. Releases up to 0.4.0 ignore these keys,
and drop them when they update the file.
"""

import functools
from typing import NamedTuple

from iris_batch.snapshot.records import Record
from iris_batch.times import parse_time

_MOST_SECONDS = 10**8  # Three years.


class Timing(NamedTuple):
    """Each field is a key in the file, which is left out while it is None."""

    last_seconds: float | None = None  # How long its last successful job took.
    # When `foreach` last began a job that did not succeed. Unlike `tried_at` it is from the clock
    # that `redo` reads, so it tells a failure after a mark from one before.
    attempted_at: str | None = None
    restore_attempted_at: str | None = None  # The same, for fetching a missing mirror again.


NO_TIMING = Timing()


def timing_in(record: Record) -> Timing:
    return Timing(
        last_seconds=_seconds(record.get("last_seconds")),
        attempted_at=_time(record.get("attempted_at")),
        restore_attempted_at=_time(record.get("restore_attempted_at")),
    )


@functools.lru_cache(1024)
def timing_keys(timing: Timing) -> Record:
    """Returns the keys to store. The result is shared, and must not be changed."""
    pairs = zip(Timing._fields, timing, strict=True)
    return {key: value for key, value in pairs if value is not None}


def _seconds(value: object) -> float | None:
    if isinstance(value, bool) or not isinstance(value, int | float):
        return None
    return round(float(value), 1) if 0 <= value < _MOST_SECONDS else None


def _time(value: object) -> str | None:
    return value if isinstance(value, str) and parse_time(value) else None
