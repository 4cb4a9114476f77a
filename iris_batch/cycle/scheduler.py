"""Takes each repository to one outcome, through the in-flight limit, retries and the pause."""

import heapq
import itertools
from collections import deque
from collections.abc import Sequence
from dataclasses import replace

from iris_batch.cycle.cross_check import CrossCheck, Verdict
from iris_batch.cycle.pause import Pause, Ruling
from iris_batch.model import Digested, Failed, Failure, Heads, Job, Loss, Notice, Repository, Task
from iris_batch.reasons import REFUSALS, timed_out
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
        self.pause = Pause(settings)
        self.open: dict[str, Task] = {}
        self._settings = settings
        self._ready: deque[Task] = deque()
        self._running: set[Job] = set()
        self._waiting: list[tuple[float, int, Task]] = []
        self._order = itertools.count()

    def add(self, repository: Repository) -> None:
        self._ready.append(self._track(Task(repository)))

    def start(self, now: float) -> list[Job]:
        """The jobs to begin now. Each must come back to `settle` or `recover`."""
        # Retries join the back, which spreads a repository's attempts over an outage.
        while self._waiting and self._waiting[0][0] <= now:
            self._ready.append(heapq.heappop(self._waiting)[2])
        room, jobs = self.limit - len(self._running), []
        if room > 0 and not any(job.is_probe for job in self._running):
            probe = self.pause.probe(self.open, self.cross_check.reader, now)
            jobs += [probe] if probe else []
        while self._ready and len(jobs) < room and not self.pause.holds_reads:
            jobs.append(self._job(self._ready.popleft(), now))
        self._running.update(jobs)
        return jobs

    def settle(self, job: Job, result: Heads | Failure, now: float) -> list[Outcome]:
        self._running.remove(job)
        is_throttled = isinstance(result, Failure) and result.reason == "throttled"
        outcomes = self._fall_back() if is_throttled else []
        if job.is_probe:
            return outcomes + self._obey(self.pause.probe_ended(job, result, now), now)
        if isinstance(result, Failure):
            self._track(replace(job.task, last_failure=result))
            return outcomes + self._obey(self.pause.read_failed(job, result, now), now)
        self.pause.read_worked(job, now)
        return self._follow(self.cross_check.review(Digested(job.task.repository, result)))

    def recover(self, job: Job, loss: Loss, now: float) -> list[Outcome]:
        task = replace(job.task, crashes=job.task.crashes + (loss == "crashed"))
        if loss == "overdue":
            return self.settle(job, timed_out(job.timeout), now)
        if task.crashes >= _MAX_CRASHES:
            return self.settle(job, _CRASHED, now)
        self._running.remove(job)
        if not job.is_probe:
            self._ready.append(self._track(task))
        return []

    def waiting_for(self) -> str | None:
        if self._running:
            return f"for the server to answer a read, which may take {self._settings.timeout:g} s"
        failures = [task.last_failure for task in self.open.values() if task.last_failure]
        if any(failure.reason in REFUSALS for failure in failures):
            return "to try refused reads again, in case the token is too new"
        return "to try failed reads again" if self.open else None

    def unfinished(self) -> list[Failed]:
        running = {job.task.repository.github_id for job in self._running if not job.is_probe}
        return [
            Failed(task.repository, _cut_short(task), task.attempts + (github_id in running))
            for github_id, task in self.open.items()
        ]

    def _job(self, task: Task, now: float) -> Job:
        # The last of several attempts is git's, in case only the shortcut fails.
        is_last = 1 < task.attempts + 1 == self._settings.attempts
        return Job(
            task,
            "git" if is_last else task.reader or self.cross_check.reader,
            now,
            self._settings.timeout,
        )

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

    def _obey(self, rulings: Sequence[Ruling | Notice], now: float) -> list[Outcome]:
        outcomes: list[Outcome] = []
        for ruling in rulings:
            if isinstance(ruling, Notice):
                outcomes.append(ruling)
            elif ruling.is_charged:
                outcomes += self._charge(ruling.job, ruling.failure, now)
            else:
                self._ready.appendleft(self.open[ruling.job.task.repository.github_id])
        return outcomes

    def _charge(self, job: Job, failure: Failure, now: float) -> list[Outcome]:
        task = replace(job.task, attempts=job.task.attempts + 1, last_failure=failure)
        outcomes = self._follow(self.cross_check.read_failed(task.repository))
        waits = self._settings.waits
        retry = read_retry(failure, task.attempts, started=job.started, now=now, waits=waits)
        if retry is None or task.attempts >= self._settings.attempts:
            del self.open[task.repository.github_id]
            return [*outcomes, Failed(task.repository, failure, task.attempts)]
        heapq.heappush(self._waiting, (retry, next(self._order), self._track(task)))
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
