"""Compares a new snapshot with a baseline, or with an older snapshot.

Where the files do not prove what happened to a repository, its change is `unknown`.
"""

from collections import Counter
from collections.abc import Container, Mapping, Set
from dataclasses import dataclass, replace
from typing import NamedTuple, get_args

from iris_batch.baseline import transitions
from iris_batch.baseline.file import from_snapshot
from iris_batch.baseline.record import (
    HELD_BACK,
    MISSING,
    NOT_KNOWN,
    Baseline,
    Kind,
    Known,
    WhyUnknown,
)
from iris_batch.baseline.stored_times import drop_future_times, is_too_old
from iris_batch.errors import UsageError
from iris_batch.filters import NO_FILTERS
from iris_batch.reasons import ReasonName
from iris_batch.snapshot.file import Entry, Snapshot
from iris_batch.text import count_of

KINDS: tuple[Kind, ...] = get_args(Kind)
TO_CLONE: tuple[Kind, ...] = ("changed", "added")

NO_ENTRY = Entry(name="")

LOST_ACCESS = "a token that has lost access makes repositories look deleted"


class Change(NamedTuple):
    github_id: str
    kind: Kind
    before: Entry
    after: Entry
    known: Known
    is_held_back: bool = False  # It is a removal that --max-removals has made `unknown`.

    @property
    def name(self) -> str:
        return self.after.name or self.before.name

    @property
    def is_only_marked(self) -> bool:
        """Returns whether it is listed for no other reason than `redo`."""
        if self.kind != "changed" or self.known.requests.marked_at is None:
            return False
        is_renamed = self.before.name != self.after.name
        return not is_renamed and not _has_other_branches(self.known, self.after)

    @property
    def last_read(self) -> Entry:
        """Returns the repository from the new snapshot, or else as it was before."""
        return self.after if self.after.digest else self.before

    @property
    def pushed_at(self) -> str | None:
        return self.after.pushed_at or self.before.pushed_at

    @property
    def failure_reason(self) -> ReasonName | None:
        return self.after.failure_reason or self.before.failure_reason

    @property
    def why_unknown(self) -> WhyUnknown:
        return HELD_BACK if self.is_held_back else self.failure_reason or MISSING


@dataclass(frozen=True)
class Comparison:
    old: Baseline
    new: Snapshot
    changes: list[Change]  # Sorted by name.
    problem: str | None  # Why a repository that `new` lacks may exist all the same.
    warnings: list[str]

    def of(self, *kinds: Kind) -> list[Change]:
        return [change for change in self.changes if change.kind in kinds]

    def held_back(self) -> list[Change]:
        return [change for change in self.changes if change.is_held_back]

    def failing(self) -> list[Change]:
        """Returns the changes on which `foreach` failed when it last tried them."""
        return [change for change in self.changes if change.known.job.failures]

    def counts(self) -> Counter[Kind]:
        return Counter(change.kind for change in self.changes)

    def sizes_to_clone(self) -> list[int | None]:
        return [change.after.disk_kb for change in self.of(*TO_CLONE)]

    def to_clone_largest_first(self) -> list[Change]:
        return sorted(self.of(*TO_CLONE), key=lambda change: -(change.after.disk_kb or 0))


def compare_with_baseline(baseline: Baseline, new: Snapshot) -> Comparison:
    baseline, clock_warning = drop_future_times(baseline, new)
    baseline = _drop_other_overtaken_snapshots(baseline, new)
    warnings = _check_sides(baseline, baseline.recorded.keys(), new)
    if clock_warning:
        warnings.append(clock_warning)
    problem = _why_not_exhaustive(new)
    changes = _find_changes(
        {key: known.as_entry() for key, known in baseline.recorded.items()},
        new.entries,
        baseline.repositories,
        excluded_ids=new.excluded_ids,
        is_old_exhaustive=True,
        is_new_exhaustive=problem is None,
    )
    return Comparison(baseline, new, changes, problem, warnings)


def compare_snapshots(old: Snapshot, new: Snapshot) -> Comparison:
    baseline = from_snapshot(old)
    warnings = _check_sides(baseline, old.entries.keys() | old.excluded_ids, new)
    old_problem = _why_not_comparable(old, new)
    new_problem = _why_not_comparable(new, old)
    changes = _find_changes(
        old.entries,
        new.entries,
        baseline.repositories,
        excluded_ids=() if new_problem else new.excluded_ids,
        is_old_exhaustive=old_problem is None,
        is_new_exhaustive=new_problem is None,
    )
    return Comparison(
        baseline, new, changes, new_problem, warnings + _warnings_for(old, old_problem)
    )


