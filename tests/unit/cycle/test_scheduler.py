"""Without the pause, which has its own tests."""

from iris_batch.cycle.scheduler import Scheduler
from iris_batch.model import Failed, Notice
from tests.support.reads import DOWN, HEADS, MISSING, THROTTLED, read, repository, settings


def scheduler_of(names, **changes):
    scheduler = Scheduler(settings(patience=None, **changes))
    for name in names:
        scheduler.add(repository(name))
    return scheduler


def names(jobs):
    return "".join(job.task.repository.name for job in jobs)


def fail_for_good(scheduler, failure):
    """The time and the reader of each attempt at the only repository, and its outcomes."""
    attempts, outcomes = [], []
    for now in (tick / 100 for tick in range(3000)):
        for job in scheduler.start(now):
            attempts.append((now, job.reader))
            outcomes += scheduler.settle(job, failure, now)
    return attempts, outcomes


def test_a_read_starts_only_when_another_has_made_room():
    scheduler = scheduler_of("abc", parallelism=2)
    a, _ = scheduler.start(0)
    assert scheduler.start(1) == []
    assert scheduler.settle(a, HEADS, 1) == [read("a", "git")]
    assert names(scheduler.start(1)) == "c"


def test_a_retry_holds_no_worker_and_joins_the_back():
    scheduler = scheduler_of("abc", parallelism=1)
    assert scheduler.settle(*scheduler.start(0), DOWN, 0) == []
    order = []
    while scheduler.open:
        order += scheduler.start(5)
        scheduler.settle(order[-1], HEADS, 5)
    assert names(order) == "bca"


def test_attempts_are_ever_further_apart_and_the_last_is_gits():
    attempts, outcomes = fail_for_good(scheduler_of("a", reader="http"), DOWN)
    (first, second, third), readers = zip(*attempts, strict=True)
    assert 0.75 <= second - first < 1.5 <= third - second
    assert (readers, outcomes) == (("http", "http", "git"), [Failed(repository("a"), DOWN, 3)])


def test_repositories_that_fail_together_do_not_return_together():
    scheduler = scheduler_of("abcdefghijklmnop")
    for job in scheduler.start(0):
        scheduler.settle(job, DOWN, 0)
    assert sum(bool(scheduler.start(tick / 1000)) for tick in range(1000)) > 1


def test_a_refusal_is_tried_again_only_while_the_token_may_be_fresh():
    attempts, outcomes = fail_for_good(scheduler_of("a", attempts=9), MISSING)
    assert [now for now, _ in attempts] == [0, 3, 10]
    assert outcomes == [Failed(repository("a"), MISSING, 3)]


def test_a_throttle_lowers_the_limit_and_that_is_said_once():
    scheduler = scheduler_of(map(str, range(40)))
    outcomes = [o for job in scheduler.start(0) for o in scheduler.settle(job, THROTTLED, 0)]
    assert outcomes == [Notice("throttled: falling back from 16 to 8 reads at once")]
    assert len(scheduler.start(60)) == 8


def test_a_read_that_kills_its_worker_five_times_is_one_failure_and_bystanders_pay_nothing():
    scheduler, outcomes = scheduler_of("ab"), []
    for now in range(5):
        a, b = scheduler.start(now)
        outcomes += scheduler.recover(a, "crashed", now) + scheduler.recover(b, "bystander", now)
    assert [(o.repository.name, o.failure.reason) for o in outcomes] == [("a", "unknown")]
    assert [(f.repository.name, f.attempts) for f in scheduler.unfinished()] == [("b", 0)]


def test_whatever_is_open_at_the_end_is_unfinished():
    scheduler = scheduler_of("abcd", parallelism=3)
    a, b, _ = scheduler.start(0)
    scheduler.settle(a, HEADS, 0)
    scheduler.settle(b, DOWN, 0)
    b, c, d = (failed.failure for failed in scheduler.unfinished())
    assert {b.reason, c.reason, d.reason} == {"unfinished"} and "HTTP 503" in b.detail
