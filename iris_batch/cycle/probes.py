"""Chooses the probes: extra reads that find out whether the server is up."""

import random
from collections import deque
from collections.abc import Collection, Container
from typing import NamedTuple

from iris_batch.cycle.jobs import ReadJob, Task
from iris_batch.model import Failure, Reader, Repository
from iris_batch.waits import Waits, outage_timeout

_REMEMBERED = 16
_UNREAD_EVERY = 3  # In a row of failed probes, every third asks for a repository not yet read.


class _Target(NamedTuple):
    repository: Repository
    seconds: float  # How long its read took.


class Probes:
    def __init__(self, longest_timeout: float, waits: Waits) -> None:
        self.failures: list[Failure] = []  # Of the probes since the last one that passed.
        self._longest_timeout = longest_timeout
        self._waits = waits
        self._worked: deque[_Target] = deque(maxlen=_REMEMBERED)  # The next to probe is last.
        self._uses_git = False

    def next_job(
        self, tasks: Collection[Task], suspects: Container[Repository], reader: Reader, now: float
    ) -> ReadJob | None:
        """Returns a probe, or None if Retry-After forbids every repository that it could read."""
        should_probe_unread = (len(self.failures) + 1) % _UNREAD_EVERY == 0
        if should_probe_unread or not self._worked:  # Those that worked may have broken since.
            target = _random_unread(tasks, suspects, now) or self._next_that_worked()
        else:
            target = self._next_that_worked()
        if target is None:
            return None
        timeouts = [failure for failure in self.failures if failure.reason == "timeout"]
        timeout = outage_timeout(target.seconds, len(timeouts), self._longest_timeout, self._waits)
        probe_reader = "git" if self._uses_git else reader
        return ReadJob(Task(target.repository), probe_reader, now, timeout, is_probe=True)

    def remember(self, job: ReadJob, now: float) -> None:
        """Makes the repository of a read that worked the next one to probe."""
        self.forget(job.repository)
        self._worked.append(_Target(job.repository, now - job.started))

    def forget(self, repository: Repository) -> _Target | None:
        """Stops probing the repository. Returns None if it was not among those that worked."""
        for target in self._worked:
            if target.repository is repository:
                self._worked.remove(target)
                return target
        return None

    def passed(self) -> None:
        self.failures = []

    def failed(self, probe: ReadJob, failure: Failure) -> None:
        self.failures.append(failure)
        if target := self.forget(probe.repository):
            self._worked.appendleft(target)  # The others get their turn first.
        # The readers take turns, in case only one of them fails. But git cannot see Retry-After.
        self._uses_git = not self._uses_git and not failure.retry_after

    def _next_that_worked(self) -> _Target | None:
        """Returns the next repository that has worked. A quick one is preferred, to save time."""
        quick = [each for each in self._worked if each.seconds < self._waits.probe_timeout / 2]
        candidates = quick or self._worked
        return candidates[-1] if candidates else None


def _random_unread(
    tasks: Collection[Task], suspects: Container[Repository], now: float
) -> _Target | None:
    allowed = [task.repository for task in tasks if task.not_before <= now]
    candidates = [repository for repository in allowed if repository not in suspects] or allowed
    return _Target(random.choice(candidates), 0) if candidates else None
