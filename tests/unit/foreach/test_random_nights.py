"""Over many random nights no result stays stale, none starves, and `status` tells the truth.

The oracle is the stored result. The plan, the queue, the loop, the baseline and the other commands
are real. The clock and the work are made up. `make soak` uses real processes and real clones.
"""

import contextlib
import os
import random
import threading
from concurrent.futures import Future
from dataclasses import replace
from datetime import UTC, timedelta
from pathlib import Path

import pytest

from iris_batch.baseline.file import read_baseline
from iris_batch.changes.comparison import TO_CLONE, compare_with_baseline
from iris_batch.errors import JobFailed
from iris_batch.foreach.job_queue import JobQueue
from iris_batch.foreach.jobs import Ending, Outcome
from iris_batch.foreach.locks import locked_baseline
from iris_batch.foreach.loop import Run
from iris_batch.foreach.plan import plan_jobs
from iris_batch.foreach.storage import new_result
from iris_batch.foreach.storage.results import Results
from iris_batch.model import Cloned
from iris_batch.process.child import Exit
from iris_batch.snapshot.file import read_snapshot
from iris_batch.times import record_time
from tests.support import moved_clock
from tests.support.alert_model import AlertModel
from tests.support.jobs import OPTIONS, begin_run
from tests.support.moved_clock import MovedClock
from tests.support.random_organization import Organization, State
from tests.support.snapshots import write_snapshot

SEEDS = int(os.environ.get("NIGHT_SEEDS", "4"))
BAD_DAYS, CALM_DAYS = 24, 10
FILTERS = [{}, {"archived": False}, {"forks": False, "exclude": ["*x"], "archived": False}]
LISTINGS = ["whole"] * 5 + ["short", "refused", "cut off"]
REAL_RENAME = os.rename
HALF_WRITTEN = State("what a command", "has stored", "before it ended")


class Killed(BaseException):
    """It comes between two steps of storing a result."""


class WithoutThreads:
    """Runs each job at once, so that a seed always gives the same order of jobs and saves."""

    def __init__(self, size):
        pass

    def submit(self, function, job):
        future = Future()
        future.set_result(function(job))
        return future

    def shutdown(self):
        pass


