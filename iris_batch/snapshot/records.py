"""The records of a snapshot, and the counts that the last one states."""

from collections import Counter
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from typing import Any

from iris_batch import __version__
from iris_batch.filters import Filters
from iris_batch.model import Digested, Failed, Reader

SCHEMA = "iris.refs_snapshot.v1"

Record = dict[str, Any]


@dataclass
class Tally:
    organization: str
    started_at: datetime = field(default_factory=lambda: datetime.now(UTC))
    expected: int | None = None
    listed: int = 0
    excluded: int = 0
    served: Counter[Reader] = field(default_factory=Counter)
    failures: list[Failed] = field(default_factory=list)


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
        "disk_kb": repository.disk_kb,
        "archived": repository.archived,
        "fork": repository.fork,
    }


def failures_record(
    tally: Tally,
    *,
    error: str | None,
    filters: Filters,
    reader: Reader,
    reader_fallback: str | None,
    parallelism: int,
    fell_back: bool,
    seconds: float,
) -> Record:
    return {
        "type": "failures",
        "schema": SCHEMA,
        "organization": tally.organization,
        "complete": error is None,
        "error": error,
        "expected": tally.expected,
        "listed": tally.listed,
        "digested": tally.served.total(),
        "excluded": tally.excluded,
        "failed": len(tally.failures),
        "failures": [_failure_entry(failed) for failed in tally.failures],
        "filters": asdict(filters),
        "reader": reader,
        "readers": {"git": tally.served["git"], "http": tally.served["http"]},
        "reader_fallback": reader_fallback,
        "parallelism": parallelism,
        "fell_back": fell_back,
        "started_at": tally.started_at.strftime("%Y-%m-%dT%H:%M:%SZ"),
        "seconds": round(seconds, 1),
        "cli_version": __version__,
    }


def _failure_entry(failed: Failed) -> Record:
    repository = failed.repository
    return {
        "repository": repository and repository.name,
        "github_id": repository and repository.github_id,
        "pushed_at": repository and repository.pushed_at,
        "reason": failed.failure.reason,
        "detail": failed.failure.detail,
        "attempts": failed.attempts,
    }
