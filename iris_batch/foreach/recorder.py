"""Saves a run's progress in the baseline. Others can add only marks and snoozes meanwhile."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime

from iris_batch.baseline.file import after_kill, read_baseline
from iris_batch.baseline.record import NOT_KNOWN, Baseline
from iris_batch.baseline.stored_times import time_to_record
from iris_batch.baseline.update import BaselineUpdate, say_waiting, updating
from iris_batch.changes.comparison import Comparison
from iris_batch.changes.recording import recording_snapshot
from iris_batch.changes.update import note_if_caught_up
from iris_batch.errors import UsageError
from iris_batch.foreach.job_events import Records, Start
from iris_batch.foreach.jobs import Ending, Job, Outcome
from iris_batch.foreach.storage.results import Results
from iris_batch.snapshot.file import Snapshot
from iris_batch.snapshot.lines import LINE_LIMIT


class _Busy(Exception):
    pass


class BaselineOfRun:
    """Keeps the baseline in memory, and reads it again only if another command has updated it."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._baseline: Baseline | None = None
        self._first_line: bytes | None = None

    def read(self) -> Baseline:
        first_line = _first_line(self._path)
        if self._baseline is None or first_line != self._first_line:
            self._baseline, self._first_line = read_baseline(self._path), first_line
        return self._baseline

    @contextlib.contextmanager
    def updating(self, on_wait: Callable[[], None] | None = None) -> Iterator[BaselineUpdate]:
        on_wait = on_wait or functools.partial(say_waiting, self._path)
        with updating(self._path, on_wait, read=lambda _: self.read()) as update:
            yield update
        if update.written:
            self._baseline, first_line = update.written
            self._first_line = first_line.encode()

    def record_killed_jobs(self) -> None:
        """Call it before the wait for a snapshot, or `status` shows those jobs as running."""
        with self.updating() as update:
            after = after_kill(update.before)
            if after is not update.before:
                update.write(after)

    def save_what_is_pending(
        self, new: Snapshot, max_removals: int | None, results: Results | None
    ) -> None:
        """Call it before any job begins."""
        with recording_snapshot(self.updating(), new, max_removals=max_removals) as recording:
            if results:
                results.tidy(recording.comparison, recording.after)


class Recorder:
    """Collects the starts and the ends of the jobs, and saves many of them at once."""

    def __init__(self, baseline: BaselineOfRun, comparison: Comparison) -> None:
        self._baseline = baseline
        self._comparison = comparison
        self._time = time_to_record(comparison.new, comparison.old)
        self._unsaved: list[Start | Outcome] = []

    @property
    def size(self) -> int:
        return max(len(self._comparison.old.repositories), len(self._comparison.new.entries))

    @property
    def has_unsaved(self) -> bool:
        return bool(self._unsaved)

    def is_snoozed(self, job: Job) -> bool:
        """Also knows of a snooze that was made while the job was running."""
        try:
            known = self._baseline.read().repositories.get(job.github_id, NOT_KNOWN)
        except UsageError:  # The next save reports it.
            return False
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
        with self._baseline.updating(on_wait) as update:
            if not update.before.exists:
                raise UsageError(
                    f"{update.path} was deleted during the run, so the run has ended. "
                    "Restore a copy, or run again to start with every repository added."
                )
            update.write(self._with_unsaved(update.before))
        self._unsaved = []

    def _with_unsaved(self, baseline: Baseline) -> Baseline:
        new = self._comparison.new
        records = Records(dict(baseline.repositories), new, self._time)
        for event in self._unsaved:
            records.apply(event)
        baseline = replace(baseline, repositories=records.by_id)
        return note_if_caught_up(baseline, new, self._comparison.changes)


def _first_line(path: str) -> bytes | None:
    """Returns None if the file cannot be read. Reading it as a baseline then says why."""
    try:
        with open(path, "rb") as file:
            return file.readline(LINE_LIMIT)
    except OSError:
        return None
