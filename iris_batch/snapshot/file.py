"""Reads a stored snapshot, and finds out whether it is whole."""

import functools
import re
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

from iris_batch.errors import UsageError
from iris_batch.filters import Filters, filters_from
from iris_batch.reasons import ReasonName
from iris_batch.snapshot.lines import (
    NULL,
    CutOff,
    Line,
    Shape,
    check,
    decode,
    read_lines,
    sha256_of_values,
    source_name,
)
from iris_batch.snapshot.records import SCHEMA, Record
from iris_batch.times import parse_time, record_time

_DIGEST = re.compile(r"v1:[0-9a-f]{64}|(?!v1:)v[0-9]+:\S+")

_ENTRY: Shape = {
    "repository": (str,),
    "github_id": (str,),
    "digest": (str, NULL),
    "default_branch": (str, NULL),
    "remote_url": (str, NULL),
    "pushed_at": (str, NULL),
    "disk_kb": (int, NULL),
    "branches": (int, NULL),
}
_REPOSITORY: Shape = {"organization": (str,), "digest": (str,)}
_LAST: Shape = {
    "organization": (str,),
    "complete": (bool,),
    "error": (str, NULL),
    "expected": (int, NULL),
    **dict.fromkeys(("listed", "digested", "excluded", "failed"), (int,)),
    "failures": (list,),
    "filters": (dict,),
    "readers": (dict, NULL),
    "excluded_ids": (list, NULL),
    "excluded_private_ids": (list, NULL),
}
_FAILURE: Shape = {"repository": (str, NULL), "github_id": (str, NULL), "reason": (str,)}
# A filter that is added later must be optional, since stored snapshots lack it.
_FILTERS: Shape = {
    "archived": (bool,),
    "forks": (bool,),
    "private": (bool, NULL),
    "include": (list,),
    "exclude": (list,),
}


class Entry(NamedTuple):
    """A repository in a snapshot. It has either a digest or a failure's reason."""

    name: str
    digest: str | None = None
    remote_url: str | None = None
    pushed_at: str | None = None
    disk_kb: int | None = None
    branches: int | None = None
    default_branch: str | None = None
    failure_reason: ReasonName | None = None


@dataclass(frozen=True)
class Snapshot:
    source: str  # The file's name, for messages.
    organization: str | None
    entries: dict[str, Entry]  # By GitHub id.
    started_at: datetime | None = None
    why_not_whole: str | None = None  # None if every repository that GitHub counted is in it.
    last: Record | None = None  # The `failures` record, unless the snapshot is cut off.
    filters: Filters | None = None
    excluded_ids: frozenset[str] = frozenset()

    @property
    def has_digests(self) -> bool:
        return any(entry.digest for entry in self.entries.values())

    @property
    def ended_at(self) -> datetime | None:
        if not (self.started_at and self.last):
            return None
        try:
            return self.started_at + timedelta(seconds=self.last.get("seconds", 0))
        except (TypeError, ValueError, OverflowError):
            return self.started_at

    @property
    def excluded_private_ids(self) -> set[str]:
        return set(map(str, (self.last or {}).get("excluded_private_ids") or ()))

    @property
    def include(self) -> tuple[str, ...]:
        """Returns its patterns of --include. One that is cut off does not say, and has none."""
        return self.filters.include if self.filters else ()

    @functools.cached_property
    def fingerprint(self) -> str:
        """Tells this snapshot from another, also if both began in one second."""
        reads = sorted((key, entry.name, entry.digest) for key, entry in self.entries.items())
        seconds = str(self.last.get("seconds")).removesuffix(".0") if self.last else None
        return sha256_of_values([record_time(self.started_at), seconds, reads])

    def digested(self) -> dict[str, Entry]:
        return {github_id: entry for github_id, entry in self.entries.items() if entry.digest}


def read_snapshot(path: str) -> Snapshot:
    return parse_snapshot(read_lines(path), source_name(path))


