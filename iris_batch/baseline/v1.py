"""Converts a stored `iris.baseline.v1` as it is read. No other file knows that format.

Its `known` lines hold the acknowledged repositories. Those that were only tried are a list in its
first line. One checksum covers the columns, another the keys about work, and none the rest.
"""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime

from iris_batch.baseline.line import known_in
from iris_batch.baseline.record import Baseline, Known
from iris_batch.baseline.stored_times import newest_time
from iris_batch.snapshot.lines import NULL, Line, Shape, check, decode, sha256_of_values
from iris_batch.snapshot.records import Record
from iris_batch.times import parse_time, record_time

SCHEMA = "iris.baseline.v1"

_HEAD: Shape = {"organization": (str, NULL), "only_tried": (list, NULL)}
_IDENTITY = ("github_id", "repository", "remote_url")
_COLUMNS = (
    "github_id",
    "repository",
    "digest",
    "remote_url",
    "pushed_at",
    "disk_kb",
    "branches",
    "read_at",
)
_WORK = (
    "handled_at",
    "marked_at",
    "failures",
    "last_failure",
    "tried_at",
    "running",
    "snapshot_digest",
    "snapshot_sha256",
)
_MOST_SECONDS = 10**8  # Three years.


def parse(head: Record, lines: Iterable[Line], source: str) -> tuple[Baseline, bool]:
    """Returns the baseline, and whether both checksums match."""
    check(head, _HEAD)
    started_at = parse_time(head.get("started_at"))
    baseline = Baseline(
        source=source, organization=head.get("organization"), caught_up_at=started_at
    )
    rows, only_tried = [], []
    ids_by_work = defaultdict(list)

    def add(record: Record, keys: tuple[str, ...]) -> tuple[Record, Record]:
        values = {key: record.get(key) for key in keys}
        work = {key: record[key] for key in _WORK if record.get(key)}
        known = _converted(values | work, record)
        baseline.repositories[record["github_id"]] = known
        if work:
            ids_by_work[tuple(work.items())].append(record["github_id"])
        return values, work

    for line in lines:
        values, _ = add(decode(line.text), _COLUMNS)
        rows.append(tuple(values.values()))
    for record in head.get("only_tried") or ():
        check(record, {})  # This checks only that it is a JSON object.
        values, work = add(record, _IDENTITY)
        only_tried.append(values | work)

    rows.sort(key=lambda row: row[0])
    groups = [(dict(work), sorted(ids)) for work, ids in ids_by_work.items()]
    groups.sort(key=lambda group: group[1])
    checksum = sha256_of_values([baseline.organization, record_time(started_at), rows])
    work_checksum = sha256_of_values([only_tried, groups]) if only_tried or groups else None
    return baseline, (checksum, work_checksum) == (head.get("sha256"), head.get("work_sha256"))


def time_for_status(baseline: Baseline) -> datetime | None:
    """Returns the newest time of a converted baseline, until a snapshot has been recorded in it.

    This format does not say which repositories a filter left out, so their own times would give a
    false alarm.
    """
    return newest_time(baseline) if baseline.seen_at is None else None


def _converted(values: Record, record: Record) -> Known:
    """`values` are under a checksum. The record's other keys count only if they make sense."""
    seconds = record.get("last_seconds")
    if seconds is not None and type(seconds) in (int, float) and 0 <= seconds < _MOST_SECONDS:
        values["last_seconds"] = round(seconds, 1)
    for key in ("attempted_at", "restore_attempted_at"):
        if isinstance(record.get(key), str):
            values[key] = record[key]
    if not values.get("digest"):
        values |= {"unfinished": "added", "listed_at": values.get("tried_at")}
    elif "failures" in values or "running" in values:
        values["unfinished"] = "changed"  # It does not say which kind, so any result is in doubt.
    return known_in(values)
