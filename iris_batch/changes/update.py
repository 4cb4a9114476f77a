"""Changes a stored baseline, for `ack`, `forget`, `redo`, `foreach` and `diff --update`."""

from collections.abc import Iterable, Set
from dataclasses import replace
from datetime import UTC, datetime

from iris_batch.baseline.file import (
    is_foreach_running,
)
from iris_batch.baseline.record import HELD_BACK, MISSING, NOT_KNOWN, Baseline, Known
from iris_batch.baseline.stored_times import refuse_if_too_old, time_to_record
from iris_batch.baseline.update import BaselineUpdate
from iris_batch.changes.comparison import Change, Comparison, Kind
from iris_batch.filters import NO_FILTERS
from iris_batch.snapshot.file import Entry
from iris_batch.text import clean
from iris_batch.times import exact_time, parse_time


def acknowledge(comparison: Comparison, github_ids: Set[str]) -> Baseline:
    """Returns the baseline with the changes of these repositories recorded as handled.

    It also records which of the others are up to date, which are behind, and why.
    """
    old, new = comparison.old, comparison.new
    refuse_if_too_old(new, old)
    time = time_to_record(new, old)
    changes = {change.github_id: change for change in comparison.changes}
    repositories = {}
    is_anything_left = False
    may_be_filtered = new.filters != NO_FILTERS
    for github_id in {**old.repositories, **new.entries}:
        known, change = old.repositories.get(github_id, NOT_KNOWN), changes.get(github_id)
        if change and change.kind != "unknown" and github_id in github_ids:
            if change.kind != "removed":
                repositories[github_id] = handled(known, change.kind, change.after, time)
        elif change:
            repositories[github_id] = _behind(known, change, time, may_be_filtered)
            is_anything_left |= change.kind != "unknown"
        elif github_id in new.entries:
            repositories[github_id] = _up_to_date(known, new.entries[github_id], time)
        elif github_id in new.excluded_ids:
            repositories[github_id] = _left_out(known)
        elif comparison.problem:  # It was only ever listed, and this snapshot may just lack it.
            repositories[github_id] = known
    has_caught_up = new.started_at and new.has_digests and not is_anything_left
    return replace(
        old,
        organization=new.organization or old.organization,
        started_at=new.started_at if has_caught_up else old.started_at,
        seen_at=new.started_at or old.seen_at,
        problem=clean(comparison.problem, 900) if comparison.problem else None,
        problem_at=(new.started_at or datetime.now(UTC)) if comparison.problem else None,
        repositories=repositories,
    )


def handled(known: Known, kind: Kind, entry: Entry, time: str | None) -> Known:
    """Returns the record after an acknowledgement, which clears its failures and its mark."""
    return Known(
        _keeping_default_branch(known, entry),
        read_at=time,
        # After a rename its content was not handled again, so it is as old as before.
        handled_at=known.handled_at if kind == "renamed" else time,
        restore_attempted_at=known.restore_attempted_at,
        last_seconds=known.last_seconds,
    )


def forget(baseline: Baseline, github_ids: Set[str]) -> Baseline:
    """Returns the baseline without these repositories."""
    kept = {key: known for key, known in baseline.repositories.items() if key not in github_ids}
    return replace(baseline, repositories=kept)


def mark_for_redo(update: BaselineUpdate, github_ids: Iterable[str]) -> int:
    """Makes the recorded ones among these repositories pending again, and returns their number."""
    baseline, now = update.before, exact_time(datetime.now(UTC))
    # One that was never acknowledged is pending anyway, unless a run is about to record it.
    is_running = is_foreach_running(baseline.source)
    marked = {
        key: baseline.repositories[key]._replace(marked_at=now)
        for key in github_ids
        if key in baseline.recorded and (baseline.recorded[key].digest or is_running)
    }
    if marked:
        update.write(baseline.updated(marked))
    return len(marked)


def due_for_redo(baseline: Baseline, seconds: float) -> set[str]:
    """Returns the unmarked repositories that were handled so long ago, or at an unknown time."""
    now = datetime.now(UTC)

    def is_due(known: Known) -> bool:
        # A new mark in place of another would make a running `foreach` repeat its work.
        if known.marked_at or not known.entry.digest:
            return False
        handled_at = parse_time(known.handled_at)
        if handled_at is None or handled_at > now:  # A time in the future is from a wrong clock.
            return True
        return (now - handled_at).total_seconds() >= seconds

    return {key for key, known in baseline.repositories.items() if is_due(known)}


def _up_to_date(known: Known, entry: Entry, time: str | None) -> Known:
    if known.snapshot_digest:  # Its entry is of a clone that came after the snapshot.
        entry = known.entry
    entry = _keeping_default_branch(known, entry)
    return known._replace(
        entry=entry, read_at=time, pending=None, unknown=None, new_name=None, excluded=False
    )


def _behind(known: Known, change: Change, time: str | None, may_be_filtered: bool) -> Known:
    if not known.is_recorded:
        entry = Entry(name=change.name, remote_url=change.after.remote_url)
        known = known._replace(entry=entry, listed_at=known.listed_at or time)
    new_name = change.name if change.name != known.entry.name else None
    if change.kind != "unknown":
        return known._replace(pending=change.kind, unknown=None, new_name=new_name, excluded=False)
    if change.why_unknown == MISSING:  # What the earlier snapshots said about it still holds.
        if known.excluded and may_be_filtered:
            return known
        return known._replace(unknown=known.unknown or MISSING, excluded=False)
    return known._replace(unknown=change.why_unknown, new_name=new_name, excluded=False)


def _left_out(known: Known) -> Known:
    """Keeps only what shows that it was pending or unreadable before a filter left it out."""
    if known.excluded:
        return known
    pending = None if known.pending == "removed" else known.pending
    return known._replace(
        pending="changed" if known.marked_at else pending,
        unknown=None if known.unknown in (MISSING, HELD_BACK) else known.unknown,
        excluded=True,
    )


def _keeping_default_branch(known: Known, entry: Entry) -> Entry:
    """A snapshot that does not name the default branch never replaces a stored name."""
    if entry.default_branch is None and known.entry.default_branch is not None:
        return entry._replace(default_branch=known.entry.default_branch)
    return entry
