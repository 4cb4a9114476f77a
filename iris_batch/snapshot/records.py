"""Builds the records of a snapshot."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from datetime import datetime
from typing import Any

from iris_batch import __version__
from iris_batch.errors import ErrorKind
from iris_batch.filters import Filters
from iris_batch.model import Digested, Failed, Reader
from iris_batch.times import record_time

SCHEMA = "iris.refs_snapshot.v1"

Record = dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class CycleResult:
    """The defaults describe a cycle that ended before it listed anything."""

    organization: str
    filters: Filters
    reader: Reader  # The one in use at the end.
    parallelism: int  # The limit at the end.
    started_at: datetime
    seconds: float
    error: str | None  # Why the cycle is incomplete.
    error_kind: ErrorKind
    traceback: str | None = None  # If the error is a bug.
    expected: int | None = None
    listed: int = 0
    excluded_ids: Sequence[str] = ()
    excluded_private_ids: Sequence[str] = ()
    digests_by_reader: Counter[Reader] = field(default_factory=Counter)
    failures: Sequence[Failed] = ()
    reader_fallback: str | None = None  # Why the cycle fell back from the http reader to git.
    was_parallelism_lowered: bool = False
    paused_seconds: float = 0


def repository_record(organization: str, read: Digested) -> Record:
    repository = read.repository
    return {
        "type": "repository",
        "organization": organization,
        "repository": repository.name,
        "github_id": repository.github_id,
        "remote_url": repository.remote_url,
        "pushed_at": repository.pushed_at,
        "digest": read.heads.digest,
        "branches": read.heads.branches,
        "default_branch": repository.default_branch,
        "disk_kb": repository.disk_kb,
        "archived": repository.archived,
        "fork": repository.fork,
        "private": repository.private,
    }


def failures_record(result: CycleResult) -> Record:
    """Builds the last record of a snapshot."""
    return {
        "type": "failures",
        "schema": SCHEMA,
        "organization": result.organization,
        "complete": result.error is None,
        "error": result.error,
        "expected": result.expected,
        "listed": result.listed,
        "digested": result.digests_by_reader.total(),
        "excluded": len(result.excluded_ids),
        "failed": len(result.failures),
        "failures": [_failure_entry(failed) for failed in result.failures],
        "filters": asdict(result.filters),
        "excluded_ids": result.excluded_ids,
        "excluded_private_ids": result.excluded_private_ids,
        "reader": result.reader,
        "readers": {
            "git": result.digests_by_reader["git"],
            "http": result.digests_by_reader["http"],
        },
        "reader_fallback": result.reader_fallback,
        "parallelism": result.parallelism,
        "fell_back": result.was_parallelism_lowered,
        "paused_seconds": round(result.paused_seconds, 1),
        "started_at": record_time(result.started_at),
        "seconds": round(result.seconds, 1),
        "cli_version": __version__,
    }


def _failure_entry(failed: Failed) -> Record:
    repository = failed.repository
    return {
        "repository": repository.name if repository else None,
        "github_id": repository.github_id if repository else None,
        "pushed_at": repository.pushed_at if repository else None,
        "reason": failed.failure.reason,
        "detail": failed.failure.detail,
        "attempts": failed.attempts,
    }
