"""Reads and writes the baseline: each repository as it was when it was last acknowledged."""

import itertools
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

from iris_batch import file_lock
from iris_batch.changes.replacement import hidden_beside
from iris_batch.changes.timing import NO_TIMING, Timing, timing_in, timing_keys
from iris_batch.changes.work_state import KILLED, NO_WORK, WorkState, work_keys, work_state_in
from iris_batch.errors import UsageError
from iris_batch.snapshot.file import Entry, Snapshot, add_entry, add_once, parse_snapshot
from iris_batch.snapshot.lines import (
    NULL,
    CannotRead,
    Line,
    Shape,
    check,
    decode,
    read_lines,
    sha256_of_values,
    source_name,
)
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

_HEAD: Shape = {
    "organization": (str, NULL),
    "started_at": (str, NULL),
    "sha256": (str,),
    "only_tried": (list, NULL),
    "work_sha256": (str, NULL),
}
_ONLY_TRIED: Shape = {"github_id": (str,), "repository": (str,), "remote_url": (str, NULL)}
_KNOWN: Shape = {"read_at": (str, NULL)}
_REMEDY = "Restore a copy of the baseline, or delete it to start again with every repository added."


class DamagedBaseline(UsageError):
    """The file's own content is at fault, so no release and no later try can use it."""

    def __init__(self, source: str, cause: str) -> None:
        self.problem = f"{source} is not a usable baseline: {cause}"
        super().__init__(f"{self.problem}. {_REMEDY}")


class _OtherSchema(Exception):
    pass


@dataclass(frozen=True, kw_only=True)
class Baseline:
    source: str  # The file's name, for messages.
    organization: str | None = None
    started_at: datetime | None = None  # Of the last snapshot that left nothing pending.
    # By GitHub id. An entry has no digest if `foreach` has tried it, but it was never acknowledged.
    entries: dict[str, Entry] = field(default_factory=dict)
    # By GitHub id: the last time at which the entry is known to have been up to date.
    read_at: dict[str, str | None] = field(default_factory=dict)
    work: dict[str, WorkState] = field(default_factory=dict)  # A missing id means NO_WORK.
    timings: dict[str, Timing] = field(default_factory=dict)  # A missing id means NO_TIMING.
    exists: bool = True
    is_snapshot: bool = False  # The file is a snapshot, which must never be overwritten.

    def copy(self) -> "Baseline":
        """Returns a baseline that can be changed in place without changing this one."""
        return replace(
            self,
            entries=dict(self.entries),
            read_at=dict(self.read_at),
            work=dict(self.work),
            timings=dict(self.timings),
        )

    def timing_of(self, github_id: str) -> Timing:
        return self.timings.get(github_id, NO_TIMING)


def read_baseline(path: str) -> Baseline:
    """Reads a baseline, or a snapshot in its place. A missing file gives an empty baseline."""
    source = source_name(path)
    if path != "-" and _is_missing(path):
        return Baseline(source=source, exists=False)
    try:
        baseline = _parse(read_lines(path), source)
    except CannotRead:
        raise
    except _OtherSchema as problem:
        raise UsageError(
            f"{source} is not a baseline for this release: {problem}. {_REMEDY}"
        ) from None
    except (ValueError, UsageError) as problem:
        raise DamagedBaseline(source, str(problem).rstrip(".")) from None
    if not baseline.entries:
        # An empty baseline comes from a night that failed, perhaps with a mistyped organization.
        # So its organization and its time are dropped.
        return Baseline(source=source, is_snapshot=baseline.is_snapshot)
    is_any_running = any(state.running for state in baseline.work.values())
    if is_any_running and not is_foreach_running(path):
        return after_kill(baseline)
    return baseline


def foreach_lock_path(path: str) -> str:
    """Returns the file that `foreach` keeps locked while it works on this baseline."""
    return hidden_beside(path, "lock")


def is_foreach_running(path: str) -> bool:
    return file_lock.is_locked(foreach_lock_path(path))


