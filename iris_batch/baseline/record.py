"""The baseline in memory: one record for each repository. Only transitions.py changes a record.

docs/baseline.schema.json explains each key of the file, and line.py maps the keys to these fields.
"""

import functools
from collections.abc import Container
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Final, Literal, NamedTuple

from iris_batch.reasons import ReasonName
from iris_batch.snapshot.file import Entry
from iris_batch.times import parse_time

Kind = Literal["changed", "added", "renamed", "removed", "unknown"]

KILLED = "foreach was killed"

# Why a snapshot cannot tell a repository's change. A ReasonName means that its read has failed.
WhyUnknown = ReasonName | Literal["missing", "held back"]
MISSING: Final = "missing"
HELD_BACK: Final = "held back"


class OvertakenSnapshot(NamedTuple):
    """A push came between this snapshot and the clone, so the result is newer than the snapshot."""

    digest: str | None  # What the snapshot had for the repository.
    fingerprint: str | None  # It tells that snapshot from any other.


class Result(NamedTuple):
    """What the last acknowledged analysis was made from. Each time is the start of a snapshot."""

    digest: str
    default_branch: str | None = None
    pushed_at: str | None = None
    disk_kb: int | None = None
    branches: int | None = None
    read_at: str | None = None  # When it was last up to date.
    handled_at: str | None = None  # When it was last analyzed.
    last_seconds: float | None = None  # How long its last successful job took, clone included.
    overtaken: OvertakenSnapshot | None = None


class UnfinishedJob(NamedTuple):
    """The jobs since the last acknowledgement. They may have left any result."""

    kind: Kind | None = None  # The last one's kind of change. It is None if no job has begun.
    # A run's jobs share their snapshot, so its failures queue as equals.
    snapshot_began_at: str | None = None
    began_at: str | None = None  # With microseconds, to tell if it came before or after a mark.
    running: bool = False  # When `foreach` last saved.
    failures: int = 0  # In a row.
    last_failure: str | None = None


class Findings(NamedTuple):
    """What the snapshots have said since the repository was last up to date."""

    listed_at: str | None = None  # The start of the first that listed it, if it has no result.
    new_name: str | None = None
    pending: Kind | None = None  # The kind of its change. It stays even if that is undone.
    unknown: WhyUnknown | None = None
    excluded: bool = False


class Requests(NamedTuple):
    """What the user has asked for."""

    marked_at: str | None = None  # When `redo` or `--try` marked it, with microseconds.
    snoozed_until: str | None = None

    def end_of_snooze(self, now: datetime) -> datetime | None:
        """Returns None unless the repository is snoozed now."""
        end = parse_time(self.snoozed_until) if self.snoozed_until else None
        return end if end and end > now else None


NO_JOB = UnfinishedJob()
NO_FINDINGS = Findings()
NO_REQUESTS = Requests()


class Known(NamedTuple):
    """What the baseline knows about one repository."""

    # These two are as they were last acknowledged, or else as at its last job or listing.
    name: str
    remote_url: str | None = None

    result: Result | None = None
    job: UnfinishedJob = NO_JOB
    findings: Findings = NO_FINDINGS
    requests: Requests = NO_REQUESTS
    restore_attempted_at: str | None = None  # When fetching its missing mirror last failed.

    @property
    def is_recorded(self) -> bool:
        """Returns False if it has only been listed, so that the user can have no result for it."""
        return self.result is not None or self.job.kind is not None

    @property
    def is_pending(self) -> bool:
        """Returns whether it needs a job, whatever the next snapshot says."""
        return bool(self.findings.pending or self.job.kind or self.requests.marked_at)

    @property
    def present_name(self) -> str:
        return self.findings.new_name or self.name

    @property
    def read_at(self) -> str | None:
        return self.result.read_at if self.result else None

    @property
    def handled_at(self) -> str | None:
        return self.result.handled_at if self.result else None

    @property
    def last_seconds(self) -> float | None:
        return self.result.last_seconds if self.result else None

    def as_entry(self) -> Entry:
        """Returns the repository as a snapshot had it when it was last acknowledged."""
        if self.result is None:
            return Entry(name=self.name, remote_url=self.remote_url)
        return Entry(
            name=self.name,
            digest=self.result.digest,
            remote_url=self.remote_url,
            pushed_at=self.result.pushed_at,
            disk_kb=self.result.disk_kb,
            branches=self.result.branches,
            default_branch=self.result.default_branch,
        )


NOT_KNOWN = Known(name="")


@dataclass(frozen=True, kw_only=True)
class Baseline:
    source: str  # The file's name, for messages.
    organization: str | None = None
    caught_up_at: datetime | None = None  # The start of the last snapshot that left none pending.
    seen_at: datetime | None = None  # The start of the latest snapshot.
    problem: str | None = None  # Why the latest snapshot may lack some repositories.
    problem_at: datetime | None = None  # When it began, or was recorded if it does not say.
    # Set along with `problem`: the start of the last whole snapshot, or else of the first snapshot.
    whole_at: datetime | None = None
    include: tuple[str, ...] = ()  # The latest snapshot's patterns of --include.
    repositories: dict[str, Known] = field(default_factory=dict)  # By GitHub id.
    exists: bool = True
    is_snapshot: bool = False  # The file is a snapshot, which must never be overwritten.

    @functools.cached_property
    def recorded(self) -> dict[str, Known]:
        """Returns the repositories that a snapshot is compared with."""
        return {key: known for key, known in self.repositories.items() if known.is_recorded}

    def updated(self, repositories: dict[str, Known]) -> "Baseline":
        """Returns the baseline with these records in place of the earlier ones."""
        if not repositories:
            return self
        return replace(self, repositories=self.repositories | repositories)

    def without(self, github_ids: Container[str]) -> "Baseline":
        kept = {key: known for key, known in self.repositories.items() if key not in github_ids}
        return replace(self, repositories=kept)