def parse_snapshot(lines: Iterable[Line], source: str) -> Snapshot:
    entries: dict[str, Entry] = {}
    organization: str | None = None
    last: Record | None = None
    has_lines = False
    for number, text in lines:
        has_lines = True
        try:
            record = decode(text)
            if record.get("type") == "repository":
                check(record, _REPOSITORY)
                _add_once(entries, record, _entry_in(record))
            elif record.get("type") == "failures":
                last = _add_failures(entries, record, last)
            else:
                continue
            organization = organization or record["organization"]
            if record["organization"].lower() != organization.lower():
                raise ValueError("a second organization")
        except ValueError as problem:
            if isinstance(problem, CutOff) and last is None:
                why = f"it is cut off inside line {number}, before its failures record"
                return Snapshot(source, organization, entries, why_not_whole=why)
            raise UsageError(
                f"{source}, line {number}: {problem}. "
                "A snapshot is the stdout of iris-batch snapshot, with one JSON object a line."
            ) from None
    if has_lines and not organization:
        raise UsageError(f"{source} holds no snapshot. Give the stdout of iris-batch snapshot.")
    if last is None:
        why = "it is cut off, before its failures record"
        return Snapshot(source, organization, entries, why_not_whole=why)
    return Snapshot(
        source,
        organization,
        entries,
        started_at=parse_time(last.get("started_at")),
        why_not_whole=_why_not_whole(last, entries),
        last=last,
        filters=filters_from(last["filters"]),
        excluded_ids=frozenset(map(str, last.get("excluded_ids") or ())),
    )


def check_entry(record: Record) -> None:
    """Raises ValueError if the repository in a snapshot's or a baseline's line is malformed."""
    check(record, _ENTRY)
    if record.get("digest") is not None and not _DIGEST.fullmatch(record["digest"]):
        raise ValueError("the digest is malformed")
    if not 0 <= (record.get("disk_kb") or 0) < 2**63:
        raise ValueError("disk_kb is not a size")


def _entry_in(record: Record) -> Entry:
    check_entry(record)
    default_branch = record.get("default_branch")
    return Entry(
        name=record["repository"],
        digest=record.get("digest"),
        remote_url=record.get("remote_url"),
        pushed_at=record.get("pushed_at"),
        disk_kb=record.get("disk_kb"),
        branches=record.get("branches"),
        default_branch=default_branch and sys.intern(default_branch),  # Most are the same.
    )


def _add_once(entries: dict[str, Entry], record: Record, entry: Entry) -> None:
    if record["github_id"] in entries:
        raise ValueError(f"the id of {entry.name} appears a second time")
    entries[record["github_id"]] = entry


def _add_failures(entries: dict[str, Entry], record: Record, earlier: Record | None) -> Record:
    if earlier:
        raise ValueError("a second failures record")
    if record.get("schema") != SCHEMA:
        raise ValueError(f"the schema {record.get('schema')!r} needs another release, not {SCHEMA}")
    check(record, _LAST)
    check(record["filters"], _FILTERS)
    for failure in record["failures"]:
        check(failure, _FAILURE)
        if failure.get("github_id") is not None:
            pushed_at = failure.get("pushed_at")
            entry = Entry(
                name=failure.get("repository") or "",
                pushed_at=pushed_at if isinstance(pushed_at, str) else None,
                failure_reason=failure["reason"],
            )
            _add_once(entries, failure, entry)
    return record


def _why_not_whole(last: Record, entries: dict[str, Entry]) -> str | None:
    if not last["complete"]:
        return last.get("error") or "it is incomplete"
    digested = len([entry for entry in entries.values() if entry.digest])
    failed = len(last["failures"])
    counts = {"digested": digested, "failed": failed}
    counts["listed"] = digested + failed + last["excluded"]
    if any(last[key] != count for key, count in counts.items()):
        return "its lines do not add up to the counts in its failures record"
    if last["listed"] < (last.get("expected") or 0):
        return f"it lists {last['listed']} of the {last['expected']} that GitHub counted"
    unlisted = digested + failed - len(entries)
    if unlisted:
        return f"GitHub left {unlisted} unlisted"
    return None
