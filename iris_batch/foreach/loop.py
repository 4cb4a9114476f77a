"""Runs the jobs. The main thread holds all state, and the other threads only post outcomes."""

import queue
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from iris_batch.baseline.record import KILLED
from iris_batch.clock import Clock
from iris_batch.errors import DiskIsFull, JobFailed, OutputError, ServerIsDown, UsageError
from iris_batch.foreach.handler import Handler
from iris_batch.foreach.job_queue import JobQueue
from iris_batch.foreach.jobs import Ending, Job, Outcome
from iris_batch.foreach.recorder import Recorder
from iris_batch.foreach.save_schedule import SaveSchedule
from iris_batch.foreach.storage.results import Results
from iris_batch.process.folders import remove_folder
from iris_batch.process.limits import TICK_SECONDS


class Run:
    def __init__(
        self,
        jobs: JobQueue,
        handler: Handler,
        recorder: Recorder,
        clock: Clock,
        has_signal_come: Callable[[], bool],
        results: Results | None = None,
    ) -> None:
        self._jobs = jobs
        self._handler = handler
        self._recorder = recorder
        self._results = results
        self._clock = clock
        self._stop = handler.stop
        self._has_signal_come = has_signal_come
        self._schedule = SaveSchedule(recorder.size, clock.now())
        # Not a SimpleQueue: its `get` waits forever if a signal handler runs past the timeout.
        self._outcomes: queue.Queue[Outcome] = queue.Queue()
        self._threads = ThreadPoolExecutor(jobs.size)
        self.error: Exception | None = None  # Why the run has ended early.
        self._full_disk: DiskIsFull | None = None  # Why the last save failed, if it lacked room.

    def steps(self) -> Iterator[list[Outcome]]:
        """Yields the jobs that have ended, at least once a tick. All is saved at the end."""
        while self._start_jobs():
            yield self._take_outcomes()
        self._threads.shutdown()
        if self._recorder.has_unsaved:
            self._save(self._recorder.save)
        self.error = self.error or self._full_disk

    def _start_jobs(self) -> bool:
        """Starts what may start. Returns False when the run is over."""
        must_save = False
        if self._has_signal_come() and not self._stop.is_set():
            self._stop.set()
            must_save = True  # A SIGKILL may follow before the jobs have ended.
        is_ending = self._stop.is_set() or self.error
        starting = [] if is_ending else self._jobs.start_jobs(self._clock.now())
        if not self._jobs.running:
            return False
        self._recorder.jobs_started(starting)
        # Such a job may be what crashes the machine, and the work before it must not be lost again.
        if any(job.known.job.last_failure == KILLED for job in starting):
            must_save = True
        # A job may delete other repositories' results, so those must first be saved as pending.
        if any(job.at_risk for job in starting):
            self._save(self._recorder.save)
        elif self._recorder.has_unsaved and (must_save or self._is_save_due(starting)):
            self._save(self._recorder.save_unless_busy)
        if self._full_disk:
            return self._wait_for_room(starting)
        for job in starting:
            self._start(job)
        return True

    def _is_save_due(self, starting: Sequence[Job]) -> bool:
        if self._full_disk:  # Jobs start again only when those that were running have ended.
            return bool(starting)
        return self._schedule.is_due(self._clock.now())

    def _wait_for_room(self, not_begun: Sequence[Job]) -> bool:
        """Returns False if no job is running whose end could make room."""
        self._jobs.wait_for_room(not_begun)
        self._recorder.take_back_starts(len(not_begun))
        if not self._jobs.running:
            self.error = self.error or self._full_disk
        return bool(self._jobs.running)

    def _start(self, job: Job) -> None:
        try:
            future = self._threads.submit(self._handler.handle, job)
        except RuntimeError as error:  # The machine refuses another thread.
            self._stop_for(error)
            self._outcomes.put(Outcome(job, Ending.INTERRUPTED))
        else:
            future.add_done_callback(lambda done: self._outcomes.put(done.result()))

    def _take_outcomes(self) -> list[Outcome]:
        try:
            outcomes = [self._outcomes.get(timeout=TICK_SECONDS)]
        except queue.Empty:
            return []
        outcomes += [self._outcomes.get() for _ in range(self._outcomes.qsize())]
        return [taken for outcome in outcomes if (taken := self._take(outcome))]

    def _take(self, outcome: Outcome) -> Outcome | None:
        """Records the outcome. Returns None if the job gets another try."""
        if isinstance(outcome.error, ServerIsDown):
            self.error = self.error or outcome.error
        elif outcome.error:
            self._stop_for(outcome.error)
        was_cut_short = outcome.ending in (Ending.FAILED, Ending.INTERRUPTED)
        if self._has_signal_come() and (was_cut_short or outcome.has_run_command):
            outcome = self._after_signal(outcome)
        if self._results:  # Only now is it certain whether the job counts as done.
            outcome = _store_result(outcome, self._results)
        # Another job may have filled the disk or the memory, and git's words do not always say so.
        may_be_local = outcome.failure and outcome.failure.may_be_local and not self._stop.is_set()
        if may_be_local and self._jobs.try_again_alone(outcome.job, self._clock.now()):
            self._recorder.job_ended(Outcome(outcome.job, Ending.POSTPONED))
            return None
        self._jobs.job_ended(outcome)
        self._recorder.job_ended(outcome)
        return outcome

    def _after_signal(self, outcome: Outcome) -> Outcome:
        # A command that ended just now may have got the same signal, as from a service manager.
        # So a failure is not its fault, and a status of 0 does not show that its work is done.
        if not self._jobs.has_run_since_start(outcome.job):
            return replace(outcome, ending=Ending.INTERRUPTED, failure=None)
        failure = outcome.failure or JobFailed("interrupted", "It ran from the start of the run.")
        return replace(outcome, ending=Ending.FAILED, failure=failure)

    def _save(self, save: Callable[[], None]) -> None:
        began = self._clock.now()
        try:
            self._handler.output.flush_to_disk()
            if self._results:
                self._results.flush_to_disk()
        except (OutputError, UsageError) as error:
            self._recorder.drop_unsaved_successes()
            self._stop_for(error)
        try:
            save()
            self._full_disk = None
        except DiskIsFull as error:
            self._full_disk = error
        except Exception as error:  # More work would only be repeated.
            self._stop_for(error)
        self._schedule.saved(began, self._clock.now())

    def _stop_for(self, error: Exception) -> None:
        self.error = self.error or error
        self._stop.set()


def _store_result(outcome: Outcome, results: Results) -> Outcome:
    """Returns the outcome, as a failure if its result cannot be stored."""
    job, folder = outcome.job, outcome.result_folder
    try:
        if outcome.ending is not Ending.DONE or job.kind in ("renamed", "restore"):
            return outcome
        if folder and outcome.has_result:
            results.replace(job.name, job.github_id, folder)
        else:
            results.set_aside(job.github_id)
    except JobFailed as failure:
        return replace(outcome, ending=Ending.FAILED, failure=failure)
    finally:
        if folder:
            remove_folder(folder)
    return outcome
