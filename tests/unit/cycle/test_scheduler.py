"""The scheduler without the pause, which has tests of its own."""

import itertools

import pytest

from iris_batch.cycle.jobs import Loss
from iris_batch.model import Failed, Notice
from tests.support.reads import (
    DOWN,
    HEADS,
    MISSING,
    THROTTLED,
    UNAUTHORIZED,
    new_scheduler,
    read,
    repository,
)


def scheduler_of(names, **changes):
    return new_scheduler(names, can_pause=False, **changes)


def names(jobs):
    return "".join(job.repository.name for job in jobs)


def fail_for_good(scheduler, failure, start=0):
    """Returns the time and the reader of each attempt at the only repository, and its outcomes."""
    attempts, outcomes = [], []
    for now in (start + tick / 100 for tick in range(3000)):
        for job in scheduler.start_jobs(now):
            attempts.append((now, job.reader))
            outcomes += scheduler.job_ended(job, failure, now)
    return attempts, outcomes


def read_all(scheduler, now):
    jobs = []
    while scheduler.has_work():
        jobs += scheduler.start_jobs(now)
        scheduler.job_ended(jobs[-1], HEADS, now)
    return names(jobs)


def test_a_read_starts_only_when_another_has_made_room():
    scheduler = scheduler_of("abc", parallelism=2)
    a, _ = scheduler.start_jobs(0)
    assert scheduler.start_jobs(1) == []
    assert scheduler.job_ended(a, HEADS, 1) == [read("a", "git")]
    assert names(scheduler.start_jobs(1)) == "c"


def test_the_most_recently_pushed_is_read_first_and_a_retry_joins_the_back():
    scheduler = scheduler_of("", parallelism=1)
    for name, year in zip("abcde", [None, 2020, 2026, 2024, 2024], strict=True):
        scheduler.add(repository(name, pushed_at=year and f"{year}-01-01T00:00:00Z"))
    (first,) = scheduler.start_jobs(0)
    assert scheduler.job_ended(first, DOWN, 0) == []
    assert names([first]) + read_all(scheduler, 5) == "cdebac"


def test_attempts_are_ever_further_apart_and_the_last_is_gits():
    attempts, outcomes = fail_for_good(scheduler_of("a", reader="http"), DOWN)
    times, readers = zip(*attempts, strict=True)
    gaps = [later - earlier for earlier, later in itertools.pairwise(times)]
    assert gaps == sorted(gaps) and 0.75 <= gaps[0] < 1.5 <= gaps[1]
    assert (readers, outcomes) == ((*["http"] * 4, "git"), [Failed(repository("a"), DOWN, 5)])


def test_repositories_that_fail_together_do_not_return_together():
    scheduler = scheduler_of("abcdefghijklmnop")
    for job in scheduler.start_jobs(0):
        scheduler.job_ended(job, DOWN, 0)
    assert sum(bool(scheduler.start_jobs(tick / 1000)) for tick in range(1000)) > 1


@pytest.mark.parametrize(
    ("refusal", "times"),
    [
        (MISSING, [0, 3, 10]),
        (UNAUTHORIZED, [0, 3, 10]),
        (MISSING, [60]),
        (UNAUTHORIZED, [60, 60.75]),
    ],
)
def test_a_refusal_is_tried_again_while_the_token_is_new_and_a_first_401_always(refusal, times):
    attempts, outcomes = fail_for_good(scheduler_of("a", attempts=9), refusal, start=times[0])
    assert [now for now, _ in attempts] == times
    assert outcomes == [Failed(repository("a"), refusal, len(times))]


@pytest.mark.parametrize(("other", "blames_token"), [(MISSING, True), (HEADS, False)])
def test_a_wait_is_put_down_to_a_new_token_only_while_no_read_has_worked(other, blames_token):
    scheduler = scheduler_of("ab")
    for job, result in zip(scheduler.start_jobs(0), [MISSING, other], strict=True):
        scheduler.job_ended(job, result, 0)
    assert ("token" in scheduler.waiting_for()) == blames_token


def test_a_throttle_lowers_the_limit_and_that_is_said_once():
    notices = []
    scheduler = scheduler_of(map(str, range(40)), say=notices.append)
    for job in scheduler.start_jobs(0):
        scheduler.job_ended(job, THROTTLED, 0)
    assert notices == [Notice("throttled: falling back from 16 to 8 reads at once")]
    assert len(scheduler.start_jobs(60)) == 8


def test_a_read_that_kills_its_worker_five_times_is_one_failure_and_others_lose_no_attempt():
    scheduler, outcomes = scheduler_of("ab"), []
    for now in range(5):
        for job in scheduler.start_jobs(now):
            loss = Loss.WORKER_DIED if job.repository.name == "a" else Loss.OTHER_WORKER
            outcomes += scheduler.job_lost(job, loss, now)
    assert [(o.repository.name, o.failure.reason) for o in outcomes] == [("a", "unknown")]
    assert [(f.repository.name, f.attempts) for f in scheduler.unfinished()] == [("b", 0)]


def test_whatever_is_open_at_the_end_is_unfinished():
    scheduler = scheduler_of("abcd", parallelism=3)
    a, b, _ = scheduler.start_jobs(0)
    scheduler.job_ended(a, HEADS, 0)
    scheduler.job_ended(b, DOWN, 0)
    b, c, d = (failed.failure for failed in scheduler.unfinished())
    assert {b.reason, c.reason, d.reason} == {"unfinished"} and "HTTP 503" in b.detail