def after_kill(baseline: Baseline) -> Baseline:
    """Counts each repository that was running at the last save as failed."""
    killed = {key: state.failed(KILLED) for key, state in baseline.work.items() if state.running}
    return replace(baseline, work=baseline.work | killed)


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
    head: Record = {
        "type": "baseline",
        "schema": SCHEMA,
        "organization": baseline.organization,
        "started_at": record_time(baseline.started_at),
        "sha256": _checksum(baseline, rows),
    }
    # Repositories with no digest go in the first line, since 0.3.0 requires one in every
    # later line.
    if only_tried := _only_tried(baseline):
        head["only_tried"] = [_with_timing(record, baseline) for record in only_tried]
    if work_checksum := _work_checksum(baseline):
        head["work_sha256"] = work_checksum
    yield json_line(head)
    for row in rows:
        record = {"type": "known", **dict(zip(_V1_COLUMNS, row, strict=True))}
        record.update(work_keys(baseline.work.get(record["github_id"], NO_WORK)))
        yield json_line(_with_timing(record, baseline))


def _with_timing(record: Record, baseline: Baseline) -> Record:
    if timing := baseline.timings.get(record["github_id"]):
        record.update(timing_keys(timing))
    return record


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
        problem = f"the schema {head.get('schema')!r} needs another release, not {SCHEMA}"
        is_a_version = re.fullmatch(r"iris\.baseline\.v[0-9]+", str(head.get("schema")))
        raise _OtherSchema(problem) if is_a_version else ValueError(problem)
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
            _add_work_state(baseline, record)
        except ValueError as problem:
            raise ValueError(f"line {number}: {problem}") from None
        baseline.read_at[record["github_id"]] = record.get("read_at")
    for record in head.get("only_tried") or ():
        try:
            _add_only_tried(baseline, record)
        except ValueError as problem:
            raise ValueError(f"only_tried in its first line: {problem}") from None
    checksums = (_checksum(baseline, _rows(baseline)), _work_checksum(baseline))
    if checksums != (head["sha256"], head.get("work_sha256")):
        raise ValueError("its checksum does not match, so it is cut off or was edited")
    return baseline


def _add_only_tried(baseline: Baseline, record: Record) -> None:
    check(record, _ONLY_TRIED)
    entry = Entry(name=record["repository"], remote_url=record.get("remote_url"))
    add_once(baseline.entries, record["github_id"], entry)
    _add_work_state(baseline, record)


def _add_work_state(baseline: Baseline, record: Record) -> None:
    state = work_state_in(record)
    if state != NO_WORK:
        baseline.work[record["github_id"]] = state
    if not record.keys().isdisjoint(Timing._fields):
        baseline.timings[record["github_id"]] = timing_in(record)


def _only_tried(baseline: Baseline) -> list[Record]:
    """Returns a record for each repository that has no digest, sorted by id."""
    entries = {key: entry for key, entry in baseline.entries.items() if not entry.digest}
    return [
        {
            "github_id": github_id,
            "repository": entry.name,
            "remote_url": entry.remote_url,
            **work_keys(baseline.work.get(github_id, NO_WORK)),
        }
        for github_id, entry in sorted(entries.items())
    ]


def _rows(baseline: Baseline) -> list[tuple[Any, ...]]:
    """Returns the values of _V1_COLUMNS for each repository that has a digest, sorted by id."""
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
        if entry.digest
    ]


def _checksum(baseline: Baseline, rows: list[tuple[Any, ...]]) -> str:
    return sha256_of_values([baseline.organization, record_time(baseline.started_at), rows])


def _work_checksum(baseline: Baseline) -> str | None:
    """Covers what the first checksum must leave out for 0.3.0. It is None if there is nothing."""
    ids_by_state = defaultdict(list)
    for github_id in sorted(baseline.work):
        ids_by_state[baseline.work[github_id]].append(github_id)
    groups = [(work_keys(state), ids) for state, ids in ids_by_state.items() if state != NO_WORK]
    only_tried = _only_tried(baseline)
    return sha256_of_values([only_tried, groups]) if only_tried or groups else None
