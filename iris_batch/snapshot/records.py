"""Builds the records of a snapshot."""

from dataclasses import asdict
from typing import Any

from iris_batch import __version__
from iris_batch.cycle_result import CycleResult
from iris_batch.model import Digested, Failed
from iris_batch.times import record_time

SCHEMA = "iris.refs_snapshot.v1"

Record = dict[str, Any]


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