class Nights:
    """Is the clock and the handler of each run, and keeps the results."""

    def __init__(self, rng, offline, *, hanging, all_changes):
        self.rng, self.offline, self.output = rng, offline, self
        self.options = replace(OPTIONS, all_changes=all_changes)
        self.organization, self.alert = Organization(rng), AlertModel()
        self.always_hang = set(list(self.organization.repositories)[:hanging])
        self.organization.only_pushed = self.always_hang
        self.results = {}  # By GitHub id.
        self.in_doubt = set()  # Only these may be pending.
        self.may_be_orphans = set()  # Their first job's start was never saved.
        self.done_by_hand = set()  # So `--results` has no part in their last analysis.
        self.during_try = None

    def iris(self, command, *words):
        return self.offline(command, "--baseline=baseline", *words)

    def run(self, folder, mishap_rate, listing, **rules):
        self.time, self.mishap_rate, self.stop = 0, mishap_rate, threading.Event()
        self.is_killed = self.has_signal = False
        self.began, self.succeeded, self.disturbed = set(), set(), set()
        self.take_snapshot(folder, mishap_rate, listing, rules)
        with locked_baseline("baseline"):
            self.stored = Results(str(folder / "results"))
            self.stored.remove_staging_of_dead_run()
            os.makedirs(self.stored.staging)
            recorder, comparison = begin_run("baseline", self.new, self.stored)
            for key in self.check_what_is_pending(comparison) - self.done_by_hand:
                right = state_of(self.new.entries[key])
                assert self.stored_results(key) == [(right.name, list(right[1:]))]
            jobs = plan_jobs(comparison, self.options, mirrors=None)
            self.queue = JobQueue(jobs, size=1, budget=OPTIONS.budget)
            run = Run(self.queue, self, recorder, self, lambda: self.has_signal, self.stored)
            with contextlib.suppress(Killed):
                for _ in run.steps():
                    if self.is_killed:
                        break
        self.is_killed = False
        assert run.error is None
        self.may_be_orphans |= self.began - self.alert.recorded

    def take_snapshot(self, folder, mishap_rate, listing, rules):
        started_at = record_time(MovedClock.now(UTC))
        records = self.organization.snapshot(started_at, mishap_rate, listing, **rules)
        self.new = read_snapshot(write_snapshot(folder / "new", *records))
        self.organization.change(mishap_rate / 2)

    def check_what_is_pending(self, comparison):
        """Returns the ids of those that are up to date."""
        read = {key: state_of(entry) for key, entry in self.new.digested().items()}
        right = {key for key, state in read.items() if self.results.get(key) == state}
        pending = read.keys() & {change.github_id for change in comparison.changes}
        self.in_doubt |= read.keys() - right
        assert read.keys() - pending <= right, "a stale result is not pending"
        assert pending <= self.in_doubt, "finished work is repeated"
        self.alert.snapshot_recorded(self.new, read.keys() - pending, right)
        return read.keys() - pending

    def handle(self, job):
        github_id = job.github_id
        self.time += 1
        self.began.add(github_id)
        self.in_doubt |= {github_id, *job.at_risk}
        if job.at_risk:
            self.disturbed |= {github_id, *job.at_risk}
        if self.happens(0.3):
            self.try_one(self.rng.choice([github_id, *sorted(self.alert.recorded)[-2:]]))
        if self.happens(0.3):
            words = [["ack", "new", github_id], ["forget", github_id], ["diff", "new", "--update"]]
            assert self.iris(*self.rng.choice(words)).status == 2
        outcome = self.analyze(job)
        self.is_killed = self.happens(0.4)
        if self.is_killed and outcome.has_run_command and self.rng.random() < 0.5:
            self.results[github_id] = HALF_WRITTEN
        return self.with_result_folder(outcome)

    def with_result_folder(self, outcome):
        folder = Path(new_result.create(self.stored.staging))
        is_whole = outcome.ending is Ending.DONE and outcome.cloned and not self.has_signal
        result = self.analyzed if is_whole else HALF_WRITTEN
        (folder / "result").write_text("\n".join(result))
        if is_whole and not self.is_killed:
            self.done_by_hand.discard(outcome.job.github_id)
        return replace(outcome, result_folder=str(folder), has_result=outcome.cloned is not None)

    def stored_results(self, github_id):
        """Returns the name of each of its folders, with the digest and the branch in it."""
        files = Path("results").glob(f"*@{github_id}/result")
        return [(f.parent.name.split("@")[0], f.read_text().split("\n")[1:]) for f in files]

    def rename_unless_killed(self, source, target):
        if self.is_killed and self.rng.random() < 0.4:
            raise Killed
        REAL_RENAME(source, target)

    def analyze(self, job):
        github_id, cloned = job.github_id, None
        if github_id in self.always_hang or self.happens(0.2):
            self.time += OPTIONS.time_limit
            return Outcome(job, Ending.FAILED, failure=JobFailed("timed out"))
        if job.fetches:  # The server finds a repository by its name, whatever its id.
            result = self.organization.named(job.change.name)
            if result is None:
                return Outcome(job, Ending.FAILED, failure=JobFailed("clone failed: not_found"))
            cloned = Cloned("", result.digest, 1, result.default_branch)
            self.results[github_id] = self.analyzed = result
        elif job.change.kind == "renamed":
            self.results[github_id] = self.results[github_id]._replace(name=job.change.name)
            return Outcome(job, self.exit_with_0(job))
        else:
            self.results.pop(github_id, None)
        if self.happens(0.8):
            self.results[github_id] = HALF_WRITTEN
            return Outcome(job, Ending.FAILED, failure=JobFailed("status 1"), has_run_command=True)
        self.has_signal = self.happens(0.2)  # The command gets it too, and exits with 0.
        return Outcome(job, self.exit_with_0(job), cloned=cloned, has_run_command=True)

    def exit_with_0(self, job):
        if not self.has_signal:
            self.succeeded.add(job)
        return Ending.DONE

    def acknowledge_by_hand(self):
        """Between two runs, the user does one pending repository's work and runs `ack`."""
        comparison = compare_with_baseline(read_baseline("baseline"), self.new)
        to_do = [c for c in comparison.of(*TO_CLONE) if c.github_id not in self.always_hang]
        if not to_do:
            return
        self.check_what_is_pending(comparison)
        github_id = self.rng.choice(to_do).github_id
        self.results[github_id] = state_of(self.new.entries[github_id])
        assert self.iris("ack", "new", github_id, "--max-removals=99").status == 0
        self.alert.acknowledged(github_id)
        self.done_by_hand.add(github_id)
        if self.new.last:  # With a snapshot that is cut off, a mark stays.
            self.in_doubt.discard(github_id)

    def try_one(self, github_id, meanwhile=lambda: None):
        def command():
            self.in_doubt.add(github_id)
            meanwhile()
            self.results[github_id] = HALF_WRITTEN
            self.in_doubt.add(github_id)
            self.disturbed.add(github_id)
            if github_id not in self.alert.recorded:
                self.may_be_orphans.add(github_id)

        self.during_try = command
        tried = self.iris("foreach", "new", "--try", github_id, "--", "true")
        assert tried.status in (0, 2), tried.stderr  # It is refused if `new` has no digest for it.

    def run_command_of_try(self, *_):
        self.during_try()
        return Exit(0)

    def snooze_one(self):
        github_id, days = self.rng.choice(sorted(self.alert.names)), self.rng.choice([0, 2, 9, 99])
        if self.iris("snooze", github_id, f"--for={days}d").status == 0:
            self.alert.snoozed_until[github_id] = MovedClock.now(UTC) + timedelta(days)

    def check_status(self):
        hours = self.rng.choice([12, 26, 50, 50, 100, 250, 750])
        result = self.iris("status", "--format=jsonl", f"--max-age={hours}h")
        self.alert.check(result, MovedClock.now(UTC), timedelta(hours=hours))
        return result.status

    def happens(self, weight):
        return self.rng.random() < weight * self.mishap_rate

    def now(self):
        return self.time

    def flush_to_disk(self):
        """Is called before each save."""
        self.time += 0.3  # So slow that some saves are left out.
        self.alert.recorded |= self.began | self.queue.running.keys()
        for job in self.succeeded:
            if job.change.kind == "removed":
                self.alert.drop(job.github_id)
            else:
                self.alert.acknowledged(job.github_id)
            if job.github_id not in self.disturbed:
                self.in_doubt.discard(job.github_id)
        self.began, self.succeeded = set(), set()


