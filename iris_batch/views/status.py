"""Says which repositories are behind, since when and why, from the baseline alone.

There is one rule: a repository is overdue if it has not been known to be up to date for longer
than the maximum age.
"""

import functools
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import NamedTuple

from iris_batch.baseline.record import HELD_BACK, MISSING, Baseline, Known
from iris_batch.baseline.stored_times import newest_time
from iris_batch.text import clean, count_of
from iris_batch.times import parse_time, readable_time, short_duration
from iris_batch.views.table import ascii_text

_NOT_REACHED_BY_SNAPSHOT = (MISSING, "unfinished")
_WHY_UNKNOWN = {
    HELD_BACK: "deleted or hidden from the token, and held back by --max-removals",
    MISSING: "not checked, since it is missing from an incomplete snapshot",
}


class _Row(NamedTuple):
    known: Known
    since: datetime | None  # When it was last known to be up to date, or else first listed.
    age: float | None  # In seconds. None if the time is absent or in the future.
    is_overdue: bool


@dataclass(frozen=True)
class Status:
    baseline: Baseline
    rows: list[_Row]  # One for each repository that counts, longest behind first.
    now: datetime
    max_age: float
    is_running: bool

    @property
    def is_alarm(self) -> bool:
        return not self.rows or any(row.is_overdue for row in self.rows)


def status_of(baseline: Baseline, max_age: float, *, is_running: bool) -> Status:
    now = counts_up_to = datetime.now(UTC)
    latest = baseline.seen_at or newest_time(baseline)
    if is_running and latest and 0 <= (now - latest).total_seconds() <= max_age:
        counts_up_to = latest  # A long, healthy night is no alarm.
    parsed = functools.cache(parse_time)  # Most repositories share a few times.
    rows = []
    for known in baseline.repositories.values():
        if known.listing.excluded and not (
            known.listing.pending or known.listing.unknown or known.job.kind
        ):
            continue
        since = parsed(known.read_at if known.result else known.listing.listed_at)
        if baseline.seen_at is None and not known.job.failures:
            since = latest  # A v1 baseline does not say which repositories a filter left out.
        age = None
        if since and since <= now:
            age = max((counts_up_to - since).total_seconds(), 0)
        rows.append(_Row(known, since, age, is_overdue=age is None or age > max_age))
    rows.sort(key=lambda row: (row.age is not None, -(row.age or 0), _name(row.known)))
    return Status(baseline, rows, now, max_age, is_running)


def status_lines(status: Status, most_rows: int | None) -> list[str]:
    """Returns the table, and the sentences below it. Text from outside is made safe."""
    rows = [row for row in status.rows if _is_behind(row.known) or row.age is None]
    sentences = list(_common_causes(status))
    not_reached = [row for row in rows if row.known.listing.unknown in _NOT_REACHED_BY_SNAPSHOT]
    if status.baseline.problem and 2 * len(not_reached) > len(status.rows):
        rows = [
            row
            for row in rows
            if row.known.listing.unknown not in _NOT_REACHED_BY_SNAPSHOT or _is_pending(row.known)
        ]
        count = count_of(len(not_reached), "repository", "repositories")
        since = readable_time(not_reached[-1].since)
        sentences.append(f"So {count} could not be checked after {since} UTC.")
    sentences.append(_closing_line(status))
    shown = rows[:most_rows]
    if len(shown) < len(rows):
        sentences.insert(0, f"{len(rows) - len(shown)} more are listed without --quiet.")
    return [*_table(shown), *(clean(sentence, limit=1000) + "\n" for sentence in sentences)]


def _name(known: Known) -> str:
    return known.present_name


def _is_behind(known: Known) -> bool:
    return _is_pending(known) or bool(known.listing.unknown)


def _is_pending(known: Known) -> bool:
    return bool(known.listing.pending or known.job.kind or known.requests.marked_at)


def _table(rows: list[_Row]) -> Iterator[str]:
    if not rows:
        return
    names = [ascii_text(_name(row.known)) for row in rows]
    width = max(len("REPOSITORY"), *map(len, names))
    yield f"{'REPOSITORY':{width}}  {'BEHIND':>8}  {'SINCE (UTC)':16}  WHY\n"
    safe, time = functools.cache(clean), functools.cache(readable_time)
    for name, row in zip(names, rows, strict=True):
        age = "?" if row.age is None else short_duration(row.age)
        why = safe("; ".join(_reasons(row)))
        yield f"{name:{width}}  {age:>8}  {time(row.since):16}  {why}\n"


def _reasons(row: _Row) -> Iterator[str]:
    known = row.known
    if known.job.running:
        yield "being analyzed now"
    if known.listing.unknown:
        yield _WHY_UNKNOWN.get(
            known.listing.unknown, f"unreadable: {known.listing.unknown} (on the server)"
        )
    if known.job.failures:
        times = count_of(known.job.failures, "time", "times")
        yield f"its job failed {times}: {known.job.last_failure}"
    elif known.job.kind and not known.job.running:
        yield "its last job was interrupted"
    elif (known.requests.marked_at or known.listing.pending) and not known.job.running:
        what = "marked by redo or --try" if known.requests.marked_at else known.listing.pending
        yield f"{what}, and not reached yet by foreach"
    if known.listing.excluded:
        yield "it is now left out by a filter (to stop tracking it, run `iris-batch forget`)"
    if row.age is None:
        yield "its time is in the future, so check the clock" if row.since else "it has no time"
    elif not row.is_overdue:
        yield "not overdue yet"


def _common_causes(status: Status) -> Iterator[str]:
    baseline = status.baseline
    last_run = _last_run(baseline)
    if last_run and (status.now - last_run).total_seconds() > status.max_age:
        if status.is_running:
            cause = "foreach is running, but hangs or needs longer than --max-age"
        else:
            cause = "The job has stopped running, or fails before it records anything"
        yield f"{cause}. No repository has been checked since its last run."
    elif status.is_running:
        yield "foreach is running now, so the ages count only up to its latest snapshot."
    if baseline.problem:
        why = baseline.problem.removeprefix("it is incomplete: ")
        yield f"The snapshot of the last run was incomplete: {why}."


def _closing_line(status: Status) -> str:
    if not status.rows:
        return "The baseline has no repository, or a filter left all out, so none is up to date."
    up_to_date = sum(not _is_behind(row.known) for row in status.rows)
    total = count_of(len(status.rows), "repository was", "repositories were")
    when = _when(_last_run(status.baseline), status.now)
    overdue = sum(row.is_overdue for row in status.rows)
    verdict = count_of(overdue, "is", "are") if overdue else "None is"
    limit = short_duration(status.max_age)
    return (
        f"The last run began {when}, and {up_to_date} of {total} up to date then. "
        f"{verdict} overdue now, with a limit of {limit}."
    )


def _last_run(baseline: Baseline) -> datetime | None:
    return baseline.problem_at or baseline.seen_at or newest_time(baseline)


def _when(time: datetime | None, now: datetime) -> str:
    if time is None:
        return "at an unknown time"
    ago = f"{short_duration((now - time).total_seconds())} ago" if time <= now else "in the future"
    return f"at {readable_time(time)} UTC, {ago}"
