"""Records in the baseline what a snapshot has found, and which of its changes are acknowledged."""

from collections.abc import Iterable, Set
from dataclasses import replace
from datetime import UTC, datetime

from iris_batch.baseline import transitions
from iris_batch.baseline.record import MISSING, NOT_KNOWN, Baseline, Known
from iris_batch.baseline.stored_times import refuse_if_too_old, time_to_record
from iris_batch.changes.comparison import Change, Comparison
from iris_batch.filters import NO_FILTERS
from iris_batch.snapshot.file import Snapshot
from iris_batch.text import clean


def acknowledge(comparison: Comparison, github_ids: Set[str]) -> Baseline:
    """Returns the baseline with the changes of these repositories recorded as handled.

    It also records which of the others are up to date, which are behind, and why.
    """
    old, new = comparison.old, comparison.new
    refuse_if_too_old(new, old)
    time = time_to_record(new, old)
    changes = {change.github_id: change for change in comparison.changes}
    repositories = {}
    may_be_filtered = new.filters != NO_FILTERS
    for github_id in {**old.repositories, **new.entries}:
        known, change = old.repositories.get(github_id, NOT_KNOWN), changes.get(github_id)
        if change and change.kind != "unknown" and github_id in github_ids:
            if change.kind != "removed":
                repositories[github_id] = transitions.acknowledged(
                    known, change.kind, change.after, time
                )
        elif change:
            repositories[github_id] = _behind(known, change, time, may_be_filtered)
        elif github_id in new.entries:
            entry = new.entries[github_id]
            repositories[github_id] = transitions.found_up_to_date(known, entry, time)
        elif github_id in new.excluded_ids:
            repositories[github_id] = transitions.excluded(known)
        elif comparison.problem:  # It was only ever listed, and this snapshot may just lack it.
            repositories[github_id] = known
    after = replace(
        old,
        organization=new.organization or old.organization,
        seen_at=new.started_at or old.seen_at,
        problem=clean(comparison.problem, 900) if comparison.problem else None,
        problem_at=(new.started_at or datetime.now(UTC)) if comparison.problem else None,
        repositories=repositories,
    )
    return note_if_caught_up(after, new, comparison.changes)


def note_if_caught_up(baseline: Baseline, new: Snapshot, changes: Iterable[Change]) -> Baseline:
    """Moves `started_at` up to the snapshot if each of its known changes is acknowledged."""

    def is_left(change: Change) -> bool:
        if change.kind == "unknown":
            return False
        if change.github_id not in baseline.repositories:
            return change.kind != "removed"  # Any other has been forgotten.
        return baseline.repositories[change.github_id].listing.pending is not None

    if new.started_at is None or not new.has_digests or any(map(is_left, changes)):
        return baseline
    return replace(baseline, started_at=max(new.started_at, baseline.started_at or new.started_at))


def _behind(known: Known, change: Change, time: str | None, may_be_filtered: bool) -> Known:
    if not known.is_recorded:
        known = transitions.listed_without_result(known, change.after, time)
    if change.kind != "unknown":
        return transitions.found_pending(known, change.kind, change.name)
    if change.why_unknown != MISSING:
        return transitions.found_unknown(known, change.why_unknown, change.name)
    if known.listing.excluded and may_be_filtered:
        return known
    return transitions.found_missing(known)
