"""Tells a repository's own failure from an outage, and pauses all reads during an outage.

A failure that an outage could explain is undecided at first. It counts as an attempt once a later
read or probe works while the server looks healthy. If a probe fails first, it is forgiven, which
means that it does not count.

A probe is an extra read that tests the server. It fails if an outage could explain its result, as
with a 503 or a timeout. It passes if it gets the refs, or an error of another kind, such as a 404.

    READING --(most of the recent reads failed, or a probe failed)--> PROBING
    PROBING --(two probes failed, or one got Retry-After)--> PAUSED
    PROBING or PAUSED --(a probe passed)--> READING
    PAUSED --(the wait would outlast the patience or the deadline)--> GAVE_UP
"""

import random
from collections.abc import Collection
from dataclasses import dataclass, replace
from enum import Enum, auto

from iris_batch.cycle.health import ServerHealth
from iris_batch.cycle.jobs import ReadJob, Task
from iris_batch.cycle.probes import Probes
from iris_batch.model import Failure, Heads, Notice, Reader, Say
from iris_batch.settings.load import Settings
from iris_batch.waits import FAILED_PROBES_TO_PAUSE, Waits, probe_interval


class State(Enum):
    READING = auto()
    PROBING = auto()  # New reads are held until a probe passes.
    PAUSED = auto()  # There is an outage. The probes go on, ever further apart.
    GAVE_UP = auto()


@dataclass(frozen=True)
class FailedRead:
    job: ReadJob
    failure: Failure
    ended: float
    is_forgiven: bool = False  # Then it is no attempt, up to a limit that the scheduler sets.


def is_too_long_to_wait(seconds: float, now: float, settings: Settings) -> bool:
    return seconds > settings.patience or now + seconds >= settings.deadline


