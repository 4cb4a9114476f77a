"""Saves a run's results in the baseline, which other commands may update meanwhile."""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import UTC, datetime

from iris_batch.baseline.file import after_kill, read_baseline
from iris_batch.baseline.record import NOT_KNOWN, Baseline
from iris_batch.baseline.stored_times import time_to_record
from iris_batch.baseline.update import updating
from iris_batch.changes.comparison import (
    Comparison,
    compare_with_baseline,
    hold_back_removals,
    usual_removals,
)
from iris_batch.changes.update import newly_excluded, note_if_caught_up, record_snapshot
from iris_batch.errors import UsageError
from iris_batch.foreach.job_events import Records, Start
from iris_batch.foreach.jobs import Ending, Job, Outcome
from iris_batch.snapshot.file import Snapshot
from iris_batch.snapshot.lines import LINE_LIMIT


class _Busy(Exception):
    pass


def record_killed_jobs(path: str, on_wait: Callable[[], None]) -> None:
    """Call it before the wait for a snapshot, or `status` shows a killed run's jobs as running."""
    with updating(path, on_wait) as update:
        after = after_kill(update.before)
        if after is not update.before:
            update.write(after)


class Recorder:
    """Keeps the baseline in memory, and reads it again only if another command has updated it."""

    def __init__(
        self, path: str, new: Snapshot, max_removals: int | None, on_wait: Callable[[], None]
    ) -> None:
        """Finds out what is pending. It checks that the file is writable, but writes nothing."""
        self._path = path
        self._new = new
        self._on_wait = on_wait
        with updating(path, on_wait) as update:
            self._first_line = _first_line(path)  # It tells this version of the file from others.
            self.baseline = update.before
        if max_removals is None:
            max_removals = usual_removals(self.baseline)
        self._max_removals = max_removals
        self.comparison = self._compare(self.baseline)
        self._time = time_to_record(new, self.comparison.old)
        self._taken_over: set[str] = set()  # Acknowledged or forgotten by another command.
        self._unsaved: list[Start | Outcome] = []

    def save_what_is_pending(self) -> list[str]:
        """Call it before any job begins. Returns the names of the newly excluded repositories."""
        as_compared = self.baseline
        with updating(self._path, self._on_wait, self._read_if_changed) as update:
            is_unchanged = update.before is as_compared
            comparison = self.comparison if is_unchanged else self._compare(update.before)
            after = record_snapshot(comparison, acknowledged=set())
            first_line = update.write(after)
        self.baseline, self._first_line = after, first_line.encode()
        planned = {each.github_id for each in self.comparison.changes if each.kind != "unknown"}
        self._taken_over |= planned - _ids_with_a_change(after)
        return newly_excluded(comparison.old, after)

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
        self._unsaved += [Start(job, datetime.now(UTC)) for job in jobs]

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

    def _compare(self, baseline: Baseline) -> Comparison:
        return hold_back_removals(compare_with_baseline(baseline, self._new), self._max_removals)

    def _read_if_changed(self, path: str) -> Baseline:
        first_line = _first_line(path)
        if first_line != self._first_line:
            stored = read_baseline(path)
            self._taken_over |= _ids_with_a_change(self.baseline) - _ids_with_a_change(stored)
            self.baseline, self._first_line = stored, first_line
        return self.baseline

    def _with_unsaved(self, baseline: Baseline) -> Baseline:
        records = Records(dict(baseline.repositories), self._new, self._time)
        for event in self._unsaved:
            records.apply(event, is_taken_over=self.is_taken_over(event.job))
        baseline = replace(baseline, repositories=records.by_id)
        return note_if_caught_up(baseline, self._new, self.comparison.changes)


def _first_line(path: str) -> bytes | None:
    """Returns None if the file cannot be read. Reading it as a baseline then says why."""
    try:
        with open(path, "rb") as file:
            return file.readline(LINE_LIMIT)
    except OSError:
        return None


def _ids_with_a_change(baseline: Baseline) -> set[str]:
    """A repository leaves this set only when it is acknowledged or forgotten."""
    return {key for key, known in baseline.repositories.items() if known.findings.pending}
