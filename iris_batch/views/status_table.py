"""Formats a status for people: a row for each repository that is behind, and a few sentences."""

import functools
from collections.abc import Iterator

from iris_batch.baseline.record import HELD_BACK, MISSING, Known
from iris_batch.text import clean, count_of
from iris_batch.times import exact_duration, readable_time, short_duration
from iris_batch.views.status import RepositoryStatus, Status
from iris_batch.views.table import ascii_text

_MOST_ROWS_WHEN_QUIET = 20
_LONGEST_TEXT = 1000
_WHY_UNKNOWN = {
    HELD_BACK: "deleted or hidden from the token, and held back by --max-removals",
    MISSING: "not checked, since it is missing from an incomplete snapshot",
}
_NOT_INCLUDED = "the last run did not include it (to stop tracking it, run `iris-batch forget`)"


def status_lines(status: Status, *, is_quiet: bool) -> list[str]:
    """Returns the table, and the sentences below it. Text from outside is made safe."""
    if is_quiet and status.is_ok:
        return []
    rows, sentences = rows_of(status), sentences_of(status)
    if is_quiet:
        rows = [row for row in rows if row.snoozed_until is None]
        if len(rows) > _MOST_ROWS_WHEN_QUIET:
            more = len(rows) - _MOST_ROWS_WHEN_QUIET
            sentences.insert(0, f"{more} more are listed without --quiet.")
            rows = rows[:_MOST_ROWS_WHEN_QUIET]
    return [*_table(rows), *(clean(sentence, _LONGEST_TEXT) + "\n" for sentence in sentences)]


def rows_of(status: Status) -> list[RepositoryStatus]:
    return sorted(status.with_own_problem(), key=_longest_behind_first)


def sentences_of(status: Status) -> list[str]:
    return [*_common_causes(status), _closing_line(status)]


def time_behind(row: RepositoryStatus) -> str:
    return "?" if row.age is None else short_duration(row.age)


def why_behind(row: RepositoryStatus) -> str:
    """It may quote a command, so make it safe before you show it."""
    return "; ".join([*_reasons(row), *_remarks(row)])


def _longest_behind_first(row: RepositoryStatus) -> tuple[bool, float, str]:
    return row.age is not None, -(row.age or 0), row.known.present_name


def _table(rows: list[RepositoryStatus]) -> Iterator[str]:
    if not rows:
        return
    names = [ascii_text(row.known.present_name) for row in rows]
    width = max(len("REPOSITORY"), *map(len, names))
    yield f"{'REPOSITORY':{width}}  {'BEHIND':>8}  {'SINCE (UTC)':16}  WHY\n"
    safe, time = functools.cache(clean), functools.cache(readable_time)
    for name, row in zip(names, rows, strict=True):
        age, why = time_behind(row), safe(why_behind(row), _LONGEST_TEXT)
        yield f"{name:{width}}  {age:>8}  {time(row.since):16}  {why}\n"


def _reasons(row: RepositoryStatus) -> Iterator[str]:
    job, findings = row.known.job, row.known.findings
    if job.running:
        yield "being analyzed now"
    if findings.unknown:
        yield _WHY_UNKNOWN.get(findings.unknown, f"unreadable: {findings.unknown} (on the server)")
    if job.failures:
        yield f"its job failed {count_of(job.failures, 'time', 'times')}: {job.last_failure}"
    elif row.known.is_pending and not job.running:
        yield _why_pending(row.known)
    if row.known.restore_attempted_at:
        yield "its missing mirror could not be fetched"


def _why_pending(known: Known) -> str:
    if known.job.kind:
        return "its last job was interrupted"
    what = "marked by redo or --try" if known.requests.marked_at else known.findings.pending
    return f"{what}, and not reached yet by foreach"


def _remarks(row: RepositoryStatus) -> Iterator[str]:
    if row.age is None:
        yield "its time is in the future, so check the clock" if row.since else "it has no time"
    if row.snoozed_until:
        yield f"snoozed until {readable_time(row.snoozed_until)} UTC"
    elif not row.is_overdue:
        yield "not overdue yet"
    elif not row.was_included:
        yield _NOT_INCLUDED


def _common_causes(status: Status) -> Iterator[str]:
    limit = exact_duration(status.max_age)
    if status.is_too_old(status.last_run_at):
        running = "foreach is running now" if status.is_running else "no foreach is running now"
        yield f"The baseline has no run that began in the last {limit}, and {running}."
    elif status.is_running:
        yield "foreach is running now."
    if status.problem is None:
        return
    yield f"The snapshot of the last run was not whole: {status.problem.rstrip('.')}."
    if not_reached := status.majority_not_reached:
        count = count_of(len(not_reached), "repository", "repositories")
        since = readable_time(max(filter(None, (row.since for row in not_reached)), default=None))
        yield f"So {count} could not be checked after {since} UTC."
    if status.is_too_old(status.last_whole_at):
        yield (
            f"For more than {limit}, no snapshot has listed every repository (not since "
            f"{readable_time(status.last_whole_at)} UTC). So one may exist that was never listed."
        )


def _closing_line(status: Status) -> str:
    if not status.counted and status.excluded:
        return f"No repository is up to date, since a filter left all out ({_excluded(status)})."
    if not status.counted:
        return "The baseline has no repository, so none is up to date."
    up_to_date = sum(each.state == "up_to_date" and each.was_included for each in status.counted)
    total = count_of(len(status.counted), "repository was", "repositories were")
    verdict = count_of(status.overdue, "is", "are") if status.overdue else "None is"
    sentences = [
        f"The last run began {_when(status)}, and {up_to_date} of {total} up to date then.",
        f"{verdict} overdue now, with a limit of {exact_duration(status.max_age)}.",
    ]
    if status.snoozed:
        sentences.append(f"{count_of(status.snoozed, 'is', 'are')} snoozed.")
    if status.excluded:
        sentences.append(f"Beyond those, {_excluded(status)} by a filter.")
    return " ".join(sentences)


def _excluded(status: Status) -> str:
    return count_of(len(status.excluded), "is excluded", "are excluded")


def _when(status: Status) -> str:
    time = status.last_run_at
    if time is None:
        return "at an unknown time"
    if time > status.now:
        return f"at {readable_time(time)} UTC, in the future"
    ago = short_duration((status.now - time).total_seconds())
    return f"at {readable_time(time)} UTC, {ago} ago"
