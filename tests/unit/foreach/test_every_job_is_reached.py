"""With time for one job in each run, every healthy job is reached, whatever else always fails.

The plan, the queue, the loop and the baseline are real. The clock and the work are made up.
"""

import os
import random
import threading
from dataclasses import replace

import pytest

from iris_batch.baseline.update import updating
from iris_batch.changes.marks import mark_for_redo
from iris_batch.errors import JobFailed
from iris_batch.foreach.clone.mirrors import Mirrors
from iris_batch.foreach.job_queue import JobQueue
from iris_batch.foreach.jobs import Ending, Outcome
from iris_batch.foreach.loop import Run
from iris_batch.foreach.plan import plan_jobs
from iris_batch.model import Cloned
from iris_batch.snapshot.file import read_snapshot
from tests.support.jobs import OPTIONS, begin_run
from tests.support.snapshots import repository_record, whole, write_snapshot

SEEDS = int(os.environ.get("NIGHT_SEEDS", "4"))
EVENTS = ["push", "remove", "rename", "mark", "lose its mirror", "rename and lose its mirror"]


class MadeUpMirrors(Mirrors):
    def __init__(self, folder):
        super().__init__(str(folder))
        self.missing = set()

    def is_usable(self, github_id):
        return github_id not in self.missing


class Nights:
    """Is the clock and the handler of each run."""

    def __init__(self, rng, folder, takes_new_snapshots, jobs):
        self.options, self.stop, self.output = replace(OPTIONS, jobs=jobs), threading.Event(), self
        self.rng, self.folder, self.takes_new_snapshots = rng, folder, takes_new_snapshots
        self.baseline, self.mirrors = str(folder / "baseline"), MadeUpMirrors(folder)
        self.repositories = {f"R_{number}": (f"r{number}", 1) for number in range(10)}
        self.day, self.failing, self.done = 0, set(), []
        self.run(budget=100)

    def change(self, github_id, event):
        name, commit = self.repositories[github_id]
        if event == "push":
            self.repositories[github_id] = (name, commit + 1)
        if event == "mark":
            with updating(self.baseline) as update:
                mark_for_redo(update, {github_id})
        if "mirror" in event:
            self.mirrors.missing.add(github_id)
        if event == "remove":
            del self.repositories[github_id]
        if "rename" in event:
            self.repositories[github_id] = (f"new-{name}", commit)
        if name not in dict(self.repositories.values()) and self.rng.random() < 0.5:
            self.repositories[f"{github_id}-successor"] = (name, 1)

    def plan(self):
        self.day += self.takes_new_snapshots
        records = [
            repository_record(name, github_id=github_id, commit=commit)
            for github_id, (name, commit) in self.repositories.items()
        ]
        started_at = f"{1900 + self.day}-01-01T03:00:00Z"
        new = write_snapshot(self.folder / "new", *whole(*records, started_at=started_at))
        recorder, comparison = begin_run(self.baseline, read_snapshot(new))
        return recorder, plan_jobs(comparison, self.options, self.mirrors)

    def run(self, budget=1):
        self.time = 0
        recorder, jobs = self.plan()
        run = Run(JobQueue(jobs, size=1, budget=budget), self, recorder, self, lambda: False)
        list(run.steps())
        assert run.error is None

    def handle(self, job):
        self.time += 1
        if key(job) in self.failing:
            return Outcome(job, Ending.FAILED, failure=JobFailed("timed out"))
        self.done.append(key(job))
        if not job.fetches:
            return Outcome(job, Ending.DONE, has_run_command=True)
        self.mirrors.missing.discard(job.github_id)
        cloned = Cloned("", job.entry.digest, 1, "main")
        return Outcome(job, Ending.DONE, cloned=cloned, seconds_of_work=self.rng.randrange(100))

    def now(self):
        return self.time

    def flush_to_disk(self):
        pass


def key(job):
    return job.github_id, job.is_restore


@pytest.mark.parametrize("jobs", [1, 4], ids=["by name", "longest first"])
@pytest.mark.parametrize("seed", range(SEEDS))
def test_every_healthy_job_is_reached_unless_it_waits_for_a_name(tmp_path, seed, jobs):
    rng = random.Random(seed)
    nights = Nights(rng, tmp_path, takes_new_snapshots=seed % 2, jobs=jobs)
    for github_id in list(nights.repositories):
        nights.change(github_id, rng.choice(EVENTS))
    _, jobs = nights.plan()
    nights.done.clear()

    nights.failing = set(map(key, jobs))  # At first the healthy ones fail too.
    for _ in range(rng.randrange(8)):
        nights.run()
    nights.failing = set(rng.sample(sorted(nights.failing), len(jobs) // 2))
    for _ in range(2 * len(jobs)):
        nights.run()

    blocked = {
        (f"{github_id}-successor", False)
        for github_id, is_restore in nights.failing
        if not is_restore
    }
    assert sorted(nights.done) == sorted(set(map(key, jobs)) - nights.failing - blocked)
    for place, (github_id, _) in enumerate(nights.done):
        if github_id.endswith("-successor"):
            assert (github_id.removesuffix("-successor"), False) in nights.done[:place]
