"""Reads and writes the baseline: each repository as it was when it was last acknowledged."""

import hashlib
import itertools
import json
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime

from iris_batch.errors import UsageError
from iris_batch.snapshot.file import Entry, Snapshot, add_entry, parse_snapshot
from iris_batch.snapshot.lines import NULL, Line, Shape, check, decode, read_lines, source_name
from iris_batch.snapshot.records import Record
from iris_batch.text import json_line
from iris_batch.times import parse_time, record_time

SCHEMA = "iris.baseline.v1"

# The checksum of every stored baseline covers exactly these values, in this order.
_V1_COLUMNS = (
    "github_id",
    "repository",
    "digest",
    "remote_url",
    "pushed_at",
    "disk_kb",
    "branches",
    "read_at",
)

_HEAD: Shape = {"organization": (str, NULL), "started_at": (str, NULL), "sha256": (str,)}
_KNOWN: Shape = {"read_at": (str, NULL)}
_REMEDY = "Restore a copy of the baseline, or delete it to start again with every repository added."


@dataclass(frozen=True, kw_only=True)
class Baseline:
    source: str  # The file's name, for messages.
    organization: str | None = None
    started_at: datetime | None = None  # Of the last snapshot that left nothing pending.
    entries: dict[str, Entry] = field(default_factory=dict)  # By GitHub id. Each has a digest.
    # By GitHub id: the last time at which the entry is known to have been up to date.
    read_at: dict[str, str | None] = field(default_factory=dict)
    exists: bool = True
    is_snapshot: bool = False  # The file is a snapshot, which must never be overwritten.


def read_baseline(path: str) -> Baseline:
    """Reads a baseline, or a snapshot in its place. A missing file gives an empty baseline."""
    source = source_name(path)
    if path != "-" and _is_missing(path):
        return Baseline(source=source, exists=False)
    try:
        baseline = _parse(read_lines(path), source)
    except (ValueError, UsageError) as problem:
        cause = str(problem).rstrip(".")
        raise UsageError(f"{source} is not a usable baseline: {cause}. {_REMEDY}") from None
    if not baseline.entries:
        # An empty baseline comes from a night that failed, perhaps with a mistyped organization.
        # So its organization and its time are dropped.
        return Baseline(source=source, is_snapshot=baseline.is_snapshot)
    return baseline


def from_snapshot(snapshot: Snapshot) -> Baseline:
    """Returns a baseline of the repositories that the snapshot read."""
    entries = snapshot.digested()
    return Baseline(
        source=snapshot.source,
        organization=snapshot.organization,
        started_at=snapshot.started_at,
        entries=entries,
        read_at=dict.fromkeys(entries, record_time(snapshot.started_at)),
        is_snapshot=True,
    )


def baseline_lines(baseline: Baseline) -> Iterator[str]:
    """Yields the lines of the baseline's file."""
    rows = _rows(baseline)
    head = {
        "type": "baseline",
        "schema": SCHEMA,
        "organization": baseline.organization,
        "started_at": record_time(baseline.started_at),
        "sha256": _checksum(baseline, rows),
    }
    yield json_line(head)
    for row in rows:
        yield json_line({"type": "known", **dict(zip(_V1_COLUMNS, row, strict=True))})


def _is_missing(path: str) -> bool:
    # os.path.exists would also call a file missing if its folder may not be entered.
    try:
        os.stat(path)
    except OSError as error:
        return isinstance(error, FileNotFoundError)
    return False


def _parse(lines: Iterator[Line], source: str) -> Baseline:
    first = next(lines, None)
    if first is None:
        raise ValueError("it is empty")
    head = decode(first.text)
    if head.get("type") == "baseline":
        return _parse_v1(head, lines, source)
    if head.get("type") == "known":
        raise ValueError("its first line is lost")
    snapshot = parse_snapshot(itertools.chain([first], lines), source)
    if not snapshot.last:
        raise ValueError("it is cut off")
    return from_snapshot(snapshot)


def _parse_v1(head: Record, lines: Iterable[Line], source: str) -> Baseline:
    if head.get("schema") != SCHEMA:
        raise ValueError(f"the schema {head.get('schema')!r} needs another release, not {SCHEMA}")
    check(head, _HEAD)
    baseline = Baseline(
        source=source,
        organization=head.get("organization"),
        started_at=parse_time(head.get("started_at")),
    )
    for number, text in lines:
        try:
            record = decode(text)
            check(record, _KNOWN)
            add_entry(baseline.entries, record)
        except ValueError as problem:
            raise ValueError(f"line {number}: {problem}") from None
        baseline.read_at[record["github_id"]] = record.get("read_at")
    if head["sha256"] != _checksum(baseline, _rows(baseline)):
        raise ValueError("its checksum does not match, so it is cut off or was edited")
    return baseline


def _rows(baseline: Baseline) -> list[tuple[object, ...]]:
    """Returns the values of _V1_COLUMNS for each repository, sorted by id."""
    return [
        (
            github_id,
            entry.name,
            entry.digest,
            entry.remote_url,
            entry.pushed_at,
            entry.disk_kb,
            entry.branches,
            baseline.read_at[github_id],
        )
        for github_id, entry in sorted(baseline.entries.items())
    ]


def _checksum(baseline: Baseline, rows: list[tuple[object, ...]]) -> str:
    """Hashes the values and not the bytes, so that CRLF or `jq -c` does no harm."""
    values = [baseline.organization, record_time(baseline.started_at), rows]
    return hashlib.sha256(json.dumps(values, separators=(",", ":")).encode()).hexdigest()
