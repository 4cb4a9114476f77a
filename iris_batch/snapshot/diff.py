"""What changed between what was known and a new snapshot. In doubt, the answer is `unknown`."""

from collections import Counter
from collections.abc import Container, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from iris_batch.errors import UsageError
from iris_batch.filters import NO_FILTERS
from iris_batch.snapshot.file import Entry, Snapshot

KINDS = ("changed", "added", "renamed", "removed", "unknown")
WORK = ("changed", "added")

_ABSENT = Entry("")


class Change(NamedTuple):
    name: str
    github_id: str
    kind: str
    before: Entry
    after: Entry

    @property
    def latest(self) -> Entry:
        """The last reading of the repository."""
        return self.after if self.after.digest else self.before


@dataclass(frozen=True)
class Comparison:
    old: Snapshot
    new: Snapshot
    changes: list[Change]  # By name.
    warnings: list[str]

    def of(self, *kinds: str) -> list[Change]:
        return [change for change in self.changes if change.kind in kinds]

    def counts(self) -> Counter[str]:
        return Counter(change.kind for change in self.changes)

    def sizes_to_clone(self) -> list[int | None]:
        return [change.after.disk_kb for change in self.of(*WORK)]

    def largest_work_first(self) -> list[Change]:
        return sorted(self.of(*WORK), key=lambda change: -(change.after.disk_kb or 0))


def compare_snapshots(old: Snapshot, new: Snapshot) -> Comparison:
    old_doubt, new_doubt = _doubt_beside(old, new), _doubt_beside(new, old)
    return _compare(old, old_doubt, new, new_doubt, () if new_doubt else new.excluded_ids)


def compare_with_baseline(known: Snapshot, new: Snapshot) -> Comparison:
    return _compare(known, None, new, _doubt_alone(new), new.excluded_ids)


# A doubt is why a repository that a snapshot lacks may exist all the same.


def _doubt_beside(snapshot: Snapshot, other: Snapshot) -> str | None:
    if snapshot.gap or not snapshot.filters:
        return snapshot.gap
    # A snapshot that is cut off does not say which filters it used.
    if snapshot.filters.normalized() != (other.filters or NO_FILTERS).normalized():
        return "it used other filters"
    return None


def _doubt_alone(snapshot: Snapshot) -> str | None:
    if snapshot.gap or not snapshot.last:
        return snapshot.gap
    if not snapshot.last["listed"]:
        return "it lists nothing at all"
    if snapshot.last["excluded"] > len(snapshot.excluded_ids):
        return "it does not name what its filters left out"
    return None


def _compare(
    old: Snapshot,
    old_doubt: str | None,
    new: Snapshot,
    new_doubt: str | None,
    left_out: Container[str],
) -> Comparison:
    _refuse_mixed_digests(old, new)
    warnings = list(_mismatches(old, new))
    for side, doubt in ((old, old_doubt), (new, new_doubt)):
        if doubt:
            warnings.append(f"what is missing from {side.source} is unknown, because {doubt}")
    changes = []
    for github_id in old.entries | new.entries:
        before, after = old.entries.get(github_id, _ABSENT), new.entries.get(github_id, _ABSENT)
        if (before is not _ABSENT and not before.digest) or (
            after is not _ABSENT and not after.digest
        ):
            kind = "unknown"
        elif before is _ABSENT:
            kind = "unknown" if old_doubt else "added"
        elif after is _ABSENT:
            kind = "" if github_id in left_out else "unknown" if new_doubt else "removed"
        elif before.digest != after.digest:
            kind = "changed"
        else:
            kind = "renamed" if before.name != after.name else ""
        if kind:
            changes.append(Change(after.name or before.name, github_id, kind, before, after))
    return Comparison(old, new, sorted(changes), warnings)


def _mismatches(old: Snapshot, new: Snapshot) -> Iterator[str]:
    """Warns of sides that may be the wrong ones, and refuses those that are."""
    if len({side.organization.lower() for side in (old, new) if side.organization}) > 1:
        names = f"{old.source} is of {old.organization} and {new.source} is of {new.organization}"
        smaller, larger = sorted((s.entries.keys() | s.excluded_ids for s in (old, new)), key=len)
        if 2 * len(smaller & larger) <= len(smaller):
            raise UsageError(f"{names}. Compare two files of one organization.")
        yield f"{names}; most ids agree, so the organization was renamed"
    if is_backwards(old, new):
        yield f"{new.source} began before {old.source}, so the changes run backwards in time"


def is_backwards(old: Snapshot, new: Snapshot) -> bool:
    return bool(old.started_at and new.started_at and new.started_at < old.started_at)


def _refuse_mixed_digests(old: Snapshot, new: Snapshot) -> None:
    entries = (entry for side in (old, new) for entry in side.entries.values())
    versions = {entry.digest.partition(":")[0] for entry in entries if entry.digest}
    if len(versions) > 1:
        raise UsageError(
            f"the digests are of different versions ({', '.join(sorted(versions))}) and cannot be "
            "compared. Take both snapshots with one release."
        )