def usual_removals(baseline: Baseline) -> int:
    """Returns how many removals at once are no sign that the token has lost access."""
    return min(max(len(baseline.recorded) // 5, 3), 20)


def hold_back_removals(
    comparison: Comparison, max_removals: int, named: Container[str] = ()
) -> Comparison:
    """If there are more removals than that, they become `unknown`, with a warning.

    Those whose ids are in `named` stay removed, since the user knows that they are gone.
    """
    removals = comparison.of("removed")
    held_back = {change.github_id for change in removals if change.github_id not in named}
    if len(removals) <= max_removals or not held_back:
        return comparison
    changes = [
        change._replace(kind="unknown", is_held_back=True)
        if change.github_id in held_back
        else change
        for change in comparison.changes
    ]
    which = "they are" if len(held_back) == len(removals) else "those that you did not name are"
    warning = (
        f"{len(removals)} of {len(comparison.old.recorded)} repositories are missing, which is "
        f"more than --max-removals {max_removals}, so {which} held back as unknown; {LOST_ACCESS}. "
        f"If they are really gone, run once with --max-removals {len(removals)}"
    )
    return replace(comparison, changes=changes, warnings=[*comparison.warnings, warning])


def held_back_error(count: int) -> str:
    return (
        f"{count_of(count, 'removal is', 'removals are')} held back. Check what the token can see, "
        f"and only if the repositories are really gone, run once with --max-removals {count}"
    )


def for_display(comparison: Comparison, max_removals: int | None) -> Comparison:
    """Returns the comparison as it is shown by a command that records nothing."""
    if max_removals is not None:
        comparison = hold_back_removals(comparison, max_removals)
    return replace(comparison, warnings=comparison.warnings + warnings_about_the_list(comparison))


def warnings_about_the_list(comparison: Comparison) -> list[str]:
    """Returns what someone should know before they act on a printed list of the changes."""
    warnings = _warnings_for(comparison.new, comparison.problem)
    removed = len(comparison.of("removed"))
    if removed > usual_removals(comparison.old):
        warnings.append(
            f"{removed} of {len(comparison.old.recorded)} repositories are listed as removed; "
            f"{LOST_ACCESS}, so check the token before you act on this"
        )
    return warnings


def _drop_other_overtaken_snapshots(baseline: Baseline, new: Snapshot) -> Baseline:
    outdated = {}
    for github_id, known in baseline.repositories.items():
        overtaken = known.result.overtaken if known.result else None
        if overtaken and overtaken.fingerprint != new.fingerprint:
            outdated[github_id] = transitions.compared_with_another_snapshot(known)
    return baseline.updated(outdated)


def _find_changes(
    old: Mapping[str, Entry],
    new: Mapping[str, Entry],
    records: Mapping[str, Known],
    *,
    excluded_ids: Container[str],
    is_old_exhaustive: bool,
    is_new_exhaustive: bool,
) -> list[Change]:
    """Joins the two sides by id. A side is exhaustive if what it lacks surely did not exist."""
    changes = []
    for github_id in {**old, **new}:
        before, after = old.get(github_id, NO_ENTRY), new.get(github_id, NO_ENTRY)
        known = records.get(github_id, NOT_KNOWN)
        kind: Kind | None
        if before.failure_reason is not None or after.failure_reason is not None:
            kind = "unknown"
        elif before is NO_ENTRY:
            kind = "added" if is_old_exhaustive else "unknown"
        elif after is NO_ENTRY and github_id in excluded_ids:
            kind = None
        elif after is NO_ENTRY:
            kind = "removed" if is_new_exhaustive else "unknown"
        elif before.digest is None:  # It has been tried, but never acknowledged.
            kind, before = "added", NO_ENTRY
        else:
            kind = _change_since_acknowledged(known, after)
        if kind:
            changes.append(Change(github_id, kind, before, after, known))
    # A removal comes first, so that a consumer frees a name before its successor takes it.
    changes.sort(key=lambda change: (change.name, change.kind != "removed", change.github_id))
    return changes


def _change_since_acknowledged(known: Known, after: Entry) -> Kind | None:
    """Returns None if the repository is up to date.

    That is so only if it was acknowledged with the branches, the default branch and the name that
    it has now, and nothing has been recorded for it since. A job may have begun for any recorded
    change, even if a kill kept its start from being saved, and may have left any result.
    """
    if known.requests.marked_at or _has_other_branches(known, after):
        return "changed"
    if not known.is_pending:
        return "renamed" if known.name != after.name else None
    recorded_changes = (known.findings.pending, known.job.kind)
    is_only_a_rename = all(kind in ("renamed", None) for kind in recorded_changes)
    is_same_rename = known.name != after.name and known.findings.new_name == after.name
    return "renamed" if is_only_a_rename and is_same_rename else "changed"


def _has_other_branches(known: Known, after: Entry) -> bool:
    result = known.result
    assert result
    overtaken_digest = result.overtaken.digest if result.overtaken else None
    if after.digest not in (result.digest, overtaken_digest):
        return True
    # A default branch that is null on either side is not known, and so is no change.
    old_default, new_default = result.default_branch, after.default_branch
    return old_default is not None and new_default is not None and old_default != new_default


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


def _warnings_for(snapshot: Snapshot, problem: str | None) -> list[str]:
    if problem is None:
        return []
    return [
        f"{snapshot.source} may lack some repositories, and what happened to those is unknown, "
        f"because {problem}"
    ]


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
    digests = [known.result.digest for known in old.repositories.values() if known.result]
    digests += [entry.digest for entry in new.entries.values() if entry.digest]
    versions = {digest.partition(":")[0] for digest in digests}
    if len(versions) > 1:
        raise UsageError(
            f"the digests are of different versions ({', '.join(sorted(versions))}) and cannot be "
            "compared. Take both snapshots with one release."
        )
