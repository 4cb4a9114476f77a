from dataclasses import replace

from iris_batch.baseline.file import read_baseline
from iris_batch.baseline.update import updating
from iris_batch.errors import JobFailed
from iris_batch.foreach.jobs import Ending, Outcome
from iris_batch.foreach.locks import locked_baseline
from iris_batch.foreach.plan import plan_jobs
from iris_batch.foreach.recorder import Recorder, record_killed_jobs
from iris_batch.snapshot.file import read_snapshot
from tests.support.jobs import OPTIONS
from tests.support.snapshots import (
    edit_part,
    on_day,
    repository_record,
    set_last_seconds,
    write_snapshot,
)


def test_a_killed_runs_jobs_count_as_failed_even_if_an_update_precedes_the_first_save(tmp_path):
    path = str(tmp_path / "baseline")
    new = read_snapshot(write_snapshot(tmp_path / "new", *on_day(1, *map(repository_record, "ab"))))
    killed = Recorder(path, new, 20, on_wait=lambda: None)
    killed.save_what_is_pending()
    killed.jobs_started(plan_jobs(killed.comparison, OPTIONS, mirrors=None))
    killed.save()

    with locked_baseline(path):
        record_killed_jobs(path, on_wait=lambda: None)
        recorder = Recorder(path, new, 20, on_wait=lambda: None)
        with updating(path) as update:
            update.write(update.before.without({"R_b"}))
        recorder.save_what_is_pending()
        state = read_baseline(path).repositories["R_a"]
    assert (state.job.running, state.job.failures) == (False, 1)


def test_the_time_of_a_job_leaves_out_what_it_waited_for_the_server(tmp_path):
    path = str(tmp_path / "baseline")
    new = read_snapshot(write_snapshot(tmp_path / "new", *on_day(1, repository_record("a"))))
    recorder = Recorder(path, new, 20, on_wait=lambda: None)
    recorder.save_what_is_pending()
    (job,) = plan_jobs(recorder.comparison, OPTIONS, mirrors=None)
    recorder.jobs_started([job])
    recorder.job_ended(Outcome(job, Ending.DONE, seconds=300, seconds_of_work=12))
    recorder.save()
    assert read_baseline(path).repositories["R_a"].last_seconds == 12


def plan(path, new, jobs=1):
    recorder = Recorder(path, new, 20, on_wait=lambda: None)
    recorder.save_what_is_pending()
    planned = plan_jobs(recorder.comparison, replace(OPTIONS, jobs=jobs), mirrors=None)
    return recorder, planned, [job.change.name for job in planned]


def test_an_interrupted_job_keeps_its_place_among_those_that_have_failed(tmp_path):
    def night(day, name, ending, failure=None):
        records = on_day(day, *map(repository_record, "ab"))
        new = read_snapshot(write_snapshot(tmp_path / "new", *records))
        recorder, jobs, order = plan(str(tmp_path / "baseline"), new)
        job = jobs[order.index(name)]
        recorder.jobs_started([job])
        recorder.job_ended(Outcome(job, ending, failure=failure))
        recorder.save()
        return order

    night(1, "b", Ending.FAILED, JobFailed("status 1"))
    night(2, "a", Ending.FAILED, JobFailed("status 1"))
    assert night(3, "b", Ending.INTERRUPTED) == ["b", "a"]
    assert night(4, "b", Ending.FAILED, JobFailed("status 1")) == ["b", "a"]
    assert night(5, "a", Ending.DONE) == ["a", "b"]


def test_several_jobs_start_with_the_longest_and_one_job_goes_by_name(night, file, tmp_path):
    night(on_day(1, *map(repository_record, "abc")))
    set_last_seconds(file, a=20, b=30, c=10)
    pushed = on_day(2, *(repository_record(name, commit=2) for name in "abc"))
    new = read_snapshot(write_snapshot(tmp_path / "new", *pushed))
    assert plan(str(file), new, jobs=4)[2] == ["b", "a", "c"]
    assert plan(str(file), new, jobs=1)[2] == ["a", "b", "c"]


def test_an_acknowledgement_counts_even_if_it_only_clears_an_unfinished_job(night, file, tmp_path):
    night(on_day(1, repository_record("a")))
    edit_part(file, "a", "job", kind="changed")
    recorder, (job,), _ = plan(str(file), read_snapshot(str(tmp_path / "new")))
    night(on_day(1, repository_record("a")))
    recorder.save()
    assert recorder.is_taken_over(job)


def test_what_is_acknowledged_between_the_plan_and_the_first_save_is_taken_over(
    pending, ack, file, tmp_path
):
    pending(on_day(1, *map(repository_record, "ab")))
    recorder = Recorder(str(file), read_snapshot(str(tmp_path / "new")), 20, on_wait=lambda: None)
    jobs = plan_jobs(recorder.comparison, OPTIONS, mirrors=None)
    ack("a")
    recorder.save_what_is_pending()
    assert [job.change.name for job in jobs if recorder.is_taken_over(job)] == ["a"]
