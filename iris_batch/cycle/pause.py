"""One pause that all reads share. It tells a repository's fault from the server's.

A read that fails as it would in a storm is a suspect: it is not charged yet, and no new read
starts. A probe then asks for a repository that should work. An answer charges the suspects. Two
failed probes free them and declare the pause, which lasts until a probe is answered.
"""

from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, replace

from iris_batch.model import Failure, Heads, Job, Notice, Reader, Repository, Task
from iris_batch.reasons import may_be_a_storm
from iris_batch.retry import probe_timeout
from iris_batch.settings.load import Settings

_PROBES_TO_DECLARE = 2
_GOLDEN_STEP = 0.618034  # Its multiples spread evenly, however few there are.


@dataclass(frozen=True)
class Ruling:
    job: Job
    failure: Failure
    ended: float
    is_charged: bool = True


class Pause:
    def __init__(self, settings: Settings) -> None:
        self.holds_reads = False
        self.is_declared = False
        self.gave_up: str | None = None
        self._settings = settings
        self._suspects: list[Ruling] = []
        self._worked: deque[tuple[Repository, float]] = deque(maxlen=16)  # With its seconds.
        self._probes = 0
        self._failed_probes = 0
        self._next_probe = 0.0
        self._is_told_when = False
        self._since = 0.0
        self._past_seconds = 0.0
        self._excused_until = 0.0

    def seconds(self, now: float) -> float:
        return self._past_seconds + (now - self._since if self.is_declared else 0)

    def excuse(self, now: float) -> None:
        """No read that began before now is charged for failing as in a storm."""
        self._excused_until = now

    def read_worked(self, job: Job, now: float) -> None:
        self._worked.append((job.task.repository, now - job.started))

    def read_failed(self, job: Job, failure: Failure, now: float) -> list[Ruling]:
        ruling = Ruling(job, failure, now)
        if not may_be_a_storm(failure):
            return [ruling]
        if self.is_declared or job.started < self._excused_until:
            return [replace(ruling, is_charged=False)]
        if self._settings.patience is None:
            return [ruling]
        self._suspects.append(ruling)
        self.holds_reads = True
        return []

    def probe(self, open_tasks: Mapping[str, Task], reader: Reader, now: float) -> Job | None:
        """The probe that is due, if any. The caller has one out at a time."""
        if not (self._suspects or self.is_declared) or now < self._next_probe or not open_tasks:
            return None
        self._probes += 1
        repository, usual = self._witness(open_tasks)
        # Every other one is git's, in case only the shortcut fails; but git sees no Retry-After.
        if self._failed_probes % 2 and not self._is_told_when:
            reader = "git"
        timeout = probe_timeout(usual, self._settings.timeout, self._settings.waits)
        return Job(Task(repository), reader, now, timeout, is_probe=True)

    def probe_ended(self, probe: Job, result: Heads | Failure, now: float) -> list[Ruling | Notice]:
        if isinstance(result, Heads):
            self.read_worked(probe, now)
        elif may_be_a_storm(result):
            return [] if probe.started < self._excused_until else self._wait(probe, result, now)
        self.holds_reads, self._failed_probes, self._is_told_when = False, 0, False
        if self.is_declared:
            self._past_seconds, self.is_declared = self.seconds(now), False
            self.excuse(now)
            return [
                Notice(f"the server answers again; reads resume after {now - self._since:.0f} s")
            ]
        # The probe says nothing of what failed after it set out.
        charged = [suspect for suspect in self._suspects if suspect.ended <= probe.started]
        self._suspects = self._suspects[len(charged) :]
        return [*charged]

    def _witness(self, open_tasks: Mapping[str, Task]) -> tuple[Repository, float]:
        # Now and then an untried one, in case those that worked have broken since.
        if self._worked and self._failed_probes % 3 != 2:
            longest = self._settings.waits.longest_pause
            quick = [read for read in self._worked if 2 * read[1] < longest] or [*self._worked]
            return quick[self._probes % len(quick)]
        accused = {suspect.job.task.repository for suspect in self._suspects}
        every = [task.repository for task in open_tasks.values()]
        untried = [repository for repository in every if repository not in accused] or every
        return untried[int(self._probes * _GOLDEN_STEP % 1 * len(untried))], 0

    def _wait(self, probe: Job, failure: Failure, now: float) -> list[Ruling | Notice]:
        self._failed_probes += 1
        self._is_told_when = bool(failure.retry_after)
        self.holds_reads = True
        if self._failed_probes < _PROBES_TO_DECLARE and not self._is_told_when:
            return []
        outcomes: list[Ruling | Notice] = [replace(s, is_charged=False) for s in self._suspects]
        cause = f"{failure.reason}: {failure.detail}"
        if not self.is_declared:
            self._since, self._suspects, self.is_declared = self._suspects[0].ended, [], True
            asked = f" for {failure.retry_after:.0f} s, as asked," if self._is_told_when else ""
            outcomes.append(Notice(f"all reads pause{asked} until the server answers ({cause})"))
        settings, waits = self._settings, self._settings.waits
        doublings = min(max(self._failed_probes - _PROBES_TO_DECLARE, 0), 20)
        own = probe.started + min(waits.pause * 2**doublings, waits.longest_pause)
        earliest, last = now + (failure.retry_after or 0), self._since + (settings.patience or 0)
        self._next_probe = max(earliest, min(own, last))
        if self._next_probe >= settings.deadline:
            self.gave_up = f"the pause would pass the deadline ({cause}); run again later"
        elif earliest >= last:
            self.gave_up = (
                f"the pause outlasts the patience of {settings.patience:g} s ({cause}); "
                "run again later, or raise --patience"
            )
        return outcomes
