"""Changes a stored baseline, for `ack`, `forget`, `redo`, `foreach` and `diff --update`."""

import contextlib
import functools
import itertools
import os
from collections.abc import Callable, Iterator, Set
from dataclasses import dataclass, replace
from datetime import datetime

from iris_batch.changes.baseline import Baseline, DamagedBaseline, baseline_lines, read_baseline
from iris_batch.changes.comparison import Comparison, Kind
from iris_batch.changes.replacement import Replacement, explaining_errors, replacing
from iris_batch.changes.stored_times import refuse_if_too_old, time_to_record
from iris_batch.changes.work_state import NO_WORK, WorkState
from iris_batch.errors import UsageError
from iris_batch.snapshot.file import Entry
from iris_batch.snapshot.lines import is_packed
from iris_batch.times import exact_time, parse_time

DAMAGED_ENDING = ".damaged"


@dataclass(frozen=True)
class BaselineUpdate:
    before: Baseline
    _replacement: Replacement

    def write(self, after: Baseline) -> str:
        """Writes the draft that replaces the file when the `with` block ends without an error.

        Returns the first line, whose checksums tell this version of the file from any other.
        """
        lines = baseline_lines(after)
        first_line = next(lines)
        self._replacement.write(itertools.chain([first_line], lines))
        return first_line


@contextlib.contextmanager
def updating(
    path: str,
    on_wait: Callable[[], None] = lambda: None,
    read: Callable[[str], Baseline] = read_baseline,
) -> Iterator[BaselineUpdate]:
    """Locks and reads the baseline. `on_wait` is called if another update holds the lock."""
    check_path_for_update(path)
    with replacing(path, on_wait) as replacement:
        before = read(path)
        if before.is_snapshot:
            raise UsageError(
                f"{path} is a snapshot, and an update would destroy it. "
                f"Start a baseline from it: iris-batch diff --baseline NEW_FILE {path} --update"
            )
        yield BaselineUpdate(before, replacement)


def set_aside_if_damaged(path: str) -> str | None:
    """Renames a damaged baseline, and returns what was wrong. Any other error is raised."""
    check_path_for_update(path)
    with replacing(path, on_wait=lambda: None):
        try:
            read_baseline(path)
        except DamagedBaseline as error:
            target = os.path.realpath(path)
            with explaining_errors(path, os.path.dirname(target)):
                os.replace(target, target + DAMAGED_ENDING)
            return error.problem
    return None


def check_path_for_update(path: str) -> None:
    if path in ("", "-"):
        raise UsageError("the baseline must be a file to be updated: name it with --baseline FILE.")
    if is_packed(path):
        raise UsageError("a baseline is written as plain text: name one that is not .gz or .zip.")


def acknowledge(comparison: Comparison, github_ids: Set[str]) -> Baseline:
    """Returns the baseline with the changes of these repositories recorded as handled.

    It also records that the unchanged repositories are up to date.
    """
    old, new = comparison.old, comparison.new
    refuse_if_too_old(new, old)
    time = time_to_record(new, old)
    baseline = replace(old.copy(), organization=new.organization or old.organization)
    unchanged = new.digested()
    is_anything_left = False
    for change in comparison.changes:
        unchanged.pop(change.github_id, None)
        if change.kind == "unknown":
            continue
        if change.github_id in github_ids:
            record_handled(baseline, change.github_id, change.kind, change.after, time)
        else:
            is_anything_left = True
    for github_id, entry in unchanged.items():
        _record_up_to_date(baseline, github_id, entry, time)
    if new.started_at and new.has_digests and not is_anything_left:
        return replace(baseline, started_at=new.started_at)
    return baseline


def record_handled(
    baseline: Baseline, github_id: str, kind: Kind, entry: Entry, time: str | None
) -> None:
    """Acknowledges one change, in place. That clears the repository's failures and its mark."""
    if kind == "removed":
        _drop(baseline, github_id)
        return
    baseline.entries[github_id] = entry
    baseline.read_at[github_id] = time
    if kind == "renamed":  # Its content was not handled again, so it is as old as before.
        time = baseline.work.get(github_id, NO_WORK).handled_at
    baseline.work[github_id] = _handled_at(time)
    if timing := baseline.timings.get(github_id):
        baseline.timings[github_id] = timing._replace(attempted_at=None)


def forget(baseline: Baseline, github_ids: Set[str]) -> Baseline:
    """Returns the baseline without these repositories."""
    after = baseline.copy()
    for github_id in github_ids:
        _drop(after, github_id)
    return after


def mark_for_redo(baseline: Baseline, github_ids: Set[str], now: datetime) -> Baseline:
    """Returns the baseline with these repositories pending again."""

    @functools.cache  # Repositories that shared a state go on sharing one.
    def marked(state: WorkState) -> WorkState:
        return state._replace(marked_at=exact_time(now))

    marks = {key: marked(baseline.work.get(key, NO_WORK)) for key in github_ids}
    return replace(baseline, work=baseline.work | marks)


def due_for_redo(baseline: Baseline, seconds: float, now: datetime) -> set[str]:
    """Returns the unmarked repositories that were handled so long ago, or at an unknown time."""

    @functools.cache
    def is_due(state: WorkState) -> bool:
        if state.marked_at:  # A new mark would make a running `foreach` repeat its work.
            return False
        handled_at = parse_time(state.handled_at)
        if handled_at is None or handled_at > now:  # A time in the future is from a wrong clock.
            return True
        return (now - handled_at).total_seconds() >= seconds

    handled = (key for key, entry in baseline.entries.items() if entry.digest)
    return {key for key in handled if is_due(baseline.work.get(key, NO_WORK))}


def _record_up_to_date(baseline: Baseline, github_id: str, entry: Entry, time: str | None) -> None:
    baseline.read_at[github_id] = time
    state = baseline.work.get(github_id, NO_WORK)
    if not state.snapshot_digest:  # Otherwise the entry is of a clone that came after the snapshot.
        baseline.entries[github_id] = entry
    if state.failures:  # The change that failed has been undone.
        baseline.work[github_id] = state._replace(failures=0, last_failure=None, tried_at=None)


def _drop(baseline: Baseline, github_id: str) -> None:
    baseline.entries.pop(github_id, None)
    baseline.work.pop(github_id, None)
    baseline.timings.pop(github_id, None)


@functools.lru_cache(1024)
def _handled_at(time: str | None) -> WorkState:
    return WorkState(handled_at=time)
