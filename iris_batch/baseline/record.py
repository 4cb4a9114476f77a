"""The baseline: one record for each repository, with what its result was made from.

docs/baseline.schema.json explains each field, as a key of the file.
"""

import functools
import sys
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import NamedTuple

from iris_batch.snapshot.file import Entry, Snapshot, entry_in
from iris_batch.snapshot.lines import NULL, Shape, check
from iris_batch.snapshot.records import Record
from iris_batch.times import record_time

KILLED = "foreach was killed"
# A snapshot cannot tell a repository's change for one of these reasons, or since its read failed.
MISSING = "missing"
HELD_BACK = "held back"

NO_ENTRY = Entry(name="")


class Known(NamedTuple):
    """What the baseline knows about one repository."""

    entry: Entry = NO_ENTRY  # As it was when last up to date. It has no digest if it never was.

    # Each of these times is the start of a snapshot.
    read_at: str | None = None  # The last one in which it was up to date.
    handled_at: str | None = None  # The last one in which it was acknowledged as added or changed.
    listed_at: str | None = None  # The first one that listed it, until it is acknowledged.
    tried_at: str | None = None  # The last one in which `foreach` tried it without success.

    # These are from this machine's clock, and have microseconds.
    marked_at: str | None = None  # When `redo` marked it.
    attempted_at: str | None = None  # When the last job began that did not succeed.
    restore_attempted_at: str | None = None  # The same, for fetching its missing mirror.

    unfinished: str | None = None  # The kind of change of a job that began and has not succeeded.
    running: bool = False  # That job was running when `foreach` last saved.
    failures: int = 0  # In a row.
    last_failure: str | None = None
    last_seconds: float | None = None  # How long its last successful job took, clone included.

    # If what was cloned differed from the snapshot: that snapshot's digest, and its fingerprint.
    snapshot_digest: str | None = None
    snapshot_sha256: str | None = None

    # What the latest snapshots said about it. These are for `status`, and decide no change.
    pending: str | None = None  # The kind of its change.
    unknown: str | None = None  # Why its change could not be told.
    new_name: str | None = None
    excluded: bool = False  # A filter left it out.

    @property
    def is_recorded(self) -> bool:
        """Returns False for a repository that has only been listed, and so can have no result."""
        return self.entry.digest is not None or self.unfinished is not None

    def failed(self, how: str) -> "Known":
        return self._replace(failures=self.failures + 1, last_failure=how, running=False)


NOT_KNOWN = Known()

DEFAULTS = dict(zip(Known._fields[1:], NOT_KNOWN[1:], strict=True))  # For all but `entry`.
_TYPES: Shape = dict.fromkeys(DEFAULTS, (str, NULL)) | {
    "running": (bool,),
    "failures": (int,),
    "last_seconds": (float, int, NULL),
    "excluded": (bool,),
}


@dataclass(frozen=True, kw_only=True)
class Baseline:
    source: str  # The file's name, for messages.
    organization: str | None = None
    started_at: datetime | None = None  # Of the last snapshot that left nothing pending.
    seen_at: datetime | None = None  # The start of the latest snapshot.
    problem: str | None = None  # Why the latest snapshot may lack some repositories.
    problem_at: datetime | None = None  # When it began, or was recorded if it does not say.
    repositories: dict[str, Known] = field(default_factory=dict)  # By GitHub id.
    exists: bool = True
    is_snapshot: bool = False  # The file is a snapshot, which must never be overwritten.

    @functools.cached_property
    def recorded(self) -> dict[str, Entry]:
        """Returns the repositories that a snapshot is compared with."""
        return {key: known.entry for key, known in self.repositories.items() if known.is_recorded}

    def updated(self, repositories: dict[str, Known]) -> "Baseline":
        """Returns the baseline with these records in place of the earlier ones."""
        if not repositories:
            return self
        return replace(self, repositories=self.repositories | repositories)


def known_in(record: Record) -> Known:
    """Returns what a stored record holds. Raises ValueError if it is malformed."""
    record = DEFAULTS | record
    check(record, _TYPES)
    if record["last_seconds"] is not None:
        record["last_seconds"] = float(record["last_seconds"])  # `jq` writes 2.0 as 2.
    for key in ("read_at", "handled_at"):  # Most repositories share these, so one copy will do.
        record[key] = record[key] and sys.intern(record[key])
    return Known(entry_in(record), *map(record.get, DEFAULTS))  # type: ignore[arg-type]


def after_kill(baseline: Baseline) -> Baseline:
    """Counts each repository that was running at the last save as failed."""
    records = baseline.repositories.items()
    return baseline.updated({key: known.failed(KILLED) for key, known in records if known.running})


def from_snapshot(snapshot: Snapshot) -> Baseline:
    """Returns a baseline of the repositories that the snapshot read."""
    time = record_time(snapshot.started_at)
    return Baseline(
        source=snapshot.source,
        organization=snapshot.organization,
        started_at=snapshot.started_at,
        repositories={key: Known(entry, time) for key, entry in snapshot.digested().items()},
        is_snapshot=True,
    )
