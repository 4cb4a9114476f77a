import pytest

from iris_batch.cycle.jobs import ReadJob, Task
from iris_batch.cycle.token_watch import TokenWatch
from iris_batch.waits import Waits
from tests.support.reads import DOWN, HEADS, MISSING, UNAUTHORIZED, repository

LATE = 60  # The token is no longer new.


@pytest.fixture
def watch():
    return TokenWatch(Waits(), login_time=0)


def observe(watch, result, numbers, started=LATE):
    for number in numbers:
        watch.observe(ReadJob(Task(repository(str(number))), "git", started, timeout=60), result)


def test_after_one_401_the_api_is_asked_and_its_answer_decides(watch):
    observe(watch, UNAUTHORIZED, [1])
    assert (watch.is_check_due(), watch.is_dead) == (True, False)
    watch.check_started()
    assert not watch.is_check_due()
    watch.check_ended(is_rejected=True)
    assert watch.is_dead


def test_the_api_is_asked_after_every_sixteen_refusals(watch):
    asked = []
    for number in range(1, 60):
        observe(watch, MISSING, [number])
        if watch.is_check_due():
            asked.append(number)
            watch.check_started()
            watch.check_ended(is_rejected=False)
    assert (asked, watch.is_dead) == ([16, 32, 48], False)


def test_sixteen_401s_in_a_row_are_a_dead_token_and_a_success_breaks_the_row(watch):
    observe(watch, UNAUTHORIZED, range(15))
    observe(watch, HEADS, [99])
    observe(watch, UNAUTHORIZED, range(15, 30))
    assert not watch.is_dead
    observe(watch, UNAUTHORIZED, [30])
    assert watch.is_dead


def test_a_new_token_that_is_refused_everywhere_holds_the_reads_and_is_not_dead(watch):
    observe(watch, UNAUTHORIZED, range(16), started=0.5)
    assert (watch.holds_reads(2.9), watch.holds_reads(3)) == (True, False)
    assert not watch.is_dead and not watch.is_check_due()


def test_an_outage_says_nothing_of_the_token(watch):
    observe(watch, DOWN, range(100))
    assert not (watch.is_dead or watch.is_check_due() or watch.holds_reads(LATE))