def state_of(entry):
    return State(entry.name, entry.digest, entry.default_branch)


def let_pass(hours):
    MovedClock.moved_by += timedelta(hours=hours)


def live_a_bad_day(nights, folder, rules, listing, is_job_dead):
    rng = nights.rng

    def nightly_job():
        is_filter_lifted = rng.random() < 0.1
        nights.run(folder, 0.25, listing, **({} if is_filter_lifted else rules))

    if is_job_dead:
        pass
    elif rng.random() < 0.15 and (
        tried := sorted(nights.new.digested().keys() & nights.alert.recorded)
    ):
        nights.try_one(rng.choice(tried), meanwhile=nightly_job)
    else:
        nightly_job()
    let_pass(hours=1)
    if rng.random() < 0.3:
        nights.take_snapshot(folder, 0.25, listing, rules)
        nights.acknowledge_by_hand()
    let_pass(hours=2)
    nights.organization.change(0.3)
    if rng.random() < 0.4:
        nights.run(folder, 0.25, listing, **rules, include=["*a"])
    if rng.random() < 0.6:
        nights.snooze_one()
    let_pass(hours=3.5)


@pytest.mark.parametrize("seed", range(SEEDS))
def test_each_result_is_right_unless_it_is_pending_and_status_agrees(
    tmp_path, offline, monkeypatch, seed
):
    rng = random.Random(seed)
    nights = Nights(rng, offline, hanging=seed % 3 * 2, all_changes=bool(seed % 2))
    moved_clock.install(monkeypatch.setattr)
    monkeypatch.setattr(MovedClock, "moved_by", timedelta())
    monkeypatch.setattr("iris_batch.foreach.loop.ThreadPoolExecutor", WithoutThreads)
    monkeypatch.setattr("iris_batch.foreach.handler.run_program", nights.run_command_of_try)
    monkeypatch.setattr(os, "rename", nights.rename_unless_killed)
    rules, listing, is_job_dead, statuses = FILTERS[seed % 5 % 3], "whole", False, set()

    nights.run(tmp_path, 0.25, "whole")
    for _ in range(BAD_DAYS):
        let_pass(hours=17.5)
        if rng.random() < 0.4:  # So each of these conditions lasts for a few days.
            listing, is_job_dead = rng.choice(LISTINGS), rng.random() < 0.2
        live_a_bad_day(nights, tmp_path, rules, listing, is_job_dead)
        statuses.add(nights.check_status())
    for _ in range(CALM_DAYS):
        let_pass(hours=17.5)
        nights.run(tmp_path, 0, "whole")
        let_pass(hours=6.5)
        statuses.add(nights.check_status())

    truth = nights.organization.repositories
    ignored = nights.always_hang | (nights.may_be_orphans - truth.keys())
    results = {key: result for key, result in nights.results.items() if key not in ignored}
    assert results == {key: truth[key] for key in truth.keys() - nights.always_hang}
    stored = {path.name for path in Path("results").glob("*@*")}
    assert stored <= {f"{state.name}@{key}" for key, state in truth.items()}
    for key in truth.keys() - nights.always_hang - nights.done_by_hand:
        assert nights.stored_results(key) == [(truth[key].name, list(truth[key][1:]))]
    assert 1 in statuses and (0 in statuses or nights.always_hang)
