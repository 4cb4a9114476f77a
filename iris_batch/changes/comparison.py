"""Compares a new snapshot with a baseline, or with an older snapshot.

Where the files do not prove what happened to a repository, its change is `unknown`.
"""

from collections import Counter
from collections.abc import Container, Mapping, Set
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, get_args

from iris_batch.changes.baseline import Baseline, from_snapshot
from iris_batch.changes.stored_times import drop_future_times, is_too_old
from iris_batch.changes.work_state import NO_WORK, WorkState
from iris_batch.errors import UsageError
from iris_batch.filters import NO_FILTERS
from iris_batch.snapshot.file import Entry, Snapshot

Kind = Literal["changed", "added", "renamed", "removed", "unknown"]

KINDS: tuple[Kind, ...] = get_args(Kind)
TO_CLONE: tuple[Kind, ...] = ("changed", "added")

# Removals get a warning when there are at least this many, and they exceed this share.
_MASS_REMOVAL_COUNT = 10
_MASS_REMOVAL_SHARE = 0.2
_LOST_ACCESS = "a token that has lost access makes repositories look deleted"

_ABSENT = Entry(name="")


class Change(NamedTuple):
    github_id: str
    kind: Kind
    before: Entry
    after: Entry
    work: WorkState
    is_held_back: bool = False  # It is a removal that --max-removals has made `unknown`.

    @property
    def name(self) -> str:
        return self.after.name or self.before.name

    @property
    def is_only_marked(self) -> bool:
        """Returns whether it is listed for no other reason than `redo`."""
        before, after = self.before, self.after
        is_same = before.digest == after.digest or self.work.snapshot_digest == after.digest
        is_marked = self.kind == "changed" and self.work.marked_at is not None
        return is_marked and is_same and before.name == after.name

    @property
    def last_read(self) -> Entry:
        return self.after if self.after.digest else self.before

    @property
    def pushed_at(self) -> str | None:
        return self.after.pushed_at or self.before.pushed_at

    @property
    def failure_reason(self) -> str | None:
        return self.after.failure_reason or self.before.failure_reason


@dataclass(frozen=True)
class Comparison:
    old: Baseline
    new: Snapshot
    changes: list[Change]  # Sorted by name.
    warnings: list[str]
    clock_warning: str | None = None  # The one of the warnings that `ack` prints too.

    def of(self, *kinds: Kind) -> list[Change]:
        return [change for change in self.changes if change.kind in kinds]

    def failing(self) -> list[Change]:
        """Returns the changes on which `foreach` failed when it last tried them."""
        return [change for change in self.changes if change.work.failures]

    def counts(self) -> Counter[Kind]:
        return Counter(change.kind for change in self.changes)

    def since(self, change: Change) -> str | None:
        """Returns when the repository was last known to be up to date, if it ever was."""
        return self.old.read_at.get(change.github_id)

    def last_seconds(self, change: Change) -> float | None:
        return self.old.timing_of(change.github_id).last_seconds

    def sizes_to_clone(self) -> list[int | None]:
        return [change.after.disk_kb for change in self.of(*TO_CLONE)]

    def to_clone_largest_first(self) -> list[Change]:
        return sorted(self.of(*TO_CLONE), key=lambda change: -(change.after.disk_kb or 0))


def compare_with_baseline(baseline: Baseline, new: Snapshot) -> Comparison:
    baseline, clock_warning = drop_future_times(baseline, new)
    baseline = _drop_digests_of_other_snapshots(baseline, new)
    warnings = _check_sides(baseline, baseline.entries.keys(), new)
    new_problem = _why_not_exhaustive(new)
    warnings += _missing_is_unknown(new, new_problem)
    changes = _find_changes(
        baseline.entries,
        new.entries,
        work=baseline.work,
        excluded_ids=new.excluded_ids,
        is_old_exhaustive=True,
        is_new_exhaustive=new_problem is None,
    )
    if clock_warning:
        warnings.append(clock_warning)
    return Comparison(baseline, new, changes, warnings, clock_warning)


def compare_snapshots(old: Snapshot, new: Snapshot) -> Comparison:
    baseline = from_snapshot(old)
    warnings = _check_sides(baseline, old.entries.keys() | old.excluded_ids, new)
    old_problem = _why_not_comparable(old, new)
    new_problem = _why_not_comparable(new, old)
    warnings += _missing_is_unknown(old, old_problem) + _missing_is_unknown(new, new_problem)
    changes = _find_changes(
        old.entries,
        new.entries,
        work={},
        excluded_ids=() if new_problem else new.excluded_ids,
        is_old_exhaustive=old_problem is None,
        is_new_exhaustive=new_problem is None,
    )
    return Comparison(baseline, new, changes, warnings)


