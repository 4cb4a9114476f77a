"""Over many random nights no change is lost, none starves, and finished work is not repeated.

The plan, the queue, the loop and the baseline are real. The clock and the work are made up.
`make soak` does the same with real processes and real clones.
"""

import contextlib
import itertools
import random
import threading

import pytest

from iris_batch.foreach.job_queue import JobQueue
from iris_batch.foreach.jobs import Cloned, Ending, JobFailed, Options, Outcome
from iris_batch.foreach.loop import Run
from iris_batch.foreach.plan import plan_jobs
from iris_batch.foreach.recorder import Recorder
from iris_batch.snapshot.file import read_snapshot
from tests.support.snapshots import failure, on_day, repository_record, write_snapshot

TIME_LIMIT, BUDGET = 4, 12
OPTIONS = Options(
    command=None,
    clone=True,
    mirrors=None,
    logs=None,
    jobs=1,
    time_limit=TIME_LIMIT,
    budget=BUDGET,
    all_changes=True,
    pass_token=False,
)


class Killed(BaseException):
    pass


class Organization:
    def __init__(self, rng):
        self.rng, self.numbers = rng, itertools.count(1)
        self.repositories = {}  # The name and the digest, by GitHub id.
        for _ in range(12):
            self.create(f"r{next(self.numbers)}")

    def new_digest(self):
        return f"v1:{next(self.numbers):064x}"

    def create(self, name):
        self.repositories[f"R_{next(self.numbers)}"] = (name, self.new_digest())

    def change(self, rate, must_stay):
        for github_id, (name, digest) in list(self.repositories.items()):
            if self.rng.random() >= rate:
                continue
            event = self.rng.choice(["push"] * 5 + ["rename", "delete"])
            if event == "push" or github_id in must_stay:
                self.repositories[github_id] = (name, self.new_digest())
                continue
            if event == "rename":
                self.repositories[github_id] = (f"r{next(self.numbers)}", digest)
            else:
                del self.repositories[github_id]
            if self.rng.random() < 0.6:
                self.create(name)

    def snapshot(self, day, mishap_rate):
        records = [
            repository_record(name, github_id=github_id, digest=digest)
            for github_id, (name, digest) in self.repositories.items()
        ]
        unread = [record for record in records if self.rng.random() < mishap_rate / 2]
        read = [record for record in records if record not in unread]
        if self.rng.random() < mishap_rate / 2:
            return read  # It is cut off.
        failures = [failure(r["repository"]) | {"github_id": r["github_id"]} for r in unread]
        return on_day(day, *read, failures=failures)


class Analyzer:
    """Is the clock, the listener and the work of a run, and keeps the results."""

    def __init__(self, rng, organization, folder):
        self.rng, self.organization, self.folder = rng, organization, folder
        self.results = {}
        self.always_hang = set(list(organization.repositories)[:4])
        self.may_repeat = set()  # Their work was done, but was interrupted or not saved.

    def night(self, day, mishap_rate):
        self.time, self.mishap_rate = 0, mishap_rate
        self.unsaved, self.is_killed, self.has_signal = set(), False, False
        records = self.organization.snapshot(day, mishap_rate)
        new = read_snapshot(write_snapshot(self.folder / "new", *records))
        self.change_organization(mishap_rate / 2)  # Between the snapshot and the clones.
        recorder = Recorder(str(self.folder / "baseline"), new, 20, on_wait=lambda: None)
        comparison = recorder.comparison
        self.check_that_the_rest_is_right(comparison)
        jobs = plan_jobs(comparison, OPTIONS, mirrors=None)
        run = Run(
            jobs=JobQueue(jobs, size=1, budget=BUDGET),
            handle=self.handle,
            recorder=recorder,
            listener=self,
            clock=self,
            stop=threading.Event(),
            has_signal_come=lambda: self.has_signal,
        )
        with contextlib.suppress(Killed):
            assert run.run() is None
        self.may_repeat |= self.unsaved

    def check_that_the_rest_is_right(self, comparison):
        to_clone = {change.github_id for change in comparison.of("added", "changed")}
        for github_id, entry in comparison.new.digested().items():
            assert github_id in to_clone or self.results[github_id][1] == entry.digest

    def change_organization(self, rate):
        # The baseline cannot know of a new repository whose start a kill kept from being saved.
        self.organization.change(rate, must_stay=self.always_hang | self.may_repeat)

    def handle(self, job):
        github_id, name = job.github_id, job.change.name
        self.time += 1
        if github_id in self.always_hang or self.happens(0.2):
            self.time += TIME_LIMIT
            return Outcome(job, Ending.FAILED, failure=JobFailed("timed out"))
        if self.happens(0.5):
            return Outcome(job, Ending.FAILED, failure=JobFailed("status 1"))
        cloned, result = None, None
        if job.fetches:  # The server finds a repository by its name, whatever its id.
            digest = dict(self.organization.repositories.values()).get(name)
            if digest is None:
                return Outcome(job, Ending.FAILED, failure=JobFailed("clone failed: not_found"))
            cloned, result = Cloned("", digest, 1, has_default_branch=True), (name, digest)
        elif job.change.kind == "renamed":
            result = (name, self.results.get(github_id, "--")[1])

        if result and result == self.results.get(github_id) and github_id not in self.may_repeat:
            return Outcome(job, Ending.INTERRUPTED, error=AssertionError(f"{name} is repeated"))
        self.results[github_id] = result
        self.may_repeat.discard(github_id)
        self.unsaved.add(github_id)
        self.is_killed = self.happens(0.3)
        if self.happens(0.2):
            self.has_signal = True
            self.may_repeat.add(github_id)
            return Outcome(job, Ending.INTERRUPTED, cloned=cloned)
        return Outcome(job, Ending.DONE, cloned=cloned, has_run_command=True)

    def happens(self, weight):
        return self.rng.random() < weight * self.mishap_rate

    def now(self):
        return self.time

    def job_ended(self, outcome):
        if self.is_killed:
            raise Killed

    def tick(self):
        pass

    def before_save(self):
        self.time += 0.3  # So slow that some saves are left out.
        self.unsaved.clear()

    def right_results(self):
        results = {key: result for key, result in self.results.items() if result}
        truth = self.organization.repositories
        return results, {key: truth[key] for key in truth.keys() - self.always_hang}


@pytest.mark.parametrize("seed", range(12))
def test_the_results_end_as_the_truth_although_four_always_hang(tmp_path, seed):
    rng = random.Random(seed)
    analyzer = Analyzer(rng, Organization(rng), tmp_path)
    for day in range(1, 25):
        analyzer.night(day, mishap_rate=0.25)
        analyzer.change_organization(0.2)
    for day in range(25, 31):
        analyzer.night(day, mishap_rate=0)
    results, truth = analyzer.right_results()
    assert results == truth
