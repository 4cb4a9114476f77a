"""What a baseline knows about the work on a repository, beside its digest.

Release 0.3.0 ignores these keys, and drops them when it updates the file.
"""

import functools
from typing import Any, NamedTuple

from iris_batch.snapshot.records import Record
from iris_batch.times import parse_time

KILLED = "foreach was killed"

_TIMES = ("handled_at", "marked_at", "tried_at")
_MOST_FAILURES = 2**53  # Beyond this, JSON tools round a number.


class WorkState(NamedTuple):
    """Each field is a key in the file, which is left out while it has its default.

    The checksum `work_sha256` covers exactly these keys. If a later key were added to it, release
    0.4.0 would take the file for damaged.
    """

    # The start of the snapshot in which it was last acknowledged as added or changed.
    handled_at: str | None = None
    # When `redo` marked it. It has microseconds, so that a later mark differs from this one.
    marked_at: str | None = None
    failures: int = 0  # In a row.
    last_failure: str | None = None
    tried_at: str | None = None  # The start of the snapshot in which `foreach` last tried it.
    running: bool = False  # `foreach` was working on it when it last saved.
    # If what was cloned differed from the snapshot: that snapshot's digest, and its fingerprint.
    snapshot_digest: str | None = None
    snapshot_sha256: str | None = None

    def failed(self, how: str) -> "WorkState":
        return self._replace(failures=self.failures + 1, last_failure=how, running=False)


NO_WORK = WorkState()


def work_state_in(record: Record) -> WorkState:
    """Returns the state in a stored record. Raises ValueError if a key has a wrong value."""
    values = tuple(map(record.get, WorkState._fields))
    try:
        return _shared_state(*values)
    except TypeError:  # A list or an object cannot be looked up in the cache.
        return _checked_state(*values)


@functools.lru_cache(1024)
def work_keys(state: WorkState) -> Record:
    """Returns the keys to store. The result is shared, and must not be changed."""
    values = zip(WorkState._fields, state, NO_WORK, strict=True)
    return {key: value for key, value, default in values if value != default}


def _checked_state(*values: Any) -> WorkState:
    pairs = zip(WorkState._fields, values, strict=True)
    given = {key: value for key, value in pairs if value is not None}
    for key, value in given.items():
        if key == "failures":
            expected, is_right = "a count", type(value) is int and 0 <= value < _MOST_FAILURES
        elif key == "running":
            expected, is_right = "true or false", type(value) is bool
        elif key in _TIMES:
            expected, is_right = "a time", type(value) is str and parse_time(value) is not None
        else:
            expected, is_right = "text", type(value) is str
        if not is_right:
            raise ValueError(f"{key} is not {expected}")
    return WorkState(**given)


# Most repositories are in the same few states, so sharing them saves time and memory.
_shared_state = functools.lru_cache(1024, typed=True)(_checked_state)
