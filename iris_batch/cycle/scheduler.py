"""Takes each repository to one outcome, through the in-flight limit, retries and the fallback."""

import heapq
import itertools
from collections import deque
from dataclasses import replace

from iris_batch.cycle.cross_check import CrossCheck, Verdict
from iris_batch.model import Digested, Failed, Failure, Heads, Job, Loss, Notice, Repository, Task
from iris_batch.reasons import timed_out
from iris_batch.retry import read_retry
from iris_batch.settings.load import Settings

_MAX_CRASHES = 5
_CRASHED = Failure("unknown", "the worker died on every try; check the memory", final=True)

Outcome = Digested | Failed | Notice


class Scheduler:
    """Each repository comes back once: as `Digested` or `Failed`, or in `unfinished`."""

    def __init__(self, settings: Settings) -> None:
        self.limit = settings.parallelism
        self.cross_check = CrossCheck(settings.reader)
        self.open: dict[str, Task] = {}
        self._settings = settings
        self._ready: deque[Task] = deque()
        self._running: set[Job] = set()
        self._waiting: list[tuple[float, int, Task]] = []
        self._order = itertools.count()
        self._paused_until = 0.0

    def add(self, repository: Repository) -> None:
        self._ready.append(self._track(Task(repository)))

    def start(self, now: float) -> list[Job]:
        """The jobs to begin now. Each must come back to `settle` or `recover`."""
        # Retries join the back, which spreads a repository's attempts over an outage.
        while self._waiting and self._waiting[0][0] <= now:
            self._ready.append(heapq.heappop(self._waiting)[2])
        room = self.limit - len(self._running) if now >= self._paused_until else 0
        jobs = [self._job(self._ready.popleft(), now) for _ in range(min(room, len(self._ready)))]
        self._running.update(jobs)
        return jobs

    def settle(self, job: Job, result: Heads | Failure, now: float) -> list[Outcome]:
        self._running.remove(job)
        if isinstance(result, Failure):
            return self._fail(job, result, now)
        return self._follow(self.cross_check.review(Digested(job.task.repository, result)))

    def recover(self, job: Job, loss: Loss, now: float) -> list[Outcome]:
        task = replace(job.task, crashes=job.task.crashes + (loss == "crashed"))
        if loss == "overdue":
            return self.settle(job, timed_out(self._settings.timeout), now)
        if task.crashes >= _MAX_CRASHES:
            return self.settle(job, _CRASHED, now)
        self._running.remove(job)
        self._ready.append(self._track(task))
        return []

    def unfinished(self) -> list[Failed]:
        running = {job.task.repository.github_id for job in self._running}
        return [
            Failed(task.repository, _cut_short(task), task.attempts + (github_id in running))
            for github_id, task in self.open.items()
        ]

    def _job(self, task: Task, now: float) -> Job:
        # The last of several attempts is git's, in case only the shortcut fails.
        is_last = 1 < task.attempts + 1 == self._settings.attempts
        return Job(task, "git" if is_last else task.reader or self.cross_check.reader, now)

    def _track(self, task: Task) -> Task:
        self.open[task.repository.github_id] = task
        return task

    def _follow(self, verdicts: list[Verdict]) -> list[Outcome]:
        for verdict in verdicts:
            if isinstance(verdict, Task):
                self._ready.appendleft(self._track(verdict))  # Held digests may wait for it.
            elif isinstance(verdict, Digested):
                del self.open[verdict.repository.github_id]
        return [verdict for verdict in verdicts if not isinstance(verdict, Task)]

    def _fail(self, job: Job, failure: Failure, now: float) -> list[Outcome]:
        task = replace(job.task, attempts=job.task.attempts + 1, last_failure=failure)
        outcomes = self._follow(self.cross_check.read_failed(task.repository))
        waits = self._settings.waits
        retry = read_retry(failure, task.attempts, started=job.started, now=now, waits=waits)
        if failure.reason == "throttled":
            outcomes += self._fall_back()
        if retry is None or task.attempts >= self._settings.attempts:
            del self.open[task.repository.github_id]
            return [*outcomes, Failed(task.repository, failure, task.attempts)]
        heapq.heappush(self._waiting, (retry, next(self._order), self._track(task)))
        if failure.reason == "throttled":  # The server asked every read to wait, not only this one.
            self._paused_until = max(self._paused_until, now + waits.throttled)
        return outcomes

    def _fall_back(self) -> list[Outcome]:
        before, self.limit = self.limit, min(self.limit, self._settings.fallback_parallelism)
        notice = Notice(f"throttled: falling back from {before} to {self.limit} reads at once")
        return [notice] if self.limit < before else []


def _cut_short(task: Task) -> Failure:
    last = task.last_failure
    if last is None:
        return Failure("unfinished", "the cycle ended before this read did")
    if last.reason == "auth":  # Most likely why the cycle ended.
        return last
    return Failure("unfinished", f"the cycle ended before a retry of: {last.detail}")
