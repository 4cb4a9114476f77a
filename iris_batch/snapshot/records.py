"""The records of a snapshot, and the counts that the last one states."""

import time
from collections import Counter
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from typing import Any

from iris_batch import __version__
from iris_batch.model import Digested, Failed, Reader
from iris_batch.settings.load import Settings
from iris_batch.times import record_time

SCHEMA = "iris.refs_snapshot.v1"

Record = dict[str, Any]


@dataclass
class Tally:
    """How far a cycle has come, and at last how it ended."""

    organization: str
    settings: Settings
    began: float = field(default_factory=time.monotonic)
    started_at: datetime = field(default_factory=lambda: datetime.now(UTC))
    expected: int | None = None
    listed: int = 0
    excluded_ids: list[str] = field(default_factory=list)
    served: Counter[Reader] = field(default_factory=Counter)
    failures: list[Failed] = field(default_factory=list)
    unfinished: list[Failed] = field(default_factory=list)
    is_paused: bool = False
    paused_seconds: float = 0
    error: str | None = None
    reader_fallback: str | None = None
    lowered_parallelism: int | None = None

    def clock(self) -> float:
        return time.monotonic() - self.began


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


def failures_record(tally: Tally) -> Record:
    settings, failures = tally.settings, tally.failures + tally.unfinished
    return {
        "type": "failures",
        "schema": SCHEMA,
        "organization": tally.organization,
        "complete": tally.error is None,
        "error": tally.error,
        "expected": tally.expected,
        "listed": tally.listed,
        "digested": tally.served.total(),
        "excluded": len(tally.excluded_ids),
        "failed": len(failures),
        "failures": [_failure_entry(failed) for failed in failures],
        "filters": asdict(settings.filters),
        "excluded_ids": tally.excluded_ids,
        "reader": "git" if tally.reader_fallback else settings.reader,
        "readers": {"git": tally.served["git"], "http": tally.served["http"]},
        "reader_fallback": tally.reader_fallback,
        "parallelism": tally.lowered_parallelism or settings.parallelism,
        "fell_back": tally.lowered_parallelism is not None,
        "paused_seconds": round(tally.paused_seconds, 1),
        "started_at": record_time(tally.started_at),
        "seconds": round(tally.clock(), 1),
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
