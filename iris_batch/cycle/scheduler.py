"""Takes each repository to one outcome, through the limit on reads, the retries and the pause."""

from dataclasses import replace

from iris_batch.cycle.cross_check import CrossCheck
from iris_batch.cycle.jobs import Loss, ReadJob, Task
from iris_batch.cycle.pause import FailedRead, Pause, State, is_too_long_to_wait
from iris_batch.cycle.task_queue import TaskQueue
from iris_batch.model import Digested, Failed, Failure, Heads, Notice, Repository, Say, timed_out
from iris_batch.settings.load import Settings
from iris_batch.waits import MOST_UNCOUNTED_FAILURES, Waits, retry_time

_MAX_CRASHES = 5
_CRASHED = Failure("unknown", "the worker died on every try; check the memory", is_final=True)

ReadOutcome = Digested | Failed


class Scheduler:
    """Each repository comes back once: as `Digested`, as `Failed`, or from `unfinished`.

    Until then it is open, and is in exactly one of four places:

    - `_queue`, while it waits for its turn or for the time of a retry
    - `_running`, while a worker reads it
    - the pause's undecided failures, until it is known whether its failure was an outage
    - the cross-check's held digests, until git has agreed with the http reader

    A probe is an extra read, and moves its repository nowhere. The scheduler does no IO and is told
    the time, so the tests can run it on a simulated clock.
    """

    def __init__(
        self,
        settings: Settings,
        waits: Waits,
        say: Say,
        *,
        login_time: float | None,
        can_pause: bool,
    ) -> None:
        self.limit = settings.parallelism
        self.cross_check = CrossCheck(settings.reader, say)
        self.pause = Pause(settings, waits, say)
        self._settings = settings
        self._waits = waits
        self._say = say
        self._login_time = login_time
        self._can_pause = can_pause
        self._open: dict[str, Task] = {}  # By GitHub id: every repository without an outcome.
        self._queue = TaskQueue()
        self._running: set[ReadJob] = set()
        self._has_any_read_worked = False

    def add(self, repository: Repository) -> None:
        self._queue.put(self._track(Task(repository)))

    def has_work(self) -> bool:
        return bool(self._open)

    def start_jobs(self, now: float) -> list[ReadJob]:
        """Returns the jobs to start now. Each must come back to `job_ended` or `job_lost`."""
        room = self.limit - len(self._running)
        jobs: list[ReadJob] = []
        if self.pause.state is State.READING:
            while len(jobs) < room and self._queue.has_ready(now):
                jobs.append(self._job(self._queue.pop(), now))
        if len(jobs) < room and not any(job.is_probe for job in self._running):
            probe = self.pause.due_probe(
                self._open.values(), self.cross_check.reader, now, is_any_read_starting=bool(jobs)
            )
            if probe:
                jobs.append(probe)
        self._running.update(jobs)
        return jobs

    def job_ended(self, job: ReadJob, result: Heads | Failure, now: float) -> list[ReadOutcome]:
        self._running.remove(job)
        if isinstance(result, Failure) and result.reason == "throttled":
            self._lower_limit()
        if job.is_probe:
            return self._retry_or_fail(self.pause.probe_ended(job, result, now))
        if isinstance(result, Failure):
            return self._read_failed(job, result, now)
        self._has_any_read_worked = True
        outcomes = self._apply(self.cross_check.review(Digested(job.repository, result)))
        return outcomes + self._retry_or_fail(self.pause.read_worked(job, now))

    def job_lost(self, job: ReadJob, loss: Loss, now: float) -> list[ReadOutcome]:
        if loss is Loss.WORKER_HUNG:
            return self.job_ended(job, timed_out(job.timeout), now)
        task = job.task
        if loss is Loss.WORKER_DIED:
            task = replace(task, crashes=task.crashes + 1)
        if task.crashes >= _MAX_CRASHES:
            return self.job_ended(job, _CRASHED, now)
        self._running.remove(job)
        if not job.is_probe:
            self._queue.put(self._track(task))
        return []

    def waiting_for(self) -> str | None:
        """Completes the sentence "waiting ...", or returns None if no repository is open."""
        if self._running:
            return f"for the server to answer a read, which may take {self._settings.timeout:g} s"
        failures = [task.last_failure for task in self._open.values() if task.last_failure]
        if any(failure.is_refusal for failure in failures) and not self._has_any_read_worked:
            return "to try refused reads again, as a new token can take seconds to become valid"
        return "to try failed reads again" if self._open else None

    def unfinished(self) -> list[Failed]:
        """Returns a failure for each repository that has no outcome yet."""
        running = {job.repository.github_id for job in self._running if not job.is_probe}
        failures = []
        for github_id, task in self._open.items():
            attempts = task.attempts + 1 if github_id in running else task.attempts
            failures.append(Failed(task.repository, _unfinished(task), attempts))
        return failures

    def _job(self, task: Task, now: float) -> ReadJob:
        attempts = self._settings.attempts
        reader = task.reader or self.cross_check.reader
        if attempts > 1 and task.attempts == attempts - 1:
            reader = "git"  # The last attempt is git's, in case only the http reader fails.
        return ReadJob(task, reader, now, self._settings.timeout)

    def _track(self, task: Task) -> Task:
        self._open[task.repository.github_id] = task
        return task

    def _apply(self, results: list[Digested | Task]) -> list[ReadOutcome]:
        """Takes what the cross-check returns: digests that are settled, and tasks to read again."""
        outcomes: list[ReadOutcome] = []
        for result in results:
            if isinstance(result, Task):
                self._queue.put(self._track(result))
            else:
                del self._open[result.repository.github_id]
                outcomes.append(result)
        return outcomes

    def _read_failed(self, job: ReadJob, failure: Failure, now: float) -> list[ReadOutcome]:
        wait = failure.retry_after or 0
        if is_too_long_to_wait(wait, now, self._settings):
            wait = 0  # Too long to wait. If this failure counts, `_retry_time` gives no retry.
        self._track(replace(job.task, last_failure=failure, not_before=now + wait))
        read = FailedRead(job, failure, now)
        return self._retry_or_fail(self.pause.read_failed(read) if self._can_pause else [read])

    def _retry_or_fail(self, reads: list[FailedRead]) -> list[ReadOutcome]:
        outcomes: list[ReadOutcome] = []
        for read in reads:
            task = self._open[read.job.repository.github_id]
            if read.is_forgiven and task.forgiven < MOST_UNCOUNTED_FAILURES:
                task = self._track(replace(task, forgiven=task.forgiven + 1))
                self._queue.put_later(task, task.not_before)
                continue
            task = self._track(replace(task, attempts=task.attempts + 1))
            outcomes += self._apply(self.cross_check.read_failed(task.repository))
            time = self._retry_time(read, task.attempts)
            if time is None:
                del self._open[task.repository.github_id]
                outcomes.append(Failed(task.repository, read.failure, task.attempts))
            else:
                self._queue.put_later(task, max(time, task.not_before))
        return outcomes

    def _retry_time(self, read: FailedRead, attempts: int) -> float | None:
        """Returns when to try again, or None if the repository has failed for good."""
        wait = read.failure.retry_after
        if attempts >= self._settings.attempts:
            return None
        if wait and is_too_long_to_wait(wait, read.ended, self._settings):
            return None
        return retry_time(
            read.failure,
            read.job.task.last_failure,
            attempts=attempts,
            started=read.job.started,
            ended=read.ended,
            login_time=self._login_time,
            waits=self._waits,
        )

    def _lower_limit(self) -> None:
        lower = self._settings.fallback_parallelism
        if lower < self.limit:
            self._say(Notice(f"throttled: falling back from {self.limit} to {lower} reads at once"))
            self.limit = lower


def _unfinished(task: Task) -> Failure:
    last = task.last_failure
    if last is None:
        return Failure("unfinished", "the cycle ended before this read did")
    if last.reason == "auth":  # This is most likely why the cycle ended.
        return last
    return Failure("unfinished", f"the cycle ended before a retry of: {last.detail}")
