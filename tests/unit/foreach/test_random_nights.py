"""Over many random nights no result stays stale, none starves, and no work is repeated.

The oracle is the stored result. The plan, the queue, the loop, the baseline, `--try` and `status`
are real. The clock and the work are made up. `make soak` uses real processes and real clones.
"""

import itertools
import random
import re
import threading
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import pytest

from iris_batch.errors import JobFailed
from iris_batch.foreach.job_queue import JobQueue
from iris_batch.foreach.jobs import Ending, Outcome
from iris_batch.foreach.loop import Run
from iris_batch.foreach.plan import plan_jobs
from iris_batch.foreach.recorder import Recorder
from iris_batch.model import Cloned
from iris_batch.snapshot.file import read_snapshot
from iris_batch.times import record_time
from tests.support.jobs import OPTIONS
from tests.support.snapshots import failure, repository_record, whole, write_snapshot

TIME_LIMIT, BUDGET, LAST_DAY = OPTIONS.time_limit, OPTIONS.budget, 32
ANY_EVENT = ["push"] * 3 + ["undo"] * 3 + ["switch", "rename", "delete"]
# A switch that comes after the snapshot, and is undone before the next, is a documented race.
DURING_A_RUN = ["push"] * 5 + ["rename", "delete"]


class State(NamedTuple):
    """A repository as it is, and also a result: what that was made from."""

    name: str
    digest: str
    default_branch: str


class Organization:
    def __init__(self, rng):
        self.rng, self.numbers = rng, itertools.count(1)
        self.repositories, self.earlier = {}, {}  # States, by GitHub id.
        for _ in range(12):
            self.create(f"r{next(self.numbers)}")

    def new_digest(self):
        return f"v1:{next(self.numbers):064x}"

    def create(self, name):
        self.repositories[f"R_{next(self.numbers)}"] = State(name, self.new_digest(), "main")

    def named(self, name):
        return next((state for state in self.repositories.values() if state.name == name), None)

    def change(self, rate, events, only_pushed):
        for github_id, state in list(self.repositories.items()):
            if self.rng.random() >= rate:
                continue
            event = "push" if github_id in only_pushed else self.rng.choice(events)
            earlier, self.earlier[github_id] = self.earlier.get(github_id, state), state
            if event == "delete":
                del self.repositories[github_id]
                self.create(f"r{next(self.numbers)}")
            elif event == "undo" and self.named(earlier.name) in (None, state):
                self.repositories[github_id] = earlier
            elif event == "switch":
                self.repositories[github_id] = state._replace(
                    default_branch=f"b{next(self.numbers)}"
                )
            elif event == "rename":
                self.repositories[github_id] = state._replace(name=f"r{next(self.numbers)}")
            else:
                self.repositories[github_id] = state._replace(digest=self.new_digest())
            if not self.named(state.name) and self.rng.random() < 0.3:
                self.create(state.name)

    def snapshot(self, day, mishap_rate):
        records = [
            repository_record(name, github_id=github_id, digest=digest, default_branch=branch)
            for github_id, (name, digest, branch) in self.repositories.items()
        ]
        unread = [record for record in records if self.rng.random() < mishap_rate / 2]
        read = [record for record in records if record not in unread]
        if day > 1 and self.rng.random() < mishap_rate / 2:
            return read  # It is cut off.
        failures = [failure(r["repository"]) | {"github_id": r["github_id"]} for r in unread]
        started_at = record_time(datetime.now(UTC) - timedelta(days=LAST_DAY - day))
        return whole(*read, failures=failures, started_at=started_at)


