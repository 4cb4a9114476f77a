"""Every change to a repository's record, as a function that is named for its event. No IO.

docs/architecture.md draws the states. `time` is the start of a snapshot, and `now` is the time on
this machine, with microseconds.
"""

from collections.abc import Callable

from iris_batch.baseline.record import (
    HELD_BACK,
    KILLED,
    MISSING,
    Findings,
    Kind,
    Known,
    OvertakenSnapshot,
    Result,
    UnfinishedJob,
    WhyUnknown,
)
from iris_batch.snapshot.file import Entry

# What a snapshot finds.


def listed_without_result(known: Known, entry: Entry, time: str | None) -> Known:
    """Until its first job, a repository has no name but its present one."""
    findings = known.findings._replace(listed_at=known.findings.listed_at or time)
    return known._replace(name=entry.name, remote_url=entry.remote_url, findings=findings)


def found_up_to_date(known: Known, entry: Entry, time: str | None) -> Known:
    """Is called only if nothing is pending for the repository. It ends a snooze."""
    result = known.result
    assert result
    if result.overtaken:  # The result is of a clone that is newer than this entry.
        result = result._replace(read_at=time)
    else:
        result = _result_of(entry, result, read_at=time, handled_at=result.handled_at)
    return _up_to_date(known, entry, result)


def found_pending(known: Known, kind: Kind, name: str) -> Known:
    findings = Findings(known.findings.listed_at, new_name=_new_name(known, name), pending=kind)
    return known._replace(findings=findings)


def found_unknown(known: Known, why: WhyUnknown, name: str) -> Known:
    """Its read has failed, or its removal is held back."""
    new_name = _new_name(known, name)
    if known.findings.pending == "renamed" and new_name != known.findings.new_name:
        known = result_put_in_doubt(known)  # A job may have moved it to the name in between.
    findings = known.findings._replace(unknown=why, new_name=new_name, excluded=False)
    return known._replace(findings=findings)


def found_missing(known: Known) -> Known:
    """A snapshot that is not whole lacks it. So what the earlier ones said still holds."""
    findings = known.findings._replace(unknown=known.findings.unknown or MISSING, excluded=False)
    return known._replace(findings=findings)


def excluded(known: Known) -> Known:
    """It keeps its state for when the filter is lifted, except that it is no longer missing."""
    findings = known.findings._replace(excluded=True)
    if findings.unknown in (MISSING, HELD_BACK):
        findings = findings._replace(unknown=None)
    return known._replace(findings=findings)


def compared_with_another_snapshot(known: Known) -> Known:
    """In any other snapshot, the overtaken digest means that what was cloned has been undone."""
    assert known.result
    return known._replace(result=known.result._replace(overtaken=None))


def found_wrong_clock(known: Known, if_past: Callable[[str | None], str | None]) -> Known:
    """Drops the starts of snapshots that lie in the future."""
    result = known.result
    if result:
        read_at, handled_at = if_past(result.read_at), if_past(result.handled_at)
        result = result._replace(read_at=read_at, handled_at=handled_at)
    return known._replace(
        result=result,
        job=known.job._replace(snapshot_began_at=if_past(known.job.snapshot_began_at)),
        findings=known.findings._replace(listed_at=if_past(known.findings.listed_at)),
    )


# What the user does.


def acknowledged(known: Known, kind: Kind, entry: Entry, time: str | None) -> Known:
    """Clears its change, its job and its mark. A removal drops the record instead."""
    # After a rename its content was not analyzed again, so it is as old as before.
    handled_at = known.handled_at if kind == "renamed" else time
    result = _result_of(entry, known.result, read_at=time, handled_at=handled_at)
    return _up_to_date(known, entry, result)


def marked(known: Known, now: str | None) -> Known:
    return known._replace(requests=known.requests._replace(marked_at=now))


def snoozed(known: Known, until: str | None) -> Known:
    return known._replace(requests=known.requests._replace(snoozed_until=until))


# What `foreach` does.


