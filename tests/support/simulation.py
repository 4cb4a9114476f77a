"""Runs the scheduler on a simulated clock, against a server that a function describes.

A server takes a job. It returns a failure, or the seconds that a read which works takes, or None
for a read that works in the usual time.
"""

import heapq
import itertools
import math
import random
from dataclasses import dataclass, field, replace

from iris_batch.cycle.pause import State
from iris_batch.cycle.scheduler import Scheduler
from iris_batch.model import Digested, Failed, timed_out
from tests.support.reads import HEADS, new_scheduler

HANG = math.inf
TICK = 0.05
DEADLINE = 3300


@dataclass
class Simulation:
    scheduler: Scheduler
    notices: list
    jobs: list = field(default_factory=list)
    failed: list = field(default_factory=list)
    digested_at: dict = field(default_factory=dict)  # By the repository's number.
    now: float = 0

    @property
    def lost(self):
        return {int(failed.repository.name) for failed in self.failed}

    @property
    def paused_seconds(self):
        return self.scheduler.pause.seconds(self.now)

    def between(self, start, end):
        return [job for job in self.jobs if start <= job.started < end]

    def attempts_at(self, repository_number):
        return [job for job in self.jobs if number(job) == repository_number]


def number(job):
    return int(job.repository.name)


def simulate(server, size=400, read_seconds=0.25, seed=0, **settings):
    """Runs until every repository has an outcome, or the pause gives up. A stall fails the test."""
    random.seed(seed)  # The scheduler's jitter.
    notices, running, order = [], [], itertools.count()
    scheduler = new_scheduler(map(str, range(size)), notices.append, **settings)
    simulation = Simulation(scheduler, notices)
    while scheduler.has_work() and scheduler.pause.state is not State.GAVE_UP:
        assert simulation.now < DEADLINE, "the cycle stalls"
        for job in scheduler.start_jobs(simulation.now):
            seconds, result = _answer(server, job, read_seconds)
            heapq.heappush(running, (simulation.now + seconds, next(order), job, result))
            simulation.jobs.append(job)
            probes = [each for _, _, each, _ in running if each.is_probe]
            assert len(running) <= 16 and len(probes) <= 1
        if running and running[0][0] <= simulation.now + TICK:
            simulation.now, _, job, result = heapq.heappop(running)
            _record(simulation, scheduler.job_ended(job, result, simulation.now))
        else:
            simulation.now += TICK
    return simulation


def _answer(server, job, read_seconds):
    answer = server(job)
    usual = read_seconds * random.uniform(0.9, 1.1)
    if answer is None:
        return usual, replace(HEADS, reader=job.reader)
    if not isinstance(answer, int | float):
        return usual, answer
    if answer > job.timeout:
        return job.timeout, timed_out(job.timeout)
    return answer, replace(HEADS, reader=job.reader)


def _record(simulation, outcomes):
    for outcome in outcomes:
        name = int(outcome.repository.name)
        assert name not in simulation.digested_at
        if isinstance(outcome, Digested):
            simulation.digested_at[name] = simulation.now
        elif isinstance(outcome, Failed):
            simulation.failed.append(outcome)


# Servers, and a way to combine them.


def outage(answer, start=0, seconds=math.inf, share=1):
    """Gives that share of the reads the answer, for a time."""

    def server(job):
        is_hit = start <= job.started < start + seconds and random.random() < share
        return answer if is_hit else None

    return server


def flapping(answer, up, down, start=0, seconds=math.inf):
    is_down = outage(answer, start, seconds)
    return lambda job: is_down(job) if (job.started - start) % (up + down) >= up else None


def broken(answer, numbers, start=0):
    return lambda job: answer if number(job) in numbers and job.started >= start else None


def first_of(*servers):
    return lambda job: next(filter(None, (server(job) for server in servers)), None)
