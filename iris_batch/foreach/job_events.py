"""Chooses the transition of a repository's record for the start and the end of a job. No IO."""

from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from iris_batch.baseline import transitions
from iris_batch.baseline.record import NOT_KNOWN, Known, OvertakenSnapshot
from iris_batch.changes.comparison import Change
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

    def apply(self, event: Start | Outcome) -> None:
        """Records the start or the end of a job."""
        job = event.job
        known = self.by_id.get(job.github_id)
        if known is None:  # Someone has replaced the file, and the next snapshot adds it.
            return
        if job.change is None:
            self.by_id[job.github_id] = _after_restore_event(known, event)
        elif isinstance(event, Start):
            self.by_id[job.github_id] = transitions.job_began(
                known, job.change.kind, job.entry, self.time, exact_time(event.started_at)
            )
            self._put_namesakes_in_doubt(job)
        else:
            self._end(known, job.change, event)

    def _put_namesakes_in_doubt(self, job: Job) -> None:
        """Makes the other repositories with the job's old or new name pending.

        The command for a removal or a rename may delete or move the result under either name.
        """
        old_name, new_name = job.known.name.lower(), job.name.lower()
        for github_id in job.at_risk:
            name = self.by_id.get(github_id, NOT_KNOWN).name.lower()
            if name in (old_name, new_name):
                self._put_in_doubt(github_id)
            if name == old_name:  # A rename then moves the other one's result in place of its own.
                self._put_in_doubt(job.github_id)

    def _put_in_doubt(self, github_id: str) -> None:
        if known := self.by_id.get(github_id):
            self.by_id[github_id] = transitions.result_put_in_doubt(known)

    def _end(self, known: Known, change: Change, outcome: Outcome) -> None:
        if outcome.failure:
            self.by_id[change.github_id] = transitions.job_failed(known, outcome.failure.how)
        elif outcome.ending is not Ending.DONE:
            self.by_id[change.github_id] = transitions.job_was_interrupted(known, change.known.job)
        elif change.kind == "removed":
            self.by_id.pop(change.github_id, None)
        else:
            if outcome.cloned:
                known = transitions.restore_succeeded(known)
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


def _after_restore_event(known: Known, event: Start | Outcome) -> Known:
    if isinstance(event, Start):
        return transitions.restore_began(known, exact_time(event.started_at))
    if event.ending is Ending.DONE:
        return transitions.restore_succeeded(known)
    if event.ending in (Ending.DISCARDED, Ending.FAILED):
        return known
    return transitions.restore_was_interrupted(known, event.job.known)


def _what_was_analyzed(outcome: Outcome) -> Entry:
    """Returns the snapshot's entry, corrected by what has happened between it and the clone."""
    entry, cloned = outcome.job.entry, outcome.cloned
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
