"""Converts between a repository's record and its line in the file, whose keys are not grouped."""

import functools
import sys

from iris_batch.baseline.record import (
    Findings,
    Known,
    OvertakenSnapshot,
    Requests,
    Result,
    UnfinishedJob,
)
from iris_batch.snapshot.file import check_entry
from iris_batch.snapshot.lines import NULL, Shape
from iris_batch.snapshot.records import Record
from iris_batch.text import json_line

_TEXT = (str, NULL)

# The keys that a snapshot's line does not have. A new one goes at the end of `line_of` too.
TYPES: Shape = {
    "read_at": _TEXT,
    "handled_at": _TEXT,
    "listed_at": _TEXT,
    "tried_at": _TEXT,
    "marked_at": _TEXT,
    "attempted_at": _TEXT,
    "restore_attempted_at": _TEXT,
    "unfinished": _TEXT,
    "running": (bool, NULL),
    "failures": (int, NULL),
    "last_failure": _TEXT,
    "last_seconds": (float, int, NULL),
    "snapshot_digest": _TEXT,
    "snapshot_sha256": _TEXT,
    "pending": _TEXT,
    "unknown": _TEXT,
    "new_name": _TEXT,
    "excluded": (bool, NULL),
    "snoozed_until": _TEXT,
}
_NO_RESULT = Result(digest="")

# Most repositories have equal parts, and these keep one copy of each.
_shared_job = functools.lru_cache(UnfinishedJob)
_shared_findings = functools.lru_cache(Findings)
_shared_requests = functools.lru_cache(Requests)


def known_in(line: Record) -> Known:
    """Returns the record in a decoded line. Raises ValueError if it is malformed."""
    check_entry(line)
    for key in line.keys() & TYPES.keys():  # Most lines have only a few of them.
        if type(line[key]) not in TYPES[key]:
            raise ValueError(f"{key} has the wrong type")
    return Known(
        name=line["repository"],
        remote_url=line.get("remote_url"),
        result=_result_in(line) if line.get("digest") else None,
        job=_shared_job(
            kind=line.get("unfinished"),
            snapshot_began_at=line.get("tried_at"),
            began_at=line.get("attempted_at"),
            running=line.get("running") or False,
            failures=line.get("failures") or 0,
            last_failure=line.get("last_failure"),
        ),
        findings=_shared_findings(
            listed_at=line.get("listed_at"),
            new_name=line.get("new_name"),
            pending=line.get("pending"),
            unknown=line.get("unknown"),
            excluded=line.get("excluded") or False,
        ),
        requests=_shared_requests(
            marked_at=line.get("marked_at"), snoozed_until=line.get("snoozed_until")
        ),
        restore_attempted_at=line.get("restore_attempted_at"),
    )


def line_of(github_id: str, known: Known) -> str:
    """Returns the record as a line of the file.

    The checksums of stored files depend on the order of the keys, and on which are left out.
    """
    result = known.result or _NO_RESULT
    line: Record = {
        "type": "known",
        "github_id": github_id,
        "repository": known.name,
        "digest": result.digest or None,
        "default_branch": result.default_branch,
        "remote_url": known.remote_url,
        "pushed_at": result.pushed_at,
        "disk_kb": result.disk_kb,
        "branches": result.branches,
        "read_at": result.read_at,
    }
    left_out_if_none = (
        ("handled_at", result.handled_at),
        ("listed_at", known.findings.listed_at),
        ("tried_at", known.job.snapshot_began_at),
        ("marked_at", known.requests.marked_at),
        ("attempted_at", known.job.began_at),
        ("restore_attempted_at", known.restore_attempted_at),
        ("unfinished", known.job.kind),
        ("running", known.job.running or None),
        ("failures", known.job.failures or None),
        ("last_failure", known.job.last_failure),
        ("last_seconds", result.last_seconds),
        ("snapshot_digest", result.overtaken.digest if result.overtaken else None),
        ("snapshot_sha256", result.overtaken.fingerprint if result.overtaken else None),
        ("pending", known.findings.pending),
        ("unknown", known.findings.unknown),
        ("new_name", known.findings.new_name),
        ("excluded", known.findings.excluded or None),
        ("snoozed_until", known.requests.snoozed_until),
    )
    for key, value in left_out_if_none:
        if value is not None:
            line[key] = value
    return json_line(line)


def _result_in(line: Record) -> Result:
    seconds = line.get("last_seconds")
    digest, fingerprint = line.get("snapshot_digest"), line.get("snapshot_sha256")
    return Result(
        digest=line["digest"],
        default_branch=_shared_text(line.get("default_branch")),
        pushed_at=line.get("pushed_at"),
        disk_kb=line.get("disk_kb"),
        branches=line.get("branches"),
        read_at=_shared_text(line.get("read_at")),
        handled_at=_shared_text(line.get("handled_at")),
        last_seconds=None if seconds is None else float(seconds),  # `jq` writes 2.0 as 2.
        overtaken=OvertakenSnapshot(digest, fingerprint) if digest or fingerprint else None,
    )


def _shared_text(text: str | None) -> str | None:
    return text and sys.intern(text)