def limit_removals(comparison: Comparison, max_removals: int | None) -> Comparison:
    """Warns of a mass removal. If there are more than `max_removals`, all become `unknown`."""
    removed, total = len(comparison.of("removed")), len(comparison.old.entries)
    if max_removals is not None and removed > max_removals:
        changes = [
            change._replace(kind="unknown", is_held_back=True)
            if change.kind == "removed"
            else change
            for change in comparison.changes
        ]
        warning = (
            f"{removed} of {total} repositories are missing, which is more than --max-removals "
            f"{max_removals}, so they count as unknown; {_LOST_ACCESS}. If they are really gone, "
            f"run once with --max-removals {removed}"
        )
        return replace(comparison, changes=changes, warnings=[*comparison.warnings, warning])
    if removed >= _MASS_REMOVAL_COUNT and removed > _MASS_REMOVAL_SHARE * total:
        warning = (
            f"{removed} of {total} repositories are listed as removed; {_LOST_ACCESS}, "
            "so check the token before you act on this"
        )
        return replace(comparison, warnings=[*comparison.warnings, warning])
    return comparison


def _drop_digests_of_other_snapshots(baseline: Baseline, new: Snapshot) -> Baseline:
    """Keeps a `snapshot_digest` only if it is from this very snapshot.

    In a later snapshot the same digest means that what was cloned has been undone.
    """
    outdated = {
        github_id: state._replace(snapshot_digest=None, snapshot_sha256=None)
        for github_id, state in baseline.work.items()
        if state.snapshot_digest and state.snapshot_sha256 != new.fingerprint
    }
    return replace(baseline, work=baseline.work | outdated) if outdated else baseline


def _find_changes(
    old: Mapping[str, Entry],
    new: Mapping[str, Entry],
    *,
    work: Mapping[str, WorkState],
    excluded_ids: Container[str],
    is_old_exhaustive: bool,
    is_new_exhaustive: bool,
) -> list[Change]:
    """Joins the two sides by id. A side is exhaustive if what it lacks surely did not exist."""
    changes = []
    for github_id in {**old, **new}:
        before, after = old.get(github_id, _ABSENT), new.get(github_id, _ABSENT)
        state = work.get(github_id, NO_WORK)
        kind: Kind
        if before.failure_reason is not None or after.failure_reason is not None:
            kind = "unknown"
        elif before is _ABSENT:
            kind = "added" if is_old_exhaustive else "unknown"
        elif after is _ABSENT and github_id in excluded_ids:
            continue
        elif after is _ABSENT:
            kind = "removed" if is_new_exhaustive else "unknown"
        elif before.digest is None:  # It has been tried, but never acknowledged.
            kind, before = "added", _ABSENT
        elif state.marked_at or after.digest not in (before.digest, state.snapshot_digest):
            kind = "changed"
        elif before.name != after.name:
            kind = "renamed"
        else:
            continue
        changes.append(Change(github_id, kind, before, after, state))
    # A removal comes first, so that a consumer frees a name before its successor takes it.
    changes.sort(key=lambda change: (change.name, change.kind != "removed", change.github_id))
    return changes


def _why_not_exhaustive(snapshot: Snapshot) -> str | None:
    """Says why a repository that the snapshot lacks may exist all the same."""
    if snapshot.why_not_whole or not snapshot.last:
        return snapshot.why_not_whole
    if not snapshot.last["listed"]:
        return "it lists nothing at all"
    if snapshot.last["excluded"] > len(snapshot.excluded_ids):
        return "it does not name what its filters left out"
    return None


def _why_not_comparable(snapshot: Snapshot, other: Snapshot) -> str | None:
    """Says why the snapshot may lack a repository of the other one although it existed."""
    if snapshot.why_not_whole or not snapshot.filters:
        return snapshot.why_not_whole
    # A snapshot that is cut off does not say which filters it used.
    if snapshot.filters.normalized() != (other.filters or NO_FILTERS).normalized():
        return "it used other filters"
    return None


def _missing_is_unknown(snapshot: Snapshot, problem: str | None) -> list[str]:
    if problem is None:
        return []
    return [f"the change of each repository not in {snapshot.source} is unknown, because {problem}"]


def _check_sides(old: Baseline, old_ids: Set[str], new: Snapshot) -> list[str]:
    """Refuses two sides that do not belong together, and returns warnings if they may not."""
    _refuse_mixed_digests(old, new)
    warnings = []
    if len({side.organization.lower() for side in (old, new) if side.organization}) > 1:
        names = f"{old.source} is of {old.organization} and {new.source} is of {new.organization}"
        new_ids = new.entries.keys() | new.excluded_ids
        if len(old_ids & new_ids) <= min(len(old_ids), len(new_ids)) / 2:
            raise UsageError(f"{names}. Compare two files of one organization.")
        warnings.append(f"{names}; most ids agree, so the organization was renamed")
    if is_too_old(new, old):
        remedy = "Give the older one first" if old.is_snapshot else "Take a new snapshot"
        warnings.append(
            f"{new.source} began before {old.source}, so the changes run backwards in time. "
            + remedy
        )
    return warnings


def _refuse_mixed_digests(old: Baseline, new: Snapshot) -> None:
    entries = [*old.entries.values(), *new.entries.values()]
    versions = {entry.digest.partition(":")[0] for entry in entries if entry.digest}
    if len(versions) > 1:
        raise UsageError(
            f"the digests are of different versions ({', '.join(sorted(versions))}) and cannot be "
            "compared. Take both snapshots with one release."
        )
