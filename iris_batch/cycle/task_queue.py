"""Decides which task is read next."""

import heapq
import itertools
import math

from iris_batch.cycle.jobs import Task
from iris_batch.times import parse_time

# The groups of ready tasks, in the order in which they are read.
_CROSS_CHECKS, _FIRST_ATTEMPTS, _RETRIES = range(3)


class TaskQueue:
    def __init__(self) -> None:
        self._ready: list[tuple[int, float, int, Task]] = []  # A heap.
        self._delayed: list[tuple[float, int, Task]] = []  # A heap, by the time to start.
        self._arrival = itertools.count()

    def put(self, task: Task) -> None:
        # A task that was forgiven only once is still queued as a first attempt.
        if task.attempts or task.crashes or task.forgiven > 1:
            group, age = _RETRIES, 0.0  # At the back, which spreads the attempts over time.
        elif task.reader:
            group, age = _CROSS_CHECKS, 0.0  # Other digests may be waiting for it.
        else:
            # A cycle that is cut short has then read what most likely changed.
            pushed_at = parse_time(task.repository.pushed_at)
            group, age = _FIRST_ATTEMPTS, -pushed_at.timestamp() if pushed_at else math.inf
        heapq.heappush(self._ready, (group, age, next(self._arrival), task))

    def put_later(self, task: Task, time: float) -> None:
        heapq.heappush(self._delayed, (time, next(self._arrival), task))

    def has_ready(self, now: float) -> bool:
        while self._delayed and self._delayed[0][0] <= now:
            self.put(heapq.heappop(self._delayed)[-1])
        return bool(self._ready)

    def pop(self) -> Task:
        return heapq.heappop(self._ready)[-1]
