"""Takes each repository to one outcome, through the in-flight limit, retries and the fallback."""

import heapq
import itertools
from collections import deque
from collections.abc import Callable
from dataclasses import replace

from iris_batch.cycle import worker
from iris_batch.cycle.cross_check import Trust, Verdict
from iris_batch.cycle.pool import Finished, Job, Workers
from iris_batch.model import Digested, Failed, Failure, Notice, Repository, Task
from iris_batch.retry import Waits, read_retry
from iris_batch.settings.load import Settings

TICK_SECONDS = 0.05

_MAX_CRASHES = 5
_CRASHED = Failure("unknown", "the worker died on every try; check the memory", final=True)

ReadEvent = Finished | Digested | Failed | Notice


class Reads:
    """For the main thread alone, which calls `advance` every tick and `settle` on each `Finished`.

    Each added repository is posted once, as `Digested` or `Failed`, or is left in `unfinished`.
    """

    def __init__(
        self,
        settings: Settings,
        waits: Waits,
        post: Callable[[ReadEvent], None],
        *,
        warm_up: bool = False,
    ) -> None:
        self.limit = settings.parallelism
        self.trust = Trust(settings.reader)
        self.open: dict[str, Task] = {}
        self._settings = settings
        self._waits = waits
        self._post = post
        self._ready: deque[Task] = deque()
        self._waiting: list[tuple[float, int, Task]] = []
        self._order = itertools.count()
        self._paused_until = 0.0
        self._next_inspection = 0.0
        self._workers = Workers(settings, post, warm_up=warm_up)

    def close(self) -> None:
        self._workers.close()

    def add(self, repository: Repository) -> None:
        self._ready.append(self._track(Task(repository)))

    def advance(self, now: float, *, paused: bool = False) -> None:
        if now >= self._next_inspection:
            self._next_inspection = now + TICK_SECONDS
            self._recover(now)
        # Retries join the back, which spreads a repository's attempts over an outage.
        while self._waiting and self._waiting[0][0] <= now:
            self._ready.append(heapq.heappop(self._waiting)[2])
        if paused or now < self._paused_until:
            return
        while self._ready and len(self._workers.jobs) < self.limit:
            task = self._ready.popleft()
            # The last of several attempts is git's, in case only the shortcut fails.
            is_last = 1 < task.attempts + 1 == self._settings.attempts
            self._workers.submit(task, "git" if is_last else task.reader or self.trust.reader, now)

    def settle(self, finished: Finished, now: float) -> None:
        job, result = finished.job, finished.result
        if not self._workers.release(job):
            return
        if isinstance(result, Failure):
            self._fail(job, result, now)
        else:
            self._follow(self.trust.review(Digested(job.task.repository, result)))

    def unfinished(self) -> list[Failed]:
        running = {job.task.repository.github_id for job in self._workers.jobs.values()}
        return [
            Failed(task.repository, _cut_short(task), task.attempts + (github_id in running))
            for github_id, task in self.open.items()
        ]

    def _track(self, task: Task) -> Task:
        self.open[task.repository.github_id] = task
        return task

    def _follow(self, verdicts: list[Verdict]) -> None:
        for verdict in verdicts:
            if isinstance(verdict, Task):
                self._ready.appendleft(self._track(verdict))  # Held digests may wait for it.
                continue
            if isinstance(verdict, Digested):
                del self.open[verdict.repository.github_id]
            self._post(verdict)

    def _fail(self, job: Job, failure: Failure, now: float) -> None:
        task = replace(job.task, attempts=job.task.attempts + 1, last_failure=failure)
        self._follow(self.trust.read_failed(task.repository))
        retry = read_retry(
            failure, attempts=task.attempts, started=job.started, now=now, waits=self._waits
        )
        if failure.reason == "throttled":
            self._fall_back()
        if retry is None or task.attempts >= self._settings.attempts:
            del self.open[task.repository.github_id]
            self._post(Failed(task.repository, failure, task.attempts))
            return
        heapq.heappush(self._waiting, (retry, next(self._order), self._track(task)))
        if failure.reason == "throttled":  # The server asked every read to wait, not only this one.
            self._paused_until = max(self._paused_until, now + self._waits.throttled)

    def _fall_back(self) -> None:
        lower = self._settings.fallback_parallelism
        if lower < self.limit:
            self._post(
                Notice(f"throttled: falling back from {self.limit} to {lower} reads at once")
            )
            self.limit = lower

    def _recover(self, now: float) -> None:
        losses = self._workers.replace_if_broken(now)
        if losses:
            self._post(Notice("a worker died or hung; the reads in flight start again"))
        for job, loss in losses:
            task = replace(job.task, crashes=job.task.crashes + (loss == "crashed"))
            if loss == "overdue":
                self._fail(job, worker.timed_out(self._settings), now)
            elif task.crashes >= _MAX_CRASHES:
                self._fail(job, _CRASHED, now)
            else:
                self._ready.append(self._track(task))


def _cut_short(task: Task) -> Failure:
    last = task.last_failure
    if last is None:
        return Failure("unfinished", "the cycle ended before this read did")
    if last.reason == "auth":  # Most likely why the cycle ended.
        return last
    return Failure("unfinished", f"the cycle ended before a retry of: {last.detail}")