class Pause:
    """Holds each undecided failure until it is known to count as an attempt, or to be forgiven.

    Each method that takes a result returns the failed reads for which that is now known.
    """

    def __init__(self, settings: Settings, waits: Waits, say: Say) -> None:
        self.state = State.READING
        self.why_given_up = ""
        self._settings = settings
        self._waits = waits
        self._say = say
        self._probes = Probes(settings.timeout, waits)
        self._undecided: list[FailedRead] = []
        self._health = ServerHealth()
        self._next_probe_time = 0.0
        self._held_since = 0.0
        self._earlier_pauses_seconds = 0.0
        self._forgiven_before = 0.0

    def seconds(self, now: float) -> float:
        """Returns how long the reads have been paused in all."""
        if self.state in (State.PAUSED, State.GAVE_UP):
            return self._earlier_pauses_seconds + now - self._held_since
        return self._earlier_pauses_seconds

    def forgive_reads_started_before(self, now: float) -> None:
        """Arranges that the reads now in flight are forgiven if they fail."""
        self._forgiven_before = now

    def read_worked(self, job: ReadJob, now: float) -> list[FailedRead]:
        self._probes.remember(job, now)
        self._health.record(job, has_failed=False)
        return self._take_failures_that_count(job) if self.state is State.READING else []

    def read_failed(self, read: FailedRead) -> list[FailedRead]:
        if not read.failure.may_be_an_outage:
            return [read]
        if self.state is State.PAUSED or read.job.started < self._forgiven_before:
            return [replace(read, is_forgiven=True)]
        self._undecided.append(read)
        self._health.record(read.job, has_failed=True)
        if self.state is State.READING and self._health.do_most_reads_fail():
            self._hold_reads(read.ended)
        return []

    def due_probe(
        self, tasks: Collection[Task], reader: Reader, now: float, *, is_any_read_starting: bool
    ) -> ReadJob | None:
        """Returns a probe to start now, if one is due. Only one may be in flight at a time."""
        if self.state is State.READING and (is_any_read_starting or not self._undecided):
            return None  # An ordinary read will show whether the server works.
        if not tasks or now < self._next_probe_time:
            return None
        suspects = {read.job.repository for read in self._undecided}
        return self._probes.next_job(tasks, suspects, reader, now)

    def probe_ended(self, probe: ReadJob, result: Heads | Failure, now: float) -> list[FailedRead]:
        if isinstance(result, Heads):
            self._probes.remember(probe, now)
            return self._probe_passed(probe, now)
        if result.may_be_an_outage:
            is_outdated = probe.started < self._forgiven_before
            return [] if is_outdated else self._probe_failed(probe, result, now)
        # A repository that worked and is refused now was probably deleted. That proves nothing,
        # so another is probed. For any other repository, a refusal shows that the server is up.
        if self._probes.forget(probe.repository):
            return []
        return self._probe_passed(probe, now)

    def _probe_passed(self, probe: ReadJob, now: float) -> list[FailedRead]:
        self._probes.passed()
        self._health.record(probe, has_failed=False)
        if self.state is not State.READING:
            self._resume_reads(now)
        return self._take_failures_that_count(probe)

    def _probe_failed(self, probe: ReadJob, failure: Failure, now: float) -> list[FailedRead]:
        asked_wait = self._asked_wait(failure, now)
        self._probes.failed(probe, failure)
        self._health.record(probe, has_failed=True)
        if self.state is State.READING:
            self._hold_reads(now)
        is_outage = len(self._probes.failures) >= FAILED_PROBES_TO_PAUSE or asked_wait > 0
        if self.state is State.PROBING and is_outage:
            self._pause_reads(failure, asked_wait)
        if self.state is State.PAUSED:
            self._schedule_probe(probe, failure, earliest=now + asked_wait)
        forgiven = [replace(read, is_forgiven=True) for read in self._undecided]
        self._undecided = []
        return forgiven

    def _asked_wait(self, failure: Failure, now: float) -> float:
        """Returns the wait that a probe's Retry-After imposes on all reads."""
        wait = failure.retry_after or 0
        earlier = self._probes.failures
        is_confirmed = bool(earlier and earlier[-1].retry_after)
        # A wait that would end the cycle may be meant for that one repository. So it is ignored
        # unless the previous probe was told to wait too.
        if is_too_long_to_wait(wait, now, self._settings) and not is_confirmed:
            return 0
        return wait

    def _schedule_probe(self, last_probe: ReadJob, failure: Failure, earliest: float) -> None:
        settings, waits = self._settings, self._waits
        doublings = max(len(self._probes.failures) - FAILED_PROBES_TO_PAUSE, 0)
        interval = probe_interval(doublings, waits)
        # The jitter keeps the probes from falling into step with a server that is up and down.
        planned = last_probe.started + interval * random.uniform(0.7, 1)
        end_of_patience = self._held_since + settings.patience
        self._next_probe_time = max(earliest, min(planned, end_of_patience))
        cause = f"{failure.reason}: {failure.detail}"
        if self._next_probe_time >= settings.deadline:
            self._give_up(f"the pause would pass the deadline ({cause}); run again later")
        elif earliest >= end_of_patience:
            self._give_up(
                f"the pause outlasts the patience of {settings.patience:g} s ({cause}); "
                "run again later, or raise --patience"
            )

    def _take_failures_that_count(self, success: ReadJob) -> list[FailedRead]:
        """Removes and returns the undecided failures that ended before the job began.

        It returns none while most reads fail, since one success then proves little.
        """
        if not self._health.looks_healthy():
            return []
        counted = [read for read in self._undecided if read.ended <= success.started]
        self._undecided = [read for read in self._undecided if read.ended > success.started]
        return counted

    # The four transitions.

    def _hold_reads(self, now: float) -> None:
        self.state = State.PROBING
        self._held_since = now

    def _pause_reads(self, failure: Failure, asked_wait: float) -> None:
        self.state = State.PAUSED
        length = f" for {asked_wait:.0f} s, as the server asks, and then" if asked_wait else ""
        cause = f"{failure.reason}: {failure.detail}"
        self._say(Notice(f"all reads pause{length} until the server answers ({cause})"))

    def _resume_reads(self, now: float) -> None:
        if self.state is State.PAUSED:
            self._earlier_pauses_seconds = self.seconds(now)
            self.forgive_reads_started_before(now)
            seconds = now - self._held_since
            self._say(Notice(f"the server answers again; reads resume after {seconds:.0f} s"))
        self.state = State.READING

    def _give_up(self, why: str) -> None:
        self.state = State.GAVE_UP
        self.why_given_up = why
