import pytest

from iris_batch.cycle.token_watch import TokenWatch
from iris_batch.retry import Waits
from tests.support.reads import DOWN, HEADS, MISSING, UNAUTHORIZED

LATE = 60  # No token is fresh any more.


@pytest.fixture
def watch():
    return TokenWatch(Waits())


def observe(watch, result, numbers, started=LATE):
    for number in numbers:
        watch.observe(str(number), result, started)


def test_one_401_earns_a_question_to_the_api_whose_answer_decides(watch):
    observe(watch, UNAUTHORIZED, [1])
    assert (watch.begin_check(), watch.begin_check(), watch.dead) == (True, False, False)
    watch.end_check(dead=True)
    assert watch.dead


def test_404s_earn_questions_ever_more_rarely(watch):
    asked = []
    for number in range(1, 60):
        observe(watch, MISSING, [number])
        if watch.begin_check():
            asked.append(number)
            watch.end_check(dead=False)
    assert (asked, watch.dead) == ([8, 24, 56], False)


def test_sixteen_401s_in_a_row_are_a_dead_token_and_a_success_breaks_the_row(watch):
    observe(watch, UNAUTHORIZED, range(15))
    observe(watch, HEADS, [99])
    observe(watch, UNAUTHORIZED, range(15, 30))
    assert not watch.dead
    observe(watch, UNAUTHORIZED, [30])
    assert watch.dead


def test_a_fresh_token_that_is_refused_everywhere_holds_the_reads_and_is_not_dead(watch):
    observe(watch, UNAUTHORIZED, range(16), started=0.5)
    assert (watch.pauses_reads(2.9), watch.pauses_reads(3)) == (True, False)
    assert not watch.dead and not watch.begin_check()


def test_an_outage_says_nothing_of_the_token(watch):
    observe(watch, DOWN, range(100))
    assert not (watch.dead or watch.begin_check() or watch.pauses_reads(LATE))
