"""`iris-batch snooze`."""

from argparse import Namespace
from datetime import UTC, datetime, timedelta

from iris_batch.baseline import transitions
from iris_batch.baseline.record import Baseline
from iris_batch.baseline.update import updating
from iris_batch.changes.selection import expand_stdin, select_in_baseline
from iris_batch.errors import UsageError
from iris_batch.output import console
from iris_batch.text import count_of
from iris_batch.times import readable_time, record_time
from iris_batch.views.status import ids_that_can_be_snoozed


def run(arguments: Namespace) -> int:
    end = _end_after(arguments.duration)
    words = list(expand_stdin(arguments.repositories))
    with updating(arguments.baseline) as update:
        baseline = update.before
        named, problems = select_in_baseline(words, baseline)
        github_ids = named & ids_that_can_be_snoozed(baseline)
        snoozed = {
            key: transitions.snoozed(baseline.repositories[key], record_time(end))
            for key in github_ids
        }
        if snoozed:
            update.write(baseline.updated(snoozed))

    problems += [_why_skipped(baseline, key) for key in sorted(named - github_ids)]
    for problem in problems:
        console.error(problem)
    count = count_of(len(snoozed), "repository", "repositories")
    if snoozed and end:
        console.say(f"snoozed {count} until {readable_time(end)} UTC")
    elif snoozed:
        console.say(f"ended the snooze of {count}")
    return 1 if problems else 0


def _end_after(seconds: float) -> datetime | None:
    """Returns None for 0, which ends a snooze."""
    if not seconds:
        return None
    try:
        return datetime.now(UTC) + timedelta(seconds=seconds)
    except OverflowError:
        raise UsageError("--for ends after the year 9999. Give a shorter time.") from None


def _why_skipped(baseline: Baseline, github_id: str) -> str:
    known = baseline.repositories[github_id]
    if known.findings.excluded:
        return f"{known.present_name} was skipped, since it is excluded and gives no alarm anyway"
    return (
        f"{known.present_name} was skipped, since it has no problem of its own; "
        "`iris-batch status` lists those that have"
    )