class Analyzer:
    """Is the clock and the handler of a run, and keeps the results and the model."""

    def __init__(self, rng, folder, offline, *, hanging, all_changes):
        self.rng, self.folder, self.offline = rng, folder, offline
        self.organization, self.options = (
            Organization(rng),
            replace(OPTIONS, all_changes=all_changes),
        )
        self.always_hang = set(list(self.organization.repositories)[:hanging])
        self.output, self.results = self, {}
        self.acknowledged = {}  # By GitHub id: what the last saved success was made from.
        self.in_doubt = set()  # A job or a try has begun since then.
        self.counts_from = {}  # The day on which it was last up to date, or else first listed.
        self.lost_in_a_kill = set()  # Their start may not have been saved.

    def night(self, day, mishap_rate):
        self.time, self.mishap_rate, self.stop = 0, mishap_rate, threading.Event()
        self.began, self.succeeded, self.is_killed, self.has_signal = set(), {}, False, False
        records = self.organization.snapshot(day, mishap_rate)
        new = read_snapshot(write_snapshot(self.folder / "new", *records))
        if new.started_at:  # A snapshot that is cut off counts as the latest one before it.
            self.day = day
        self.observe(new)
        self.change_organization(mishap_rate / 2, DURING_A_RUN)
        recorder = Recorder(str(self.folder / "baseline"), new, 20, on_wait=lambda: None)
        self.check_that_the_rest_is_right(recorder.comparison)
        jobs = plan_jobs(recorder.comparison, self.options, mirrors=None)
        queue = JobQueue(jobs, size=1, budget=BUDGET)
        run = Run(queue, self, recorder, self, has_signal_come=lambda: self.has_signal)
        for ended in run.steps():
            if ended and self.is_killed:
                break
        assert run.error is None
        self.lost_in_a_kill |= self.began

    def observe(self, new):
        for github_id, entry in new.entries.items():
            self.counts_from.setdefault(github_id, self.day)
            if (
                self.acknowledged.get(github_id) == state_of(entry)
                and github_id not in self.in_doubt
            ):
                self.counts_from[github_id] = self.day
        for github_id in self.counts_from.keys() - new.entries.keys() if new.last else ():
            if github_id not in self.acknowledged and github_id not in self.in_doubt:
                del self.counts_from[github_id]

    def check_that_the_rest_is_right(self, comparison):
        pending = {change.github_id for change in comparison.changes}
        for github_id, entry in comparison.new.digested().items():
            assert github_id in pending or self.results[github_id] == state_of(entry)

    def check_status(self):
        days = self.rng.choice([0, 0, 1, 2, 4, 9, 30])
        overdue = sum(self.day - day > days for day in self.counts_from.values())
        max_age = f"--max-age={LAST_DAY - self.day + days + 0.5}d"
        result = self.offline("status", "--baseline=baseline", max_age)
        counted = re.search(r"(\w+) (is|are) overdue", result.stdout)[1]
        assert (result.status, counted) == (min(overdue, 1), str(overdue or "None"))
        return result.status

    def change_organization(self, rate, events):
        # A kill before a job's start is saved, followed by an undone push, is a documented race.
        self.organization.change(rate, events, only_pushed=self.always_hang | self.lost_in_a_kill)

    def try_one(self):
        github_id = self.rng.choice(sorted(self.acknowledged) or ["none"])
        tried = self.offline(
            "foreach", "--baseline=baseline", "new", "--try", github_id, "--", "true"
        )
        if tried.status == 0:
            self.results[github_id] = State("the output", "of a script", "that is being debugged")
            self.in_doubt.add(github_id)

    def handle(self, job):
        github_id, may_repeat = job.github_id, job.github_id in self.in_doubt
        self.time += 1
        self.in_doubt.add(github_id)
        self.began.add(github_id)
        if github_id in self.always_hang or self.happens(0.2):
            self.time += TIME_LIMIT
            return Outcome(job, Ending.FAILED, failure=JobFailed("timed out"))
        cloned, result = None, None
        if job.fetches:  # The server finds a repository by its name, whatever its id.
            result = self.organization.named(job.change.name)
            if result is None:
                return Outcome(job, Ending.FAILED, failure=JobFailed("clone failed: not_found"))
            cloned = Cloned("", result.digest, 1, has_default_branch=True)
        elif job.change.kind == "renamed" and self.options.all_changes:
            result = self.results[github_id]._replace(name=job.change.name)
        elif job.change.kind == "renamed":  # The command is not run.
            result = self.results[github_id]

        if job.fetches and result == self.results.get(github_id) and not may_repeat:
            return Outcome(job, Ending.INTERRUPTED, error=AssertionError(f"{result} is repeated"))
        self.results[github_id] = result
        self.is_killed = self.happens(0.3)
        if self.happens(0.8):
            return Outcome(job, Ending.FAILED, failure=JobFailed("status 1"), has_run_command=True)
        if self.happens(0.2):  # The command gets the signal too, and exits with 0.
            self.has_signal = True
        else:
            self.succeeded[github_id] = result and state_of(job.change.after)._replace(
                digest=result.digest
            )
        return Outcome(job, Ending.DONE, cloned=cloned, has_run_command=True)

    def happens(self, weight):
        return self.rng.random() < weight * self.mishap_rate

    def now(self):
        return self.time

    def flush_to_disk(self):
        """Is called before each save."""
        self.time += 0.3  # So slow that some saves are left out.
        for github_id, state in self.succeeded.items():
            self.in_doubt.discard(github_id)
            self.acknowledged[github_id], self.counts_from[github_id] = state, self.day
            if state is None:
                del self.acknowledged[github_id], self.counts_from[github_id]
        self.lost_in_a_kill -= self.began
        self.began, self.succeeded = set(), {}


def state_of(entry):
    return State(entry.name, entry.digest, entry.default_branch)


@pytest.mark.parametrize("seed", range(12))
def test_each_result_is_right_unless_it_is_pending_and_status_agrees(tmp_path, offline, seed):
    rng = random.Random(seed)
    analyzer = Analyzer(rng, tmp_path, offline, hanging=seed % 3 * 2, all_changes=bool(seed % 2))
    statuses = set()
    for day in range(1, LAST_DAY + 1):
        is_calm = day > 24
        analyzer.night(day, mishap_rate=0 if is_calm else 0.25)
        if not is_calm:
            analyzer.change_organization(0.3, ANY_EVENT)
        if not is_calm and rng.random() < 0.2:
            analyzer.try_one()
        statuses.add(analyzer.check_status())

    truth = analyzer.organization.repositories
    results = {github_id: result for github_id, result in analyzer.results.items() if result}
    assert results == {key: truth[key] for key in truth.keys() - analyzer.always_hang}
    assert 1 in statuses and (0 in statuses or analyzer.always_hang)
