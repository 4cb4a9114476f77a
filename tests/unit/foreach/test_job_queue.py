from iris_batch.foreach.job_queue import JobQueue
from iris_batch.foreach.jobs import Ending, Outcome
from iris_batch.foreach.save_schedule import SaveSchedule
from iris_batch.model import Cloned
from tests.support.jobs import job

CLONED = Cloned("path", "v1:digest", 1, "main")


def rounds(jobs, size=1, failing=()):
    """Returns the names that start together, if all that run end together."""
    queue, started = JobQueue(jobs, size=size, budget=10), []
    while batch := queue.start_jobs(now=0):
        started.append(" ".join(each.change.name for each in batch))
        for each in batch:
            if each.change.name in failing:
                queue.job_ended(Outcome(each, Ending.FAILED, has_run_command=True))
            else:
                queue.job_ended(Outcome(each, Ending.DONE, cloned=CLONED))
    return started


def test_removals_end_before_renames_start_and_renames_before_the_rest():
    jobs = [job("removed", "a"), job("removed", "b"), job("renamed", "c", was="x")]
    jobs += [job("added", name) for name in "defg"]
    assert rounds(jobs, size=3) == ["a b", "c", "d e f", "g"]


def test_nothing_starts_once_the_budget_is_spent():
    queue = JobQueue([job("added", "a"), job("added", "b")], size=1, budget=10)
    (first,) = queue.start_jobs(now=9.9)
    queue.job_ended(Outcome(first, Ending.DONE))
    assert queue.start_jobs(now=10) == []


def test_a_failed_rename_holds_up_the_chain_that_follows_its_names():
    jobs = [job("renamed", "a", was="b"), job("renamed", "B", was="c", failures=1)]
    jobs += [job("added", "c"), job("added", "d")]
    assert rounds(jobs, size=4, failing=["a"]) == ["a", "d"]
    assert rounds(jobs, size=4) == ["a", "B d", "c"]


def test_a_rename_that_failed_last_night_goes_before_the_one_that_takes_its_name():
    jobs = [job("renamed", "b", was="a"), job("renamed", "c", was="b", failures=1)]
    assert rounds(jobs) == ["c", "b"]
    assert rounds(jobs, failing=["c"]) == ["c"]


def test_a_chain_of_renames_frees_each_name_before_it_is_reused():
    jobs = [job("renamed", "b", was="a"), job("renamed", "c", was="b")]
    assert rounds(jobs, size=2) == rounds(jobs[::-1], size=2) == ["c", "b"]
    assert rounds(jobs, failing=["c"]) == ["c"]


def test_a_removal_that_is_put_off_still_goes_before_the_chain_that_takes_its_name():
    jobs = [job("renamed", "a", was="b"), job("added", "b"), job("added", "other")]
    jobs += [job("removed", "a", failures=1)]
    assert rounds(jobs, size=4) == ["other a", "a", "b"]


def test_two_that_swap_names_do_not_wait_for_each_other_forever():
    jobs = [job("renamed", "a", was="b", failures=1), job("renamed", "b", was="a", failures=1)]
    assert rounds(jobs, size=2) == ["a", "b"]
    jobs[0] = job("renamed", "a", was="b")
    assert rounds(jobs, size=2) == ["b", "a"]


def test_only_sixteen_first_failures_in_a_row_stop_the_clones():
    def started(jobs, working=()):
        failing = {each.change.name for each in jobs} - set(working)
        return len(rounds(jobs, failing=failing))

    new = [job("added", f"new{number}") for number in range(40)]
    old = [job("added", f"old{number}", failures=1) for number in range(40)]
    assert started(new) == 16
    assert started(new, working=["new15"]) == 32
    assert started(new[:15] + old + new[15:]) == 56


def test_a_job_had_the_whole_run_unless_other_work_moved_on_before_it():
    removal, first, second = job("removed", "a"), job("added", "b"), job("added", "c")
    queue = JobQueue([removal, first, second], size=1, budget=10)
    for each in (removal, first, second):
        assert queue.start_jobs(now=0) == [each]
        assert queue.has_run_since_start(each) == (each is not second)
        queue.job_ended(Outcome(each, Ending.FAILED, has_run_command=True))


def saves(repositories, seconds_to_save, seconds_for_each):
    """Returns the times of the saves of a run, and its length."""
    schedule, now, times = SaveSchedule(repositories, 0), 0, []
    for _ in range(repositories):
        if schedule.is_due(now):
            times.append(now)
            schedule.saved(now, now + seconds_to_save)
            now += seconds_to_save
        now += seconds_for_each
    return times, now


def test_with_a_slow_command_every_start_is_saved():
    assert len(saves(608, 0.01, 1)[0]) == 608


def test_saving_is_a_small_share_of_a_large_run_with_a_quick_command():
    times, length = saves(60_800, 0.5, 0.001)
    assert 0.05 < len(times) * 0.5 / length < 0.12


def test_a_slow_disk_still_gets_a_save_each_second():
    times, length = saves(608, 0.3, 0.01)
    assert max(end - start for start, end in zip(times, [*times[1:], length], strict=True)) < 1


def test_a_job_that_failed_beside_others_gets_one_try_alone_within_the_budget():
    a, b, c = (job("added", name) for name in "abc")
    queue = JobQueue([a, b, c], size=2, budget=10)
    assert queue.start_jobs(now=0) == [a, b]
    assert not queue.try_again_alone(a, now=10)
    assert queue.try_again_alone(a, now=1) and queue.start_jobs(now=1) == []
    queue.job_ended(Outcome(b, Ending.DONE))
    assert queue.start_jobs(now=2) == [a] and queue.start_jobs(now=2) == []
    assert not queue.try_again_alone(a, now=3)
