"""Decides which job starts next. It does no IO and is told the time, so nights can be simulated."""

from collections import defaultdict, deque
from collections.abc import Iterable, Sequence

from iris_batch.changes.comparison import Change
from iris_batch.foreach.jobs import Ending, Job, Outcome, changes_of
from iris_batch.waits import MOST_CLONE_FAILURES


class JobQueue:
    """Starts the jobs in their order, in three phases: removals, renames, and the rest.

    A removal or a rename holds its old name until it has succeeded, and a job that reuses the name
    waits. Otherwise the removal could delete the results of the name's new owner. A removal or a
    rename that has failed in an earlier run is in the last phase.
    """

    def __init__(
        self,
        jobs: Sequence[Job],
        *,
        size: int,
        budget: float,
        unknown: Iterable[Change] = (),
    ) -> None:
        """An `unknown` change holds its name too, if a later run may remove or rename it."""
        self.running: dict[str, Job] = {}  # By GitHub id.
        self.waiting: list[Job] = []  # For a name.
        self._queued = deque(jobs)
        self._to_try_alone: deque[Job] = deque()
        self._is_holding_back = False  # Until the running jobs have ended.
        self._job_without_company: Job | None = None
        self.size = size
        self._budget = budget
        self._phase = 0
        self._clone_failures = 0
        self._has_made_progress = False
        self._running_since_start: set[str] = set()
        self._holders: defaultdict[str, set[str]] = defaultdict(set)  # GitHub ids, by name.

        changes = changes_of(jobs)
        renames = [change for change in changes if change.kind == "renamed"]
        all_renames = _by_old_name(renames)
        failed_renames = _by_old_name(change for change in renames if change.known.job.failures)
        for change in changes:
            # In a circle that has both kinds, the renames that have failed hold their names.
            others = failed_renames if change.known.job.failures else all_renames
            self._hold_name_unless_in_circle(change, others)
        for change in unknown:
            if change.known.job.kind or not change.failure_reason:
                self._hold_name(change)

    @property
    def has_given_up_cloning(self) -> bool:
        return self._clone_failures >= MOST_CLONE_FAILURES

    def not_started(self) -> list[Job]:
        """Returns the jobs whose turn has not come, without those that wait for a name."""
        return [*self._to_try_alone, *self._queued]

    def start_jobs(self, now: float) -> list[Job]:
        """Returns the jobs to start now. If none starts and none is running, the run is over."""
        if now >= self._budget or self.has_given_up_cloning:
            return []
        if self._is_holding_back and self.running:
            return []
        self._is_holding_back = bool(self._to_try_alone)
        if self._to_try_alone:
            return [self._start(self._to_try_alone.popleft())]
        started = []
        while self._queued and len(self.running) < self.size:
            if not self._can_join_running_jobs(self._queued[0]):
                break
            job = self._queued.popleft()
            if self._must_wait(job):
                self.waiting.append(job)
            else:
                started.append(self._start(job))
        return started

    def wait_for_room(self, not_begun: Sequence[Job]) -> None:
        """Takes these jobs back, and starts none until the running ones have ended."""
        for job in reversed(not_begun):
            self._queued.appendleft(self.running.pop(job.github_id))
        self._is_holding_back = True

    def try_again_alone(self, job: Job, now: float) -> bool:
        """Takes back a job that may have lacked room or memory, unless it already ran alone."""
        if job is self._job_without_company or now >= self._budget:
            return False
        self._to_try_alone.append(self.running.pop(job.github_id))
        self._is_holding_back = True
        return True

    def job_ended(self, outcome: Outcome) -> None:
        job = self.running.pop(outcome.job.github_id)
        self._count_clone(outcome)
        # If a signal ends the run, the jobs that started before any progress count as failed.
        # A change that needed no work is not progress, and neither is a failed removal or rename.
        has_worked = job.fetches or outcome.has_run_command
        if has_worked and (not job.frees_a_name or outcome.ending is Ending.DONE):
            self._has_made_progress = True
        if job.frees_a_name and outcome.ending is Ending.DONE:
            self._holders[job.known.name.lower()].discard(job.github_id)
            self._queued.extendleft(reversed(self.waiting))
            self.waiting.clear()

    def has_run_since_start(self, job: Job) -> bool:
        """Returns whether the job started before any other had finished real work."""
        return job.github_id in self._running_since_start

    def _start(self, job: Job) -> Job:
        self._phase = max(self._phase, _phase(job))
        self._job_without_company = None if self.running else job
        self.running[job.github_id] = job
        if job.change and job.frees_a_name:
            self._hold_name(job.change)
        if not self._has_made_progress:
            self._running_since_start.add(job.github_id)
        return job

    def _count_clone(self, outcome: Outcome) -> None:
        if not outcome.job.fetches or self.has_given_up_cloning:
            return
        if outcome.cloned:
            self._clone_failures = 0
        elif outcome.ending is Ending.FAILED and not outcome.job.has_failed_before:
            self._clone_failures += 1

    def _can_join_running_jobs(self, job: Job) -> bool:
        if job.github_id in self.running:  # Its rename and its missing mirror are two jobs.
            return False
        return not self.running or _phase(job) <= self._phase

    def _hold_name_unless_in_circle(self, change: Change, renames: dict[str, Change]) -> None:
        # Renames that swap their names would wait for each other for ever.
        if change.kind == "removed" or (
            change.kind == "renamed" and not _is_in_circle(change, renames)
        ):
            self._hold_name(change)

    def _hold_name(self, change: Change) -> None:
        self._holders[change.before.name.lower()].add(change.github_id)

    def _must_wait(self, job: Job) -> bool:
        if job.kind in ("removed", "restore"):
            return False
        holders = self._holders.get(job.name.lower(), ())
        return any(holder != job.github_id for holder in holders)


def _phase(job: Job) -> int:
    if job.has_failed_before:
        return 2
    return {"removed": 0, "renamed": 1}.get(job.kind, 2)


def _by_old_name(renames: Iterable[Change]) -> dict[str, Change]:
    return {change.before.name.lower(): change for change in renames}


def _is_in_circle(rename: Change, renames_by_old_name: dict[str, Change]) -> bool:
    """Follows each new name to the rename that gives it up, and looks for a way back."""
    current = rename
    for _ in renames_by_old_name:
        following = renames_by_old_name.get(current.name.lower())
        if following is None or following is rename:
            return following is rename
        current = following
    return False
