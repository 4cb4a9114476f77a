"""Options and jobs for the tests that run parts of `foreach` in their own process."""

from iris_batch.baseline.record import Known, UnfinishedJob
from iris_batch.changes.comparison import Change
from iris_batch.changes.recording import compare_as_for_recording
from iris_batch.foreach.command import Command
from iris_batch.foreach.jobs import Job, Options
from iris_batch.foreach.recorder import BaselineOfRun, Recorder
from iris_batch.snapshot.file import Entry
from iris_batch.views.todo import Words

OPTIONS = Options(
    command=Command(["analyze"], "/analyze", "/"),
    clone=True,
    mirrors=None,
    results=None,
    logs=None,
    jobs=1,
    time_limit=4,
    budget=12,
    all_changes=True,
    pass_token=False,
    discard_files=False,
    settings=None,
)


def job(kind, name, was=None, failures=0):
    github_id = f"{kind} {name}"
    known = Known(was or name, job=UnfinishedJob(failures=failures))
    change = Change(github_id, kind, Entry(was or name), Entry(name), known)
    return Job(Words(github_id, name, "-"), known, change.after, change, fetches=kind == "added")


def begin_run(path, new, results=None):
    """Saves what is pending as `foreach` does, and returns the recorder and the comparison."""
    baseline = BaselineOfRun(str(path))
    baseline.record_killed_jobs()
    comparison = compare_as_for_recording(baseline.read(), new, max_removals=99)
    baseline.save_what_is_pending(new, 99, results)
    return Recorder(baseline, comparison), comparison
