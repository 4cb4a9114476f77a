"""The pause, as the scheduler drives it: on a plain clock, and with the real waits."""

import heapq
import itertools
import math
from dataclasses import dataclass, field, replace

import pytest

from iris_batch.cycle.scheduler import Scheduler
from iris_batch.model import Digested, Failed, Failure, Notice
from iris_batch.reasons import TOO_MANY_REFS, timed_out
from tests.support.reads import DOWN, HEADS, MISSING, THROTTLED, repository, settings

HANGING = timed_out(60)
READ_SECONDS = 0.25


@dataclass
class Played:
    scheduler: Scheduler
    jobs: list = field(default_factory=list)
    outcomes: list = field(default_factory=list)
    now: float = 0

    def of(self, kind):
        return [outcome for outcome in self.outcomes if isinstance(outcome, kind)]

    def between(self, start, end):
        return [job for job in self.jobs if start <= job.started < end]


def play(server, size=400, **changes):
    """`server(job)` gives a read's failure, or nothing if it works."""
    played, running, order = Played(Scheduler(settings(**changes))), [], itertools.count()
    scheduler = played.scheduler
    for number in range(size):
        scheduler.add(repository(str(number)))
    while scheduler.open and not scheduler.pause.gave_up:
        assert played.now < 4000
        for job in scheduler.start(played.now):
            result = server(job) or HEADS
            ends = played.now + (job.timeout if result is HANGING else READ_SECONDS)
            heapq.heappush(running, (ends, next(order), job, result))
            played.jobs.append(job)
        assert len(running) <= 16 and sum(job.is_probe for _, _, job, _ in running) <= 1
        played.now += 0.125
        while running and running[0][0] <= played.now:
            played.outcomes += scheduler.settle(*heapq.heappop(running)[2:], played.now)
    return played


def storm(failure, start, seconds=math.inf):
    return lambda job: failure if start <= job.started < start + seconds else None


def broken(failure, numbers):
    return lambda job: failure if int(job.task.repository.name) in numbers else None


@pytest.mark.parametrize("start", [0, 3, 6], ids=["first reads", "midway", "last reads"])
@pytest.mark.parametrize(
    ("failure", "seconds"),
    [*itertools.product([DOWN, THROTTLED], [2, 25, 300]), (HANGING, 100), (HANGING, 300)],
    ids=lambda value: getattr(value, "reason", value),
)
def test_a_storm_costs_no_attempt_and_few_requests_and_reads_soon_resume(failure, start, seconds):
    played = play(storm(failure, start, seconds), attempts=1)
    assert (len(played.of(Digested)), played.of(Failed)) == (400, [])
    assert len(played.between(start, start + min(seconds, 25))) <= 24
    end = start + seconds
    assert any(not job.is_probe for job in played.between(end, end + 20))
    unseen = 60 if failure is HANGING else 1
    assert seconds - unseen <= played.scheduler.pause.seconds(played.now) <= seconds + 20
    notices = " ".join(notice.text for notice in played.of(Notice))
    assert (notices.count("all reads pause"), notices.count("reads resume")) == (1, 1)


def test_the_retry_after_of_a_probe_binds_all_reads():
    played = play(storm(replace(THROTTLED, retry_after=40), 3, 5))
    probe = next(job for job in played.jobs if job.is_probe)
    assert played.between(probe.started + 0.01, probe.started + 40) == []
    assert (played.of(Failed), played.scheduler.limit) == ([], 8)


def test_a_fault_that_is_over_before_a_probe_sees_it_costs_an_ordinary_attempt():
    played = play(storm(DOWN, 3, 0.1), attempts=1)
    assert len(played.of(Failed)) == 16 and played.scheduler.pause.seconds(played.now) == 0


@pytest.mark.parametrize("failure", [DOWN, THROTTLED], ids=["broken", "throttled"])
@pytest.mark.parametrize("numbers", [range(100, 150), range(50)], ids=["midway", "first"])
def test_many_bad_repositories_in_a_row_fail_within_seconds(failure, numbers):
    played = play(broken(failure, numbers))
    assert [failed.attempts for failed in played.of(Failed)] == [3] * 50
    assert len(played.of(Digested)) == 350 and played.now < 40


def test_repositories_that_worked_and_have_broken_since_are_not_a_storm():
    played = play(lambda job: DOWN if job.started and int(job.task.repository.name) < 32 else None)
    assert (len(played.of(Failed)), len(played.of(Digested))) == (16, 384)


def test_a_shortcut_that_alone_is_down_is_not_a_storm():
    played = play(lambda job: DOWN if job.reader == "http" else None, size=20, reader="http")
    assert len(played.of(Digested)) == 20


@pytest.mark.parametrize("failure", [MISSING, TOO_MANY_REFS, Failure("server", "", local=True)])
def test_refusals_and_faults_that_cannot_pass_draw_no_probe(failure):
    played = play(lambda job: failure, size=20)
    assert len(played.of(Failed)) == 20 and not any(job.is_probe for job in played.jobs)


@pytest.mark.parametrize(
    ("failure", "changes", "cause", "end"),
    [
        (DOWN, {}, "patience of 360 s", 363),
        (DOWN, {"patience": 10}, "patience of 10 s", 13),
        (DOWN, {"deadline": 30}, "deadline", 19),
        (replace(THROTTLED, retry_after=400), {}, "patience", 3),
        (replace(THROTTLED, retry_after=4000), {}, "deadline", 3),
    ],
)
def test_a_pause_that_would_be_too_long_leaves_the_rest_unfinished(failure, changes, cause, end):
    played = play(storm(failure, 3), **changes)
    assert cause in played.scheduler.pause.gave_up and end <= played.now <= end + 1
    assert played.of(Failed) == []
    assert {failed.attempts for failed in played.scheduler.unfinished()} == {0}


def test_the_patience_is_for_one_unbroken_pause():
    played = play(lambda job: storm(DOWN, 1, 8)(job) or storm(DOWN, 13, 8)(job), patience=10)
    assert len(played.of(Digested)) == 400 and played.scheduler.pause.seconds(played.now) > 15


def test_a_read_that_began_before_a_suspension_is_not_charged():
    scheduler = Scheduler(settings(attempts=1, patience=None))
    scheduler.add(repository("a"))
    (job,) = scheduler.start(0)
    scheduler.pause.excuse(500)
    assert scheduler.settle(job, HANGING, 500) == []
    assert len(scheduler.settle(*scheduler.start(500), HANGING, 560)) == 1
