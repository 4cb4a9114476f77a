"""Saves a run's results in the baseline, which other commands may update meanwhile."""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import NamedTuple

from iris_batch.baseline import transitions
from iris_batch.baseline.file import after_kill, read_baseline
from iris_batch.baseline.record import NOT_KNOWN, Baseline, Known, OvertakenSnapshot
from iris_batch.baseline.stored_times import time_to_record
from iris_batch.baseline.update import updating
from iris_batch.changes.comparison import (
    compare_with_baseline,
    hold_back_removals,
    usual_removals,
)
from iris_batch.changes.update import acknowledge, newly_excluded, note_if_caught_up
from iris_batch.errors import UsageError
from iris_batch.foreach.jobs import Ending, Job, Outcome
from iris_batch.snapshot.file import Snapshot
from iris_batch.snapshot.lines import LINE_LIMIT
from iris_batch.times import exact_time


class _Busy(Exception):
    pass


class _Start(NamedTuple):
    job: Job
    time: datetime


def record_killed_jobs(path: str, on_wait: Callable[[], None]) -> None:
    """Call it once the lock is held. Until then, `status` takes such jobs for this run's own."""
    with updating(path, on_wait) as update:
        after = after_kill(update.before)
        if after is not update.before:
            update.write(after)


class Recorder:
    """Keeps the baseline in memory, and reads it again only after another command has updated it.

    If that command has acknowledged or forgotten a repository, this run records nothing for it.
    """

    def __init__(
        self, path: str, new: Snapshot, max_removals: int | None, on_wait: Callable[[], None]
    ) -> None:
        """Finds out what is pending, and saves that before any job begins."""
        self._path = path
        self._new = new
        with updating(path, on_wait) as update:
            if max_removals is None:
                max_removals = usual_removals(update.before)
            comparison = compare_with_baseline(update.before, new)
            self.comparison = hold_back_removals(comparison, max_removals)
            self.baseline = acknowledge(self.comparison, set())
            # The first line tells this version of the file from others.
            self._first_line: bytes | None = update.write(self.baseline).encode()
        self.newly_excluded = newly_excluded(self.comparison.old, self.baseline)
        self._time = time_to_record(new, self.comparison.old)
        self._changed_ids = [c.github_id for c in self.comparison.changes if c.kind != "unknown"]
        self._taken_over: set[str] = set()  # Acknowledged or forgotten by another command.
        self._unsaved: list[_Start | Outcome] = []
        self._newest_mark = ""  # Of those that `redo` has made during this run.

    @property
    def size(self) -> int:
        return max(len(self.baseline.repositories), len(self._new.entries))

    @property
    def has_unsaved(self) -> bool:
        return bool(self._unsaved)

    def is_taken_over(self, job: Job) -> bool:
        return job.github_id in self._taken_over

    def is_snoozed(self, job: Job) -> bool:
        """Also knows of a snooze that was made while the job was running."""
        with contextlib.suppress(UsageError):  # The next save reports it.
            self._read_if_changed(self._path)
        known = self.baseline.repositories.get(job.github_id, NOT_KNOWN)
        return known.requests.end_of_snooze(datetime.now(UTC)) is not None

    def jobs_started(self, jobs: Sequence[Job]) -> None:
        self._unsaved += [_Start(job, datetime.now(UTC)) for job in jobs]

    def take_back_starts(self, count: int) -> None:
        """Forgets the latest starts, which could not be saved, since those jobs will not begin."""
        del self._unsaved[len(self._unsaved) - count :]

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
        """If it raises, nothing is lost, so that it can be called again."""
        with updating(self._path, on_wait, self._read_if_changed) as update:
            after = self._with_unsaved(update.before)
            first_line = update.write(after)
        self.baseline, self._first_line = after, first_line.encode()
        self._unsaved = []

    def _read_if_changed(self, path: str) -> Baseline:
        first_line = _first_line(path)
        if first_line != self._first_line:
            stored = read_baseline(path)
            self._taken_over |= {
                github_id
                for github_id in self._changed_ids
                if _was_acknowledged_or_forgotten(github_id, self.baseline, stored)
            }
            self._newest_mark = max(_marks(stored) - _marks(self.baseline), default="")
            self.baseline, self._first_line = stored, first_line
        return self.baseline

    def _with_unsaved(self, baseline: Baseline) -> Baseline:
        repositories = dict(baseline.repositories)
        for event in self._unsaved:
            job = event.job
            if self.is_taken_over(job):
                continue
            known = repositories.pop(job.github_id, NOT_KNOWN)
            if isinstance(event, _Start):
                known = self._after_start(known, job, exact_time(event.time))
            else:
                known = self._after_end(known, event)
            if known.is_recorded:
                repositories[job.github_id] = known
        baseline = replace(baseline, repositories=repositories)
        return note_if_caught_up(baseline, self._new, self.comparison.changes)

    def _after_start(self, known: Known, job: Job, now: str) -> Known:
        if job.is_restore:
            return transitions.restore_began(known, now)
        # A `redo --all` came after this job's start and before its first save, so mark it now.
        if not known.is_recorded and self._newest_mark > now:
            known = transitions.marked(known, self._newest_mark)
        return transitions.job_began(known, job.change.kind, job.change.after, self._time, now)

    def _after_end(self, known: Known, outcome: Outcome) -> Known:
        as_planned = outcome.job.change.known
        if outcome.job.is_restore:
            if outcome.ending is Ending.DONE:
                return transitions.restore_succeeded(known)
            if outcome.ending in (Ending.SKIPPED, Ending.FAILED):
                return known
            return transitions.restore_was_interrupted(known, as_planned)
        if outcome.ending is Ending.DONE:
            return self._after_success(known, outcome)
        if outcome.failure:
            return transitions.job_failed(known, outcome.failure.how)
        return transitions.job_was_interrupted(known, as_planned.job)

    def _after_success(self, known: Known, outcome: Outcome) -> Known:
        change, cloned = outcome.job.change, outcome.cloned
        if change.kind == "removed":
            return NOT_KNOWN
        entry, overtaken = change.after, None
        if cloned and cloned.digest != entry.digest:
            overtaken = OvertakenSnapshot(entry.digest, self._new.fingerprint)
            entry = entry._replace(digest=cloned.digest, branches=cloned.branches)
        return transitions.job_succeeded(
            known,
            change.kind,
            entry,
            self._time,
            seconds=outcome.seconds_of_work,
            overtaken=overtaken,
            as_planned=change.known,
        )


def _first_line(path: str) -> bytes | None:
    """Returns None if the file cannot be read. Reading it as a baseline then says why."""
    try:
        with open(path, "rb") as file:
            return file.readline(LINE_LIMIT)
    except OSError:
        return None


def _marks(baseline: Baseline) -> set[str]:
    return {
        known.requests.marked_at
        for known in baseline.repositories.values()
        if known.requests.marked_at
    }


def _was_acknowledged_or_forgotten(github_id: str, earlier: Baseline, later: Baseline) -> bool:
    before = earlier.repositories.get(github_id, NOT_KNOWN)
    after = later.repositories.get(github_id, NOT_KNOWN)
    if not before.is_recorded or not after.is_recorded:
        return before.is_recorded != after.is_recorded
    return (
        (before.name, before.as_entry().digest) != (after.name, after.as_entry().digest)
        or after.handled_at not in (None, before.handled_at)
        or (before.requests.marked_at is not None and after.requests.marked_at is None)
        or (before.job.kind is not None and after.job.kind is None)
    )
