"""Reads a stored snapshot, for `diff` and `report`, and says how far it can be believed."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from iris_batch.errors import UsageError
from iris_batch.filters import Filters
from iris_batch.snapshot.lines import (
    NULL,
    CutOff,
    Line,
    Shape,
    check,
    decode,
    read_lines,
    source_name,
)
from iris_batch.snapshot.records import SCHEMA, Record
from iris_batch.snapshot.times import parse_time

_DIGEST = re.compile(r"v1:[0-9a-f]{64}|(?!v1:)v[0-9]+:\S+")

_ENTRY: Shape = {
    "repository": (str,),
    "github_id": (str,),
    "digest": (str,),
    "remote_url": (str, NULL),
    "pushed_at": (str, NULL),
    "disk_kb": (int, NULL),
    "branches": (int, NULL),
}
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
}
_FAILURE: Shape = {"repository": (str, NULL), "github_id": (str, NULL), "reason": (str,)}
_FILTERS: Shape = {"archived": (bool,), "forks": (bool,), "include": (list,), "exclude": (list,)}


class Entry(NamedTuple):
    """A repository in a snapshot. One that failed has no digest."""

    name: str
    digest: str | None = None
    remote_url: str | None = None
    pushed_at: str | None = None
    disk_kb: int | None = None
    branches: int | None = None


ENTRY_KEYS = ("repository", *Entry._fields[1:])


@dataclass(frozen=True)
class Snapshot:
    source: str
    organization: str | None
    entries: dict[str, Entry]  # By GitHub id.
    started_at: datetime | None = None
    gap: str | None = None  # Why a repository may be missing although it exists.
    last: Record | None = None  # The `failures` record.
    filters: Filters | None = None
    excluded_ids: frozenset[str] = frozenset()

    def digested(self) -> dict[str, Entry]:
        return {github_id: entry for github_id, entry in self.entries.items() if entry.digest}


def read_snapshot(path: str) -> Snapshot:
    return parse_snapshot(read_lines(path), source_name(path))


def parse_snapshot(lines: Iterable[Line], source: str) -> Snapshot:
    entries: dict[str, Entry] = {}
    organization, last, cut, is_blank = None, None, "", True
    for number, line in lines:
        is_blank = False
        try:
            record = decode(line)
            if record.get("type") == "repository":
                check(record, {"organization": (str,)})
                add_entry(entries, record)
            elif record.get("type") == "failures":
                last = _add_failures(entries, record, last)
            else:
                continue
            organization = organization or record["organization"]
            if record["organization"].lower() != organization.lower():
                raise ValueError("a second organization")
        except ValueError as problem:
            if isinstance(problem, CutOff) and last is None:
                cut = f" inside line {number}"
                break
            raise UsageError(
                f"{source}, line {number}: {problem}. "
                "A snapshot is the stdout of one cycle, with one JSON object on each line."
            ) from None
    if not (organization or is_blank or cut):
        raise UsageError(f"{source} holds no snapshot. Give the stdout of iris-batch snapshot.")
    if last is None:
        gap = f"it is cut off{cut}, before its failures record"
        return Snapshot(source, organization, entries, gap=gap)
    return Snapshot(
        source,
        organization,
        entries,
        started_at=parse_time(last.get("started_at")),
        gap=_gap(last, entries),
        last=last,
        filters=_filters(last),
        excluded_ids=frozenset(map(str, last.get("excluded_ids") or ())),
    )


def _add(entries: dict[str, Entry], github_id: str, entry: Entry) -> None:
    if entries.setdefault(github_id, entry) is not entry:
        raise ValueError(f"the id of {entry.name} appears a second time")


def add_entry(entries: dict[str, Entry], record: Record) -> None:
    check(record, _ENTRY)
    entry = Entry._make(map(record.get, ENTRY_KEYS))
    if not _DIGEST.fullmatch(record["digest"]):
        raise ValueError("the digest is malformed")
    if not 0 <= (entry.disk_kb or 0) < 2**63:
        raise ValueError("disk_kb is not a size")
    _add(entries, record["github_id"], entry)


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
            entry = Entry(failure.get("repository") or "", pushed_at=failure.get("pushed_at"))
            _add(entries, failure["github_id"], entry)
    return record


def _filters(last: Record) -> Filters:
    given = last["filters"]
    include, exclude = (tuple(map(str, given[key])) for key in ("include", "exclude"))
    return Filters(given["archived"], given["forks"], include, exclude)


def _gap(last: Record, entries: dict[str, Entry]) -> str | None:
    digested = sum(entry.digest is not None for entry in entries.values())
    failed = len(last["failures"])
    if not last["complete"]:
        return f"it is incomplete: {last.get('error')}"
    if (digested, failed) != (last["digested"], last["failed"]) or last["listed"] != (
        digested + failed + last["excluded"]
    ):
        return "its lines do not add up to the counts in its failures record"
    if last["listed"] < (last.get("expected") or 0):
        return f"it lists {last['listed']} of the {last['expected']} that GitHub counted"
    if unlisted := digested + failed - len(entries):
        return f"GitHub left {unlisted} unlisted"
    return None