def job_began(known: Known, kind: Kind, entry: Entry, time: str | None, now: str) -> Known:
    marked_at = known.requests.marked_at
    # `redo --all` also marks each new repository, since it cannot see whether its first job has
    # begun. A job that begins after that mark already does what the mark asks for.
    if not known.is_recorded and marked_at and marked_at < now:
        known = marked(known, None)
    if known.result is None and entry.name:  # If it disappears now, the removal needs this name.
        known = listed_without_result(known, entry, time)
    job = known.job._replace(kind=kind, running=True, snapshot_began_at=time, began_at=now)
    return known._replace(job=job)


def job_succeeded(
    known: Known,
    kind: Kind,
    entry: Entry,
    time: str | None,
    *,
    seconds: float,
    overtaken: OvertakenSnapshot | None,
    as_planned: Known,
) -> Known:
    """`entry` is what the job has analyzed, and `as_planned` the record at the run's start."""
    after = acknowledged(known, kind, entry, time)
    assert after.result
    if kind != "renamed":
        result = after.result._replace(last_seconds=round(float(seconds), 1), overtaken=overtaken)
        after = after._replace(result=result)
    elif known.findings.pending == "changed":  # Moving the result has not made it right.
        after = result_put_in_doubt(after)
    if known.requests.marked_at != as_planned.requests.marked_at:  # It was marked during the run.
        after = marked(after, known.requests.marked_at)
    return after


def job_failed(known: Known, how: str) -> Known:
    job = known.job._replace(running=False, failures=known.job.failures + 1, last_failure=how)
    return known._replace(job=job)


def job_was_killed(known: Known) -> Known:
    """It counts as failed, since it may have been the cause."""
    return job_failed(known, KILLED)


def job_was_interrupted(known: Known, earlier_job: UnfinishedJob) -> Known:
    """It gets back the times that give it its place in the queue."""
    job = known.job._replace(
        running=False,
        snapshot_began_at=earlier_job.snapshot_began_at,
        began_at=earlier_job.began_at,
    )
    return known._replace(job=job)


def result_put_in_doubt(known: Known) -> Known:
    """A job has changed its result, or may have, in a way that no acknowledgement stands for."""
    if known.result is None or known.findings.pending == "removed":
        return known
    return known._replace(findings=known.findings._replace(pending="changed"))


def restore_began(known: Known, now: str) -> Known:
    """The time stays if fetching the mirror fails, and sends it to the back of the queue."""
    return known._replace(restore_attempted_at=now)


def restore_succeeded(known: Known) -> Known:
    """Any job that has fetched the repository counts as a restore too."""
    known = known._replace(restore_attempted_at=None)
    return known if known.is_pending else snoozed(known, None)


def restore_was_interrupted(known: Known, as_planned: Known) -> Known:
    return known._replace(restore_attempted_at=as_planned.restore_attempted_at)


def _up_to_date(known: Known, entry: Entry, result: Result) -> Known:
    """Returns a record with no unfinished job, no finding and no request."""
    after = Known(entry.name, entry.remote_url, result)
    if known.restore_attempted_at is None:
        return after
    # Its mirror is still missing, and its snooze may be for that.
    after = after._replace(restore_attempted_at=known.restore_attempted_at)
    return snoozed(after, known.requests.snoozed_until)


def _result_of(
    entry: Entry, earlier: Result | None, *, read_at: str | None, handled_at: str | None
) -> Result:
    assert entry.digest
    # A snapshot that does not name the default branch never replaces a stored name.
    earlier_default_branch = earlier.default_branch if earlier else None
    return Result(
        digest=entry.digest,
        default_branch=entry.default_branch or earlier_default_branch,
        pushed_at=entry.pushed_at,
        disk_kb=entry.disk_kb,
        branches=entry.branches,
        read_at=read_at,
        handled_at=handled_at,
        last_seconds=earlier.last_seconds if earlier else None,
    )


def _new_name(known: Known, name: str) -> str | None:
    """`name` is empty if the repository is gone, and then its last name stays."""
    name = name or known.present_name
    return name if name != known.name else None
