"""The pause, as the scheduler drives it: on a simulated clock, and with the real waits."""

import itertools
from dataclasses import replace

import pytest

from iris_batch.git.errors import TOO_MANY_REFS
from iris_batch.model import Failure, timed_out
from iris_batch.reasons import REASONS, Category
from tests.support.reads import DOWN, MISSING, THROTTLED, new_scheduler
from tests.support.simulation import HANG, broken, first_of, flapping, number, outage, simulate


@pytest.mark.parametrize("start", [0, 3, 5.9], ids=["first reads", "midway", "last reads"])
@pytest.mark.parametrize(
    ("answer", "seconds"),
    [*itertools.product([DOWN, THROTTLED], [2, 25, 300]), (HANG, 100), (HANG, 300)],
    ids=lambda value: getattr(value, "reason", value),
)
def test_an_outage_costs_no_attempt_and_few_requests_and_reads_soon_resume(answer, start, seconds):
    run = simulate(outage(answer, start, seconds), attempts=1)
    assert (len(run.digested_at), run.failed) == (400, [])
    assert len(run.between(start, start + min(seconds, 25))) <= 36
    # A hang shows only when a read times out, and its end only when the next probe starts.
    unseen, slack = (61, 61) if answer is HANG else (1, 16)
    assert any(not job.is_probe for job in run.between(start + seconds, start + seconds + slack))
    assert seconds - unseen <= run.paused_seconds <= seconds + slack
    notices = " ".join(notice.text for notice in run.notices)
    assert (notices.count("all reads pause"), notices.count("reads resume")) == (1, 1)


@pytest.mark.parametrize("reason", REASONS)
def test_exactly_the_reasons_of_the_outage_category_pause_the_reads(reason):
    run = simulate(outage(Failure(reason, ""), 1, 20), size=100)
    assert (run.paused_seconds > 0) == (REASONS[reason].category is Category.OUTAGE)


def test_a_tenth_of_the_reads_failing_hardly_slows_the_others():
    clean, run = simulate(lambda job: None), simulate(outage(DOWN, share=0.1))
    healthy = [time for name, time in run.digested_at.items() if len(run.attempts_at(name)) == 1]
    assert max(healthy) <= 1.05 * clean.now and run.failed == []


@pytest.mark.parametrize("size", [3, 60, 400])
def test_five_minutes_in_which_most_reads_fail_cost_no_repository(size):
    assert simulate(outage(DOWN, 0, 300, share=0.7), size).failed == []


@pytest.mark.parametrize("read_seconds", [0.1, 0.8])
def test_a_server_that_is_up_and_down_costs_only_the_broken_repositories(read_seconds):
    server = first_of(broken(DOWN, {5, 399}), flapping(DOWN, up=2, down=2))
    assert simulate(server, read_seconds=read_seconds).lost == {5, 399}


def test_a_server_that_comes_back_slow_is_seen_to_recover():
    run = simulate(first_of(outage(DOWN, 1, 1), outage(17, 2)), size=100)
    assert len(run.digested_at) == 100


def test_an_outage_is_seen_although_the_only_repository_that_worked_is_gone():
    def server(job):
        if number(job) == 0:
            return MISSING if job.started > 0 else None
        return outage(DOWN, 0, 60)(job)

    run = simulate(server, size=300)
    assert len(run.digested_at) == 300 and run.paused_seconds > 50


def test_a_repository_that_fails_four_times_is_read_on_the_fifth():
    failures = iter([DOWN] * 4)
    run = simulate(lambda job: next(failures, None) if number(job) == 7 else None, size=20)
    assert len(run.digested_at) == 20


def test_a_repository_that_always_fails_holds_up_the_end_by_about_fifteen_seconds():
    run = simulate(broken(DOWN, {19}), size=20)
    assert [failed.attempts for failed in run.failed] == [5] and 11 < run.now < 18


