from iris_batch.baseline.file import read_baseline
from iris_batch.baseline.update import updating
from iris_batch.foreach.jobs import Ending, Outcome
from iris_batch.foreach.locks import locked_baseline
from iris_batch.foreach.plan import plan_jobs
from iris_batch.foreach.recorder import Recorder, record_killed_jobs
from iris_batch.snapshot.file import read_snapshot
from tests.support.jobs import OPTIONS
from tests.support.snapshots import on_day, repository_record, write_snapshot


def test_a_killed_runs_jobs_count_as_failed_even_if_an_update_precedes_the_first_save(tmp_path):
    path = str(tmp_path / "baseline")
    new = read_snapshot(write_snapshot(tmp_path / "new", *on_day(1, *map(repository_record, "ab"))))
    killed = Recorder(path, new, 20, on_wait=lambda: None)
    killed.jobs_started(plan_jobs(killed.comparison, OPTIONS, mirrors=None))
    killed.save()

    with locked_baseline(path):
        record_killed_jobs(path, on_wait=lambda: None)
        recorder = Recorder(path, new, 20, on_wait=lambda: None)
        with updating(path) as update:
            update.write(update.before.without({"R_b"}))
        recorder.save()
        state = read_baseline(path).repositories["R_a"]
    assert (state.job.running, state.job.failures) == (False, 1)


def test_the_time_of_a_job_leaves_out_what_it_waited_for_the_server(tmp_path):
    path = str(tmp_path / "baseline")
    new = read_snapshot(write_snapshot(tmp_path / "new", *on_day(1, repository_record("a"))))
    recorder = Recorder(path, new, 20, on_wait=lambda: None)
    (job,) = plan_jobs(recorder.comparison, OPTIONS, mirrors=None)
    recorder.jobs_started([job])
    recorder.job_ended(Outcome(job, Ending.DONE, seconds=300, seconds_of_work=12))
    recorder.save()
    assert read_baseline(path).repositories["R_a"].last_seconds == 12
