"""Works out the baseline that follows from a comparison. No IO."""

from collections.abc import Iterable, Set
from dataclasses import replace
from datetime import UTC, datetime

from iris_batch.baseline import transitions
from iris_batch.baseline.record import MISSING, NOT_KNOWN, Baseline, Known
from iris_batch.baseline.stored_times import last_whole_time, refuse_if_too_old, time_to_record
from iris_batch.changes.comparison import Change, Comparison
from iris_batch.changes.marks import mark_after_snapshot
from iris_batch.filters import NO_FILTERS, is_included
from iris_batch.snapshot.file import Snapshot
from iris_batch.text import clean


def baseline_after(
    comparison: Comparison, acknowledged: Set[str], *, keeps_later_marks: bool
) -> Baseline:
    """Returns the baseline with what the snapshot has found: who is behind, and why.

    `acknowledged` has the ids of the repositories whose changes are recorded as done.
    """
    old, new = comparison.old, comparison.new
    refuse_if_too_old(new, old)
    time = time_to_record(new, old)
    changes = {change.github_id: change for change in comparison.changes}
    repositories = {}
    for github_id in {**old.repositories, **new.entries}:
        known, change = old.repositories.get(github_id, NOT_KNOWN), changes.get(github_id)
        after: Known | None
        if change and change.kind != "unknown" and github_id in acknowledged:
            after = _after_acknowledgement(change, time)
            if after and keeps_later_marks and (mark := mark_after_snapshot(known, new)):
                after = transitions.marked(after, mark)
        elif change:
            after = _after_change(change, new, time)
        elif github_id in new.entries:
            after = transitions.found_up_to_date(known, new.entries[github_id], time)
        elif github_id in new.excluded_ids:
            after = _after_filter(known, new)
        else:  # It was only ever listed. If it is surely gone, nothing of it needs cleaning up.
            after = known if comparison.problem else None
        if after is not None:
            repositories[github_id] = after
    baseline = replace(_with_facts_of_snapshot(comparison), repositories=repositories, exists=True)
    return note_if_caught_up(baseline, new, comparison.changes)


def note_if_caught_up(baseline: Baseline, new: Snapshot, changes: Iterable[Change]) -> Baseline:
    """Moves `caught_up_at` up to the snapshot if each of its known changes is acknowledged."""

    def is_left(change: Change) -> bool:
        if change.kind == "unknown":
            return False
        return baseline.repositories.get(change.github_id, NOT_KNOWN).findings.pending is not None

    if new.started_at is None or not new.has_digests or any(map(is_left, changes)):
        return baseline
    caught_up_at = max(new.started_at, baseline.caught_up_at or new.started_at)
    return replace(baseline, caught_up_at=caught_up_at)


def _with_facts_of_snapshot(comparison: Comparison) -> Baseline:
    old, new = comparison.old, comparison.new
    baseline = replace(
        old,
        organization=new.organization or old.organization,
        seen_at=new.started_at or old.seen_at,
        include=new.include,
    )
    if comparison.problem is None:
        return replace(baseline, problem=None, problem_at=None, whole_at=None)
    began = new.started_at or datetime.now(UTC)
    whole_at = min(last_whole_time(old) or began, began)  # A later time is from a wrong clock.
    problem = clean(comparison.problem, 900)
    return replace(baseline, problem=problem, problem_at=began, whole_at=whole_at)


def _after_acknowledgement(change: Change, time: str | None) -> Known | None:
    if change.kind == "removed":
        return None
    return transitions.acknowledged(change.known, change.kind, change.after, time)


def _after_change(change: Change, new: Snapshot, time: str | None) -> Known:
    """Returns the record of a repository whose change is not acknowledged."""
    known = change.known
    if not known.is_recorded:
        known = transitions.listed_without_result(known, change.after, time)
    if change.kind != "unknown":
        return transitions.found_pending(known, change.kind, change.after.name)
    if change.why_unknown != MISSING:
        return transitions.found_unknown(known, change.why_unknown, change.after.name)
    # A snapshot that is not whole says nothing about one that its filters would have left out.
    may_be_still_excluded = known.findings.excluded and new.filters != NO_FILTERS
    if may_be_still_excluded or not is_included(known.present_name, new.include):
        return known
    return transitions.found_missing(known)


def _after_filter(known: Known, new: Snapshot) -> Known | None:
    """Returns the record of a repository that the snapshot has listed and left out."""
    if not is_included(known.present_name, new.include):
        return known  # Another job may look after it, and `status` must notice if none does.
    return transitions.excluded(known) if known.is_recorded else None
