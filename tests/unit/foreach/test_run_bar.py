from iris_batch.baseline.record import Baseline, Known, Result
from iris_batch.foreach.jobs import Ending, Outcome
from iris_batch.foreach.report.run_bar import RunBar
from iris_batch.output import console
from tests.support.jobs import OPTIONS, job


def test_the_time_left_follows_how_fast_this_run_has_been(monkeypatch):
    shown = []
    monkeypatch.setattr(console, "show_status", shown.append)
    baseline = Baseline(
        source="baseline", repositories={"R_1": Known("a", result=Result("v1:0", last_seconds=1.0))}
    )
    jobs = [job("added", name) for name in "abcd"]
    bar = RunBar(jobs, baseline, OPTIONS)
    bar.job_ended(Outcome(jobs[0], Ending.DONE, seconds_of_work=3, has_run_command=True))
    bar.update([], now=0)
    assert "1/4, 0 failed, 9 s left" in shown[-1]
