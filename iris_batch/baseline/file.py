"""Reads and writes the baseline's file: a first line, and then one line for each repository."""

import hashlib
import itertools
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from iris_batch.baseline import file_lock, transitions, v1
from iris_batch.baseline.line import known_in, line_of
from iris_batch.baseline.record import NOT_KNOWN, Baseline
from iris_batch.baseline.replacement import hidden_beside
from iris_batch.errors import UsageError
from iris_batch.snapshot.file import Snapshot, parse_snapshot
from iris_batch.snapshot.lines import (
    NULL,
    CannotRead,
    Line,
    NoSuchFile,
    Shape,
    check,
    decode,
    read_lines,
    source_name,
)
from iris_batch.snapshot.records import Record
from iris_batch.text import json_line
from iris_batch.times import parse_time, record_time

SCHEMA = "iris.baseline.v2"

_HEAD: Shape = {
    "organization": (str, NULL),
    "problem": (str, NULL),
    "include": (list, NULL),
}
_REMEDY = "Restore a copy of the baseline, or delete it to start again with every repository added."


class DamagedBaseline(UsageError):
    """The file's own content is at fault, so no release and no later try can use it."""

    def __init__(self, source: str, cause: str) -> None:
        self.problem = f"{source} is not a usable baseline: {cause}"
        super().__init__(f"{self.problem}. {_REMEDY}")


def read_baseline(path: str) -> Baseline:
    """Reads a baseline, or a snapshot in its place. A missing file gives an empty baseline."""
    source = source_name(path)
    try:
        baseline = _parse(read_lines(path), source)
    except NoSuchFile:
        return Baseline(source=source, exists=False)
    except CannotRead:  # This is no sign of damage.
        raise
    except (ValueError, OverflowError, UsageError) as problem:
        raise DamagedBaseline(source, str(problem).rstrip(".")) from None
    if not any(known.is_recorded for known in baseline.repositories.values()):
        # Such a baseline comes from a night that failed, perhaps with a mistyped organization.
        return replace(baseline, organization=None, caught_up_at=None)
    is_any_running = any(known.job.running for known in baseline.repositories.values())
    if is_any_running and not is_foreach_running(path):
        return after_kill(baseline)
    return baseline


def baseline_lines(baseline: Baseline) -> list[str]:
    head, lines = _head(baseline), _known_lines(baseline)
    return [json_line(head | {"sha256": _checksum(head, lines)}), *lines]


def after_kill(baseline: Baseline) -> Baseline:
    """Counts each job that was running at the last save as killed."""
    killed = {
        key: transitions.job_was_killed(known)
        for key, known in baseline.repositories.items()
        if known.job.running
    }
    return baseline.updated(killed)


def from_snapshot(snapshot: Snapshot) -> Baseline:
    """Returns a baseline in which all that the snapshot read is acknowledged."""
    time = record_time(snapshot.started_at)
    return Baseline(
        source=snapshot.source,
        organization=snapshot.organization,
        caught_up_at=snapshot.started_at,
        repositories={
            key: transitions.acknowledged(NOT_KNOWN, "added", entry, time)
            for key, entry in snapshot.digested().items()
        },
        is_snapshot=True,
    )


def foreach_lock_path(path: str) -> str:
    """Returns the file that `foreach` keeps locked while it works on this baseline."""
    return hidden_beside(path, "lock")


def is_foreach_running(path: str) -> bool:
    return file_lock.is_locked(foreach_lock_path(path))


def _parse(lines: Iterator[Line], source: str) -> Baseline:
    first = next(lines, None)
    if first is None:
        raise ValueError("it is empty")
    head = decode(first.text)
    if head.get("type") == "known":
        raise ValueError("its first line is lost")
    if head.get("type") != "baseline":
        snapshot = parse_snapshot(itertools.chain([first], lines), source)
        if not snapshot.last:
            raise ValueError("it is cut off")
        return from_snapshot(snapshot)

    schema = head.get("schema")
    if schema == v1.SCHEMA:
        baseline, is_intact = v1.parse(head, lines, source)
    elif schema == SCHEMA:
        baseline, is_intact = _parse_v2(head, lines, source)
    elif re.fullmatch(r"iris\.baseline\.v[0-9]+", str(schema)):
        raise CannotRead(f"{source} is in the later format {schema}. Upgrade iris-batch.")
    else:
        raise ValueError(f"its schema is {schema!r}, and not {SCHEMA}")
    if not is_intact:
        raise ValueError("its checksum does not match, so it is cut off or was edited")
    return baseline


def _parse_v2(head: Record, lines: Iterable[Line], source: str) -> tuple[Baseline, bool]:
    """Returns the baseline, and whether its checksum matches.

    The checksum is first taken of the file as it is, so that it covers a later release's keys.
    """
    checksum = head.pop("sha256", None)
    sha = hashlib.sha256(json_line(head).encode())

    def hashed_lines() -> Iterator[Line]:
        for line in lines:
            sha.update(line.text.encode())
            yield line

    try:
        baseline = _baseline_in(head, hashed_lines(), source)
    except ValueError as problem:
        for _ in hashed_lines():  # The checksum needs the rest of the file.
            pass
        if sha.hexdigest() == checksum:
            raise CannotRead(
                f"{source} is intact, but is from a later release ({problem}). Upgrade iris-batch."
            ) from None
        raise
    if sha.hexdigest() == checksum:
        return baseline, True
    # A tool such as `jq` may have respelled the lines. What counts is how we would write them.
    return baseline, _checksum(_head(baseline), _known_lines(baseline)) == checksum


def _baseline_in(head: Record, lines: Iterable[Line], source: str) -> Baseline:
    check(head, _HEAD)
    repositories = {}
    for number, text in lines:
        try:
            record = decode(text)
            known = known_in(record)
            if record.get("type") != "known" or record["github_id"] in repositories:
                raise ValueError("it is not the `known` line of a further repository")
        except ValueError as problem:
            raise ValueError(f"line {number}: {problem}") from None
        repositories[record["github_id"]] = known
    return Baseline(
        source=source,
        organization=head.get("organization"),
        caught_up_at=parse_time(head.get("started_at")),
        seen_at=parse_time(head.get("seen_at")),
        problem=head.get("problem"),
        problem_at=parse_time(head.get("problem_at")),
        whole_at=parse_time(head.get("whole_at")),
        include=tuple(map(str, head.get("include") or ())),
        repositories=repositories,
    )


def _known_lines(baseline: Baseline) -> list[str]:
    return [line_of(key, baseline.repositories[key]) for key in sorted(baseline.repositories)]


def _checksum(head: Record, known_lines: Iterable[str]) -> str:
    sha = hashlib.sha256(json_line(head).encode())
    for line in known_lines:
        sha.update(line.encode())
    return sha.hexdigest()


def _head(baseline: Baseline) -> Record:
    head: Record = {
        "type": "baseline",
        "schema": SCHEMA,
        "organization": baseline.organization,
        "started_at": record_time(baseline.caught_up_at),
        "seen_at": record_time(baseline.seen_at),
        "problem": baseline.problem,
        "problem_at": record_time(baseline.problem_at),
    }
    # Stored files lack these keys, so their checksums match only if an unused one is left out.
    if baseline.whole_at:
        head["whole_at"] = record_time(baseline.whole_at)
    if baseline.include:
        head["include"] = baseline.include
    return head
