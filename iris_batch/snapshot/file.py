"""Reads a stored snapshot, for `diff` and `report`, and says how far it can be believed."""

import io
import itertools
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from iris_batch.errors import UsageError
from iris_batch.filters import Filters
from iris_batch.snapshot.records import SCHEMA, Record

SIZE_LIMIT = 256 * 2**20  # Characters. GitHub's largest organization needs an eighth of it.
LINE_LIMIT = 64 * 2**20
LINE_COUNT_LIMIT = 1_000_000

_DIGEST = re.compile(r"v1:[0-9a-f]{64}|(?!v1:)v[0-9]+:\S+")
_NULL = type(None)

# Only the keys that are used are checked. A key that may be null may also be absent.
Shape = dict[str, tuple[type, ...]]
_REPOSITORY: Shape = {
    "organization": (str,),
    "repository": (str,),
    "github_id": (str,),
    "digest": (str,),
    "remote_url": (str, _NULL),
    "pushed_at": (str, _NULL),
    "disk_kb": (int, _NULL),
    "branches": (int, _NULL),
}
_LAST: Shape = {
    "organization": (str,),
    "complete": (bool,),
    "error": (str, _NULL),
    "expected": (int, _NULL),
    **dict.fromkeys(("listed", "digested", "excluded", "failed"), (int,)),
    "failures": (list,),
    "filters": (dict,),
    "readers": (dict, _NULL),
}
_FAILURE: Shape = {"repository": (str, _NULL), "github_id": (str, _NULL), "reason": (str,)}
_FILTERS: Shape = {"archived": (bool,), "forks": (bool,), "include": (list,), "exclude": (list,)}


class Entry(NamedTuple):
    """A repository in a snapshot. One that failed has no digest."""

    name: str
    digest: str | None = None
    remote_url: str | None = None
    pushed_at: str | None = None
    disk_kb: int | None = None
    branches: int | None = None


_ENTRY_KEYS = ("repository", *Entry._fields[1:])


@dataclass(frozen=True)
class Snapshot:
    source: str
    organization: str | None
    entries: dict[str, Entry]  # By GitHub id.
    last: Record | None  # The `failures` record.
    filters: Filters | None
    gap: str | None  # Why a repository may be missing although it exists.


def read_snapshot(path: str) -> Snapshot:
    """`-` is stdin."""
    source = "stdin" if path == "-" else path
    try:
        with open(0 if path == "-" else path, "rb", closefd=path != "-") as file:
            encoding = json.detect_encoding(file.peek(4)[:4])
            return _parse(io.TextIOWrapper(file, encoding, errors="replace"), source)
    except OSError as error:
        raise UsageError(f"cannot read {source}: {error.strerror}. Check the path.") from None


def _parse(file: io.TextIOBase, source: str) -> Snapshot:
    entries: dict[str, Entry] = {}
    organization, last, cut, is_blank = None, None, "", True
    for number, line in _lines(file, source):
        is_blank = False
        try:
            record = _decode(line)
            if record.get("type") == "repository":
                _add_repository(entries, record)
            elif record.get("type") == "failures":
                last = _add_failures(entries, record, last)
            else:
                continue
            organization = organization or record["organization"]
            if record["organization"].lower() != organization.lower():
                raise ValueError("a second organization")
        except ValueError as problem:
            if isinstance(problem, _CutOff) and last is None:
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
        return Snapshot(source, organization, entries, None, None, gap)
    return Snapshot(source, organization, entries, last, _filters(last), _gap(last, entries))


def _lines(file: io.TextIOBase, source: str) -> Iterator[tuple[int, str]]:
    size = 0
    for number in itertools.count(1):
        line = file.readline(LINE_LIMIT + 1)
        if not line:
            return
        size += len(line)
        if len(line) > LINE_LIMIT or size > SIZE_LIMIT or number > LINE_COUNT_LIMIT:
            raise UsageError(
                f"{source}, line {number}: over the limit of {SIZE_LIMIT >> 20} MiB, "
                f"{LINE_COUNT_LIMIT} lines or {LINE_LIMIT >> 20} MiB a line. Is it a snapshot?"
            )
        if not line.isspace():
            yield number, line


class _CutOff(ValueError):
    """The file ends inside a record, as after a kill or on a full disk."""


def _decode(line: str) -> Record:
    try:
        record = json.loads(line)
    except (ValueError, RecursionError):
        is_cut = line.startswith("{") and not line.endswith("\n")
        raise (_CutOff if is_cut else ValueError)("not valid JSON") from None
    if not isinstance(record, dict):
        raise ValueError("not a JSON object")
    return record


def _check(record: Any, shape: Shape) -> None:
    if not isinstance(record, dict):
        raise ValueError("a failure is not a JSON object")
    for key, types in shape.items():
        if type(record.get(key)) not in types:
            raise ValueError(f"{key} is missing or has the wrong type")


def _add(entries: dict[str, Entry], github_id: str, entry: Entry) -> None:
    if entries.setdefault(github_id, entry) is not entry:
        raise ValueError(f"the id of {entry.name} appears a second time")


def _add_repository(entries: dict[str, Entry], record: Record) -> None:
    _check(record, _REPOSITORY)
    entry = Entry._make(map(record.get, _ENTRY_KEYS))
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
    _check(record, _LAST)
    _check(record["filters"], _FILTERS)
    for failure in record["failures"]:
        _check(failure, _FAILURE)
        if failure.get("github_id") is not None:
            _add(entries, failure["github_id"], Entry(failure.get("repository") or ""))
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
