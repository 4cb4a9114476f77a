"""Saves a run's results in the baseline, which other commands may update meanwhile."""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any, NamedTuple

from iris_batch.changes.baseline import Baseline, after_kill, read_baseline
from iris_batch.changes.comparison import (
    TO_CLONE,
    Comparison,
    compare_with_baseline,
    limit_removals,
)
from iris_batch.changes.stored_times import is_too_old, time_to_record
from iris_batch.changes.update import acknowledge, record_handled, updating
from iris_batch.changes.work_state import NO_WORK
from iris_batch.foreach.jobs import Ending, Job, Outcome
from iris_batch.snapshot.file import Entry, Snapshot
from iris_batch.snapshot.lines import LINE_LIMIT
from iris_batch.times import exact_time


class _Busy(Exception):
    pass


class _Start(NamedTuple):
    job: Job
    time: datetime


class Recorder:
    """Keeps the baseline in memory, and reads it again only after another command has updated it.

    If that command has acknowledged or forgotten a repository, this run records nothing for it.
    """

    def __init__(self, path: str, new: Snapshot, max_removals: int) -> None:
        self._path = path
        self._new = new
        self._max_removals = max_removals
        self._baseline = Baseline(source=path)
        self._first_line: bytes | None = None  # Of the file that `_baseline` came from or went to.
        self._time: str | None = None
        self._unacknowledged: set[str] = set()  # The pending changes that this run has yet to save.
        self._taken_over: set[str] = set()  # Acknowledged or forgotten by another command.
        self._unsaved: list[_Start | Outcome] = []
        self._newest_mark = ""  # Of those that `redo` has made during this run.
        self._has_saved = False

    def compare(self, on_wait: Callable[[], None]) -> Comparison:
        """Returns what is pending. It checks that the file is writable, but writes nothing."""
        with updating(self._path, on_wait) as update:
            self._first_line = _first_line(self._path)
            comparison = self._compare(after_kill(update.before))
        self._baseline = comparison.old
        self._time = time_to_record(self._new, self._baseline)
        self._unacknowledged = {c.github_id for c in comparison.changes if c.kind != "unknown"}
        return comparison

    @property
    def baseline(self) -> Baseline:
        return self._baseline

    @property
    def size(self) -> int:
        return max(len(self._baseline.entries), len(self._new.entries))

    @property
    def has_unsaved(self) -> bool:
        return bool(self._unsaved)

    def is_taken_over(self, job: Job) -> bool:
        return job.github_id in self._taken_over

    def jobs_started(self, jobs: Sequence[Job]) -> None:
        self._unsaved += [_Start(job, datetime.now(UTC)) for job in jobs]

    def job_ended(self, outcome: Outcome) -> None:
        self._unsaved.append(outcome)

    def drop_unsaved_successes(self) -> None:
        self._unsaved = [
            replace(event, ending=Ending.INTERRUPTED)
            if isinstance(event, Outcome) and event.ending is Ending.DONE
            else event
            for event in self._unsaved
        ]

    def save_unless_busy(self) -> None:
        def give_up() -> None:
            raise _Busy

        with contextlib.suppress(_Busy):
            self.save(on_wait=give_up)

    def save(self, on_wait: Callable[[], None] = lambda: None) -> None:
        """If it raises, nothing has changed, so that it can be called again."""
        with contextlib.ExitStack() as unless_saved:
            with updating(self._path, on_wait, self._read_if_changed) as update:
                unless_saved.callback(self._go_back_to, self._baseline, self._unacknowledged)
                self._record_unsaved()
                first_line = update.write(self._baseline)
            unless_saved.pop_all()
        self._unsaved = []
        self._first_line = first_line.encode()
        self._has_saved = True

    def _record_unsaved(self) -> None:
        self._baseline, self._unacknowledged = self._baseline.copy(), set(self._unacknowledged)
        if not self._has_saved:
            self._record_unchanged()
        for event in self._unsaved:
            if isinstance(event, _Start):
                self._record_start(event)
            else:
                self._record_end(event)
        self._record_if_caught_up()

    def _go_back_to(self, baseline: Baseline, unacknowledged: set[str]) -> None:
        self._baseline, self._unacknowledged = baseline, unacknowledged

    def _compare(self, baseline: Baseline) -> Comparison:
        return limit_removals(compare_with_baseline(baseline, self._new), self._max_removals)

    def _read_if_changed(self, path: str) -> Baseline:
        first_line = _first_line(path)
        if first_line != self._first_line:
            stored = read_baseline(path)
            if not self._has_saved:  # Nothing of this run is in the file yet.
                stored = after_kill(stored)
            self._taken_over |= {
                github_id
                for github_id in self._unacknowledged
                if _was_acknowledged_or_forgotten(github_id, self._baseline, stored)
            }
            self._newest_mark = max(_marks(stored) - _marks(self._baseline), default="")
            self._baseline, self._first_line = stored, first_line
        return self._baseline

    def _record_unchanged(self) -> None:
        """Acknowledges no change, but records that the unchanged repositories are up to date."""
        comparison = self._compare(self._baseline)
        if not is_too_old(self._new, comparison.old):
            self._baseline = acknowledge(comparison, set())

    def _record_start(self, start: _Start) -> None:
        job = start.job
        if job.is_restore:
            self._set_timing(job, restore_attempted_at=exact_time(start.time))
            return
        if self.is_taken_over(job):
            return
        entries, work, change = self._baseline.entries, self._baseline.work, job.change
        state = work.get(job.github_id, NO_WORK)
        # A `redo --all` came after this job's start and before its first save, so mark it now.
        if job.github_id not in entries and self._newest_mark > exact_time(start.time):
            state = state._replace(marked_at=self._newest_mark)
        if change.kind == "added":  # If it disappears now, its results must be removed too.
            entries[job.github_id] = Entry(name=change.name, remote_url=change.after.remote_url)
        work[job.github_id] = state._replace(running=True, tried_at=self._time)
        self._set_timing(job, attempted_at=exact_time(start.time))

    def _record_end(self, outcome: Outcome) -> None:
        job, work = outcome.job, self._baseline.work
        if job.is_restore:
            self._record_end_of_restore(outcome)
            return
        if self.is_taken_over(job):
            return
        state = work.get(job.github_id, NO_WORK)
        if outcome.ending is Ending.DONE:
            self._record_success(outcome)
        elif outcome.failure:
            work[job.github_id] = state.failed(outcome.failure.how)._replace(tried_at=self._time)
        else:  # It keeps its place in the queue.
            work[job.github_id] = state._replace(running=False, tried_at=job.change.work.tried_at)
            self._set_timing(job, attempted_at=job.timing.attempted_at)

    def _record_end_of_restore(self, outcome: Outcome) -> None:
        job = outcome.job
        if outcome.has_restored:
            self._set_timing(job, restore_attempted_at=None)
        elif outcome.ending in (Ending.INTERRUPTED, Ending.POSTPONED):
            self._set_timing(job, restore_attempted_at=job.timing.restore_attempted_at)

    def _set_timing(self, job: Job, **values: Any) -> None:
        timing = self._baseline.timing_of(job.github_id)
        self._baseline.timings[job.github_id] = timing._replace(**values)

    def _record_success(self, outcome: Outcome) -> None:
        change, cloned, work = outcome.job.change, outcome.cloned, self._baseline.work
        github_id, entry = change.github_id, change.after
        mark = work.get(github_id, NO_WORK).marked_at
        if cloned:
            entry = entry._replace(digest=cloned.digest, branches=cloned.branches)
        record_handled(self._baseline, github_id, change.kind, entry, self._time)
        if change.kind in TO_CLONE:
            self._set_timing(outcome.job, last_seconds=round(float(outcome.seconds_of_work), 1))
        self._unacknowledged.discard(github_id)
        if entry.digest != change.after.digest:
            work[github_id] = work[github_id]._replace(
                snapshot_digest=change.after.digest, snapshot_sha256=self._new.fingerprint
            )
        # If `redo` has marked it during this run, it stays pending.
        if change.kind != "removed" and mark != change.work.marked_at:
            work[github_id] = work[github_id]._replace(marked_at=mark)

    def _record_if_caught_up(self) -> None:
        start, earlier_start = self._new.started_at, self._baseline.started_at
        if start and self._new.has_digests and not self._is_anything_pending():
            self._baseline = replace(self._baseline, started_at=max(start, earlier_start or start))

    def _is_anything_pending(self) -> bool:
        if not self._unacknowledged:
            return False
        if not self._unacknowledged.issubset(self._taken_over):
            return True
        # Another command has acknowledged or forgotten all the rest. A forgotten one is pending.
        return any(change.kind != "unknown" for change in self._compare(self._baseline).changes)


def _first_line(path: str) -> bytes | None:
    """Returns None if the file cannot be read. Reading it as a baseline then says why."""
    try:
        with open(path, "rb") as file:
            return file.readline(LINE_LIMIT)
    except OSError:
        return None


def _marks(baseline: Baseline) -> set[str]:
    return {state.marked_at for state in baseline.work.values() if state.marked_at}


def _was_acknowledged_or_forgotten(github_id: str, earlier: Baseline, later: Baseline) -> bool:
    before, after = earlier.entries.get(github_id), later.entries.get(github_id)
    if before is None or after is None:
        return before is not after
    old_state, state = earlier.work.get(github_id, NO_WORK), later.work.get(github_id, NO_WORK)
    return (
        (before.name, before.digest) != (after.name, after.digest)
        or state.handled_at not in (None, old_state.handled_at)
        or (old_state.marked_at is not None and state.marked_at is None)
    )
