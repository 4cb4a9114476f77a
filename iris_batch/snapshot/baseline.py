"""Each repository's last known digest, carried from night to night: docs/changes.md."""

import hashlib
import itertools
import json
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Literal

from iris_batch.errors import UsageError
from iris_batch.snapshot.diff import Comparison, is_backwards
from iris_batch.snapshot.file import ENTRY_KEYS, Snapshot, add_entry, parse_snapshot
from iris_batch.snapshot.lines import NULL, Line, Shape, check, decode, read_lines, source_name
from iris_batch.snapshot.records import Record
from iris_batch.snapshot.times import parse_time, stamp

SCHEMA = "iris.baseline.v1"

_HEAD: Shape = {"organization": (str, NULL), "started_at": (str, NULL), "sha256": (str,)}
_KNOWN: Shape = {"read_at": (str, NULL)}
_REMEDY = "Restore a copy of the baseline, or delete it to start again with every repository added."


@dataclass(frozen=True)
class Baseline:
    known: Snapshot  # Every entry has a digest.
    read_at: dict[str, str | None]  # By GitHub id.
    origin: Literal["baseline", "snapshot", "nothing"] = "baseline"


def read_baseline(path: str) -> Baseline:
    source = source_name(path)
    if path != "-" and _is_missing(path):
        return Baseline(Snapshot(source, None, {}), {}, "nothing")
    lines = read_lines(path)
    first = next(lines, None)
    try:
        if first is None:
            raise ValueError("it is empty")
        head = decode(first[1])
        if head.get("type") == "baseline":
            return _parse(head, lines, source)
        if head.get("type") == "known":
            raise ValueError("its first line is lost")
        return _from_snapshot(parse_snapshot(itertools.chain([first], lines), source))
    except (ValueError, UsageError) as problem:
        cause = str(problem).rstrip(".")
        raise UsageError(f"{source} is not a usable baseline: {cause}. {_REMEDY}") from None


def _is_missing(path: str) -> bool:
    """Not `os.path.exists`, for which a folder that may not be entered is empty."""
    try:
        os.stat(path)
    except OSError as error:
        return isinstance(error, FileNotFoundError)
    return False


def _parse(head: Record, lines: Iterable[Line], source: str) -> Baseline:
    if head.get("schema") != SCHEMA:
        raise ValueError(f"the schema {head.get('schema')!r} needs another release, not {SCHEMA}")
    check(head, _HEAD)
    known = Snapshot(source, head.get("organization"), {}, parse_time(head.get("started_at")))
    baseline = Baseline(known, {})
    for number, line in lines:
        try:
            check(record := decode(line), _KNOWN)
            add_entry(known.entries, record)
        except ValueError as problem:
            raise ValueError(f"line {number}: {problem}") from None
        baseline.read_at[record["github_id"]] = record.get("read_at")
    if head["sha256"] != _checksum(known, _rows(baseline)):
        raise ValueError("it is cut off or edited, for its checksum does not match")
    return baseline


def _from_snapshot(snapshot: Snapshot) -> Baseline:
    if not snapshot.last:
        raise ValueError("it is cut off")
    read = snapshot.digested()
    read_at: dict[str, str | None] = dict.fromkeys(read, stamp(snapshot.started_at))
    return Baseline(replace(snapshot, entries=read), read_at, "snapshot")


def take_in(baseline: Baseline, comparison: Comparison) -> Baseline:
    """The baseline once every change is reported."""
    old, new = comparison.old, comparison.new
    if baseline.origin == "snapshot":
        raise UsageError(
            f"{old.source} is a snapshot, which --update would destroy. "
            f"Start a baseline from it: iris-batch diff --baseline NEW_FILE {old.source} --update"
        )
    if is_backwards(old, new):
        raise UsageError(
            f"{new.source} began at {stamp(new.started_at)}, before the last snapshot in "
            f"{old.source} ({stamp(old.started_at)}). Update with a later one, or drop --update."
        )
    read = new.digested()
    entries = old.entries | read
    for change in comparison.of("removed"):
        del entries[change.github_id]
    started_at = new.started_at or old.started_at  # One that is cut off does not say when it began.
    known = Snapshot(old.source, new.organization or old.organization, entries, started_at)
    return Baseline(known, baseline.read_at | dict.fromkeys(read, stamp(started_at)))


def records(baseline: Baseline) -> Iterator[Record]:
    rows = _rows(baseline)
    yield {
        "type": "baseline",
        "schema": SCHEMA,
        "organization": baseline.known.organization,
        "started_at": stamp(baseline.known.started_at),
        "sha256": _checksum(baseline.known, rows),
    }
    keys = ("type", "github_id", *ENTRY_KEYS, "read_at")
    for row in rows:
        yield dict(zip(keys, ("known", *row), strict=True))


def _rows(baseline: Baseline) -> list[tuple[object, ...]]:
    entries = baseline.known.entries
    return [(key, *entries[key], baseline.read_at[key]) for key in sorted(entries)]


def _checksum(known: Snapshot, rows: list[tuple[object, ...]]) -> str:
    """Of the values and not of the bytes, so that CRLF or `jq -c` does no harm."""
    values = [known.organization, stamp(known.started_at), rows]
    return hashlib.sha256(json.dumps(values, separators=(",", ":")).encode()).hexdigest()
