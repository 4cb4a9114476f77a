from dataclasses import replace

from iris_batch.baseline.file import read_baseline
from iris_batch.errors import JobFailed
from iris_batch.foreach.jobs import Ending, Outcome
from iris_batch.foreach.locks import locked_baseline
from iris_batch.foreach.plan import plan_jobs
from iris_batch.foreach.recorder import BaselineOfRun
from iris_batch.model import Cloned
from iris_batch.snapshot.file import read_snapshot
from tests.support.jobs import OPTIONS, begin_run
from tests.support.snapshots import (
    changes,
    edit_part,
    on_day,
    repository_record,
    set_last_seconds,
    without,
    write_snapshot,
)


def plan(path, new, jobs=1):
    recorder, comparison = begin_run(path, new)
    planned = plan_jobs(comparison, replace(OPTIONS, jobs=jobs), mirrors=None)
    return recorder, planned, [job.name for job in planned]


def test_a_killed_runs_jobs_count_as_failed_even_if_an_update_precedes_the_first_save(tmp_path):
    path = str(tmp_path / "baseline")
    new = read_snapshot(write_snapshot(tmp_path / "new", *on_day(1, *map(repository_record, "ab"))))
    killed, jobs, _ = plan(path, new)
    killed.jobs_started(jobs)
    killed.save()

    with locked_baseline(path):
        baseline = BaselineOfRun(path)
        baseline.record_killed_jobs()
        edit_part(path, "b", "requests", snoozed_until="2999-01-01T00:00:00Z")
        baseline.save_what_is_pending(new, None, None)
        a, b = read_baseline(path).repositories.values()
    assert (a.job.running, a.job.failures) == (False, 1) and b.requests.snoozed_until


def test_the_time_of_a_job_leaves_out_what_it_waited_for_the_server(tmp_path):
    path = str(tmp_path / "baseline")
    new = read_snapshot(write_snapshot(tmp_path / "new", *on_day(1, repository_record("a"))))
    recorder, (job,), _ = plan(path, new)
    recorder.jobs_started([job])
    recorder.job_ended(Outcome(job, Ending.DONE, seconds=300, seconds_of_work=12))
    recorder.save()
    assert read_baseline(path).repositories["R_a"].last_seconds == 12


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


def succeed(file, tmp_path, records, cloned):
    """Records one job whose clone has found something else than the snapshot."""
    recorder, (job,), _ = plan(file, read_snapshot(write_snapshot(tmp_path / "new", *records)))
    recorder.jobs_started([job])
    recorder.job_ended(Outcome(job, Ending.DONE, cloned=cloned))
    recorder.save()


def test_a_push_that_overtook_a_cut_off_snapshot_and_is_then_undone_is_a_change(
    pending, file, tmp_path
):
    a = repository_record("a")
    succeed(file, tmp_path, [a], Cloned("", f"v1:{2:064x}", 1, "main"))
    assert changes(pending([a])) == [("a", "changed")]


def test_the_default_branch_that_was_cloned_is_recorded(pending, file, tmp_path):
    a = repository_record("a", default_branch="main")
    succeed(file, tmp_path, on_day(1, a), Cloned("", a["digest"], 1, "next"))
    assert changes(pending(on_day(2, a))) == [("a", "changed")]
    assert changes(pending(on_day(2, {**a, "default_branch": "next"}))) == []


def test_a_removed_repository_does_not_keep_its_name_from_being_a_previous_name(
    night, file, tmp_path
):
    night(on_day(1, repository_record("a")))
    night(on_day(2, repository_record("a", github_id="R_b"), **without("a")))
    renamed = on_day(3, repository_record("b", commit=2))
    _, jobs, _ = plan(file, read_snapshot(write_snapshot(tmp_path / "new", *renamed)))
    assert [(job.kind, job.previous_name) for job in jobs] == [("removed", "a"), ("changed", "a")]
