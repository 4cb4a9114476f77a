"""Chooses the transition of a repository's record for the start and the end of a job. No IO."""

from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from iris_batch.baseline import transitions
from iris_batch.baseline.record import NOT_KNOWN, Known, OvertakenSnapshot
from iris_batch.foreach.jobs import Ending, Job, Outcome
from iris_batch.snapshot.file import Entry, Snapshot
from iris_batch.times import exact_time


class Start(NamedTuple):
    job: Job
    started_at: datetime


@dataclass
class Records:
    """Applies a run's events, in their order, to a copy of the baseline's records."""

    by_id: dict[str, Known]
    new: Snapshot
    time: str | None  # What is recorded as the start of that snapshot.

    def apply(self, event: Start | Outcome, *, is_taken_over: bool) -> None:
        """Records the start or the end of a job.

        The job is taken over if another command has acknowledged or forgotten its repository.
        """
        job = event.job
        known = self.by_id.get(job.github_id)
        if job.is_restore:
            if known and not is_taken_over:
                self.by_id[job.github_id] = _after_restore_event(known, event)
        elif isinstance(event, Start):
            if not is_taken_over:
                self._begin(known or NOT_KNOWN, job, event.started_at)
            self._put_namesakes_in_doubt(job)
        elif is_taken_over or known is None or known.job.kind is None:  # Its start is gone.
            self._end_taken_over(known, event)
        else:
            self._end(known, event)

    def _begin(self, known: Known, job: Job, started_at: datetime) -> None:
        self.by_id[job.github_id] = transitions.job_began(
            known, job.change.kind, job.change.after, self.time, exact_time(started_at)
        )

    def _put_namesakes_in_doubt(self, job: Job) -> None:
        """Makes the other repositories with the job's old or new name pending.

        The command for a removal or a rename may delete or move the result under either name.
        """
        old_name, new_name = job.change.before.name.lower(), job.change.name.lower()
        for github_id in job.at_risk:
            name = self.by_id.get(github_id, NOT_KNOWN).name.lower()
            if name in (old_name, new_name):
                self._put_in_doubt(github_id)
            if name == old_name:  # A rename then moves the other one's result in place of its own.
                self._put_in_doubt(job.github_id)

    def _put_in_doubt(self, github_id: str) -> None:
        if known := self.by_id.get(github_id):
            self.by_id[github_id] = transitions.result_put_in_doubt(known)

    def _end(self, known: Known, outcome: Outcome) -> None:
        change = outcome.job.change
        if outcome.failure:
            self.by_id[change.github_id] = transitions.job_failed(known, outcome.failure.how)
        elif outcome.ending is not Ending.DONE:
            self.by_id[change.github_id] = transitions.job_was_interrupted(known, change.known.job)
        elif change.kind == "removed":
            self.by_id.pop(change.github_id, None)
        else:
            analyzed, overtaken = _what_was_analyzed(outcome), None
            # A snapshot that is cut off could not be told from a later one with the same digests.
            if analyzed.digest != change.after.digest and self.new.last:
                overtaken = OvertakenSnapshot(change.after.digest, self.new.fingerprint)
            self.by_id[change.github_id] = transitions.job_succeeded(
                known,
                change.kind,
                analyzed,
                self.time,
                seconds=outcome.seconds_of_work,
                overtaken=overtaken,
                as_planned=change.known,
            )

    def _end_taken_over(self, known: Known | None, outcome: Outcome) -> None:
        """Keeps what the other command recorded, unless this job may have changed the result."""
        job = outcome.job
        if outcome.ending is Ending.SKIPPED:
            return
        if outcome.ending is Ending.DONE:
            if known and _has_left_another_result(outcome, known):
                self._put_in_doubt(job.github_id)
            return
        if known is None and job.change.kind == "removed":
            known = transitions.found_pending(job.change.known, "removed", name="")
        if known:  # Otherwise it is forgotten, and the next snapshot adds it.
            self._begin(transitions.result_put_in_doubt(known), job, outcome.started_at)
            self._end(self.by_id[job.github_id], outcome)


def _after_restore_event(known: Known, event: Start | Outcome) -> Known:
    if isinstance(event, Start):
        return transitions.restore_began(known, exact_time(event.started_at))
    if event.ending is Ending.DONE:
        return transitions.restore_succeeded(known)
    if event.ending in (Ending.SKIPPED, Ending.FAILED):
        return known
    return transitions.restore_was_interrupted(known, event.job.change.known)


def _what_was_analyzed(outcome: Outcome) -> Entry:
    """Returns the snapshot's entry, corrected by what has happened between it and the clone."""
    entry, cloned = outcome.job.change.after, outcome.cloned
    if cloned is None:
        return entry
    # If the branch's name is not UTF-8, the API may spell it differently from the clone. Recording
    # the clone's spelling would then make the repository changed every night.
    is_comparable = (
        cloned.default_branch and "\N{REPLACEMENT CHARACTER}" not in cloned.default_branch
    )
    return entry._replace(
        digest=cloned.digest,
        branches=cloned.branches,
        default_branch=cloned.default_branch if is_comparable else entry.default_branch,
    )


def _has_left_another_result(outcome: Outcome, acknowledged: Known) -> bool:
    analyzed, recorded = _what_was_analyzed(outcome), acknowledged.as_entry()
    if analyzed.name != recorded.name:  # After a removal it has no name.
        return True
    if outcome.cloned is None:  # Only the command knows which commits it has seen.
        return False
    return (analyzed.digest, analyzed.default_branch) != (recorded.digest, recorded.default_branch)
