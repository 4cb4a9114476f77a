"""What changed between two snapshots. Where they cannot tell, the answer is `unknown`."""

from collections import Counter

from iris_batch.errors import UsageError
from iris_batch.filters import NO_FILTERS
from iris_batch.snapshot.file import Entry, Snapshot
from iris_batch.snapshot.records import Record
from iris_batch.snapshot.sizes import total_size

_CHANGES = ("changed", "added", "renamed", "removed", "unknown")
_ABSENT = Entry("")


def compare(old: Snapshot, new: Snapshot) -> list[Record]:
    _refuse_if_incomparable(old, new)
    missing_from_old = "unknown" if doubt(old, new) else "added"
    missing_from_new = "unknown" if doubt(new, old) else "removed"
    changes = []
    for github_id in old.entries | new.entries:
        before, after = old.entries.get(github_id), new.entries.get(github_id)
        if (before and not before.digest) or (after and not after.digest):
            change = "unknown"
        elif not before:
            change = missing_from_old
        elif not after:
            change = missing_from_new
        elif before.digest != after.digest:
            change = "changed"
        elif before.name != after.name:
            change = "renamed"
        else:
            continue
        changes.append(_record(change, github_id, before or _ABSENT, after or _ABSENT))
    return sorted(changes, key=lambda record: (record["repository"], record["github_id"]))


def doubt(snapshot: Snapshot, other: Snapshot) -> str | None:
    """Why a repository that only `other` has may exist all the same."""
    if snapshot.gap or not snapshot.filters:
        return snapshot.gap
    # A snapshot that is cut off does not say which filters it used.
    if snapshot.filters.normalized() != (other.filters or NO_FILTERS).normalized():
        return "it used other filters"
    return None


def summarize(changes: list[Record]) -> str:
    counts = Counter(record["change"] for record in changes)
    parts = [f"{counts[change]} {change}" for change in _CHANGES if counts[change]]
    sizes = [record["disk_kb"] for record in changes if record["change"] in ("changed", "added")]
    if sizes:
        return ", ".join([*parts, f"{total_size(sizes)} to clone"])
    work = "nothing known to clone" if counts["unknown"] else "nothing to clone"
    return ", ".join([*(parts or ["no changes"]), work])


def _refuse_if_incomparable(old: Snapshot, new: Snapshot) -> None:
    if len({side.organization.lower() for side in (old, new) if side.organization}) > 1:
        raise UsageError(
            f"{old.source} is of {old.organization} and {new.source} is of {new.organization}. "
            "Compare two snapshots of one organization."
        )
    entries = (entry for side in (old, new) for entry in side.entries.values())
    versions = {entry.digest.partition(":")[0] for entry in entries if entry.digest}
    if len(versions) > 1:
        raise UsageError(
            f"the digests are of different versions ({', '.join(sorted(versions))}) and cannot be "
            "compared. Take both snapshots with one release."
        )


def _record(change: str, github_id: str, before: Entry, after: Entry) -> Record:
    latest = after if after.digest else before
    return {
        "type": "change",
        "change": change,
        "repository": after.name or before.name,
        "github_id": github_id,
        "previous_repository": before.name or None,
        "digest": after.digest,
        "previous_digest": before.digest,
        "remote_url": latest.remote_url,
        "disk_kb": latest.disk_kb,
    }