@pytest.mark.parametrize("size", [1, 20])
def test_the_retry_after_of_one_repository_is_kept_for_it_alone(size):
    answers = iter([replace(THROTTLED, retry_after=9)])
    run = simulate(lambda job: next(answers, None) if number(job) == 0 else None, size)
    first, second, *_ = run.attempts_at(0)
    assert 9 < second.started - first.started < 10
    assert sorted(time > 2 for time in run.digested_at.values()) == [False] * (size - 1) + [True]


@pytest.mark.parametrize("seed", range(4))
def test_one_repository_that_is_told_to_wait_an_hour_fails_alone_and_at_once(seed):
    run = simulate(broken(replace(THROTTLED, retry_after=3600), {0}), size=3, seed=seed)
    assert (run.lost, len(run.digested_at)) == ({0}, 2) and run.now < 2


def test_the_retry_after_of_a_probe_binds_all_reads():
    run = simulate(outage(replace(THROTTLED, retry_after=40), 3, 5))
    probe = next(job for job in run.jobs if job.is_probe)
    assert run.between(probe.started + 0.01, probe.started + 40) == []
    assert (run.failed, run.scheduler.limit) == ([], 8)


def test_a_fault_that_is_over_before_a_probe_sees_it_costs_an_ordinary_attempt():
    run = simulate(outage(DOWN, 0, 0.1), attempts=1)
    assert (len(run.failed), run.paused_seconds) == (16, 0)


@pytest.mark.parametrize("failure", [DOWN, THROTTLED], ids=["broken", "throttled"])
@pytest.mark.parametrize("numbers", [range(100, 150), range(50)], ids=["midway", "first"])
def test_many_bad_repositories_in_a_row_fail_within_a_minute(failure, numbers):
    run = simulate(broken(failure, numbers))
    assert [failed.attempts for failed in run.failed] == [5] * 50
    assert len(run.digested_at) == 350 and run.now < 60


def test_repositories_that_worked_and_have_broken_since_are_no_outage():
    run = simulate(broken(DOWN, range(32), start=0.01))
    assert (run.lost, len(run.digested_at)) == (set(range(16, 32)), 384)


def test_an_http_reader_that_alone_is_down_is_no_outage():
    run = simulate(lambda job: DOWN if job.reader == "http" else None, size=20, reader="http")
    assert len(run.digested_at) == 20


@pytest.mark.parametrize(
    "failure", [MISSING, TOO_MANY_REFS, Failure("server", "", is_about_repository=True)]
)
def test_refusals_and_faults_of_the_repository_draw_no_probe(failure):
    run = simulate(lambda job: failure, size=20)
    assert len(run.failed) == 20 and not any(job.is_probe for job in run.jobs)


@pytest.mark.parametrize(
    ("failure", "settings", "cause", "earliest", "latest"),
    [
        (DOWN, {}, "patience of 360 s", 363, 364.5),
        (DOWN, {"patience": 10}, "patience of 10 s", 13, 14.5),
        (DOWN, {"deadline": 30}, "deadline", 15, 30),
        (replace(THROTTLED, retry_after=400), {}, "patience", 3, 5),
        (replace(THROTTLED, retry_after=4000), {}, "deadline", 3, 5),
    ],
)
def test_a_pause_that_would_be_too_long_leaves_the_rest_unfinished(
    failure, settings, cause, earliest, latest
):
    run = simulate(outage(failure, 3), **settings)
    assert cause in run.scheduler.pause.why_given_up and earliest <= run.now <= latest
    assert run.failed == []
    assert {failed.attempts for failed in run.scheduler.unfinished()} == {0}


def test_the_patience_is_for_one_unbroken_pause():
    run = simulate(first_of(outage(DOWN, 1, 8), outage(DOWN, 13, 8)), patience=10)
    assert len(run.digested_at) == 400 and run.paused_seconds > 15


def test_a_read_that_began_before_a_suspension_is_not_counted():
    scheduler = new_scheduler("a", attempts=1)
    (job,) = scheduler.start_jobs(0)
    scheduler.pause.forgive_reads_started_before(500)
    assert scheduler.job_ended(job, timed_out(60), 500) == []
    (again,) = scheduler.start_jobs(500)
    assert not again.is_probe and again.task.attempts == 0
