"""The sentences about a run of `foreach` and about each of its jobs."""

from collections.abc import Sequence

from iris_batch.changes import wording
from iris_batch.changes.baseline import Baseline
from iris_batch.foreach.jobs import Ending, Job, Outcome
from iris_batch.output.run_log import Counts
from iris_batch.snapshot.file import Snapshot
from iris_batch.text import count_of

_MOST_NAMES = 20


def opening_line(jobs: Sequence[Job], baseline: Baseline) -> str:
    changes = [job.change for job in jobs if not job.is_restore]
    parts = [count_of(len(changes), "repository is pending", "repositories are pending")]
    if time := wording.time_of_work(changes, baseline):
        parts.append(f"about {time}")
    if missing := len(jobs) - len(changes):
        parts.append("and " + count_of(missing, "mirror is missing", "mirrors are missing"))
    return ", ".join(parts)


def job_line(outcome: Outcome) -> str:
    job = outcome.job
    what: str = "missing mirror" if job.is_restore else job.change.kind
    if job.change.is_only_marked:
        what = "redo"
    return f"{job.change.name} ({what}): {_result(outcome)}"


def budget_warning(left: Sequence[Job], baseline: Baseline) -> str:
    count = count_of(len(left), "repository stays", "repositories stay")
    work = wording.amount_of_work([job.change for job in left], baseline)
    return f"the budget is spent, and {count} pending" + (f": {work}" if work else "")


def closing_line(
    counts: Counts, failed: Sequence[str], restored: int, seconds: float, *, is_budget_spent: bool
) -> str:
    parts = [f"{counts.done} done", f"{counts.failed} failed{_names(failed)}"]
    if restored:
        parts.append(count_of(restored, "mirror restored", "mirrors restored"))
    if counts.left:
        why = " when the budget was spent" if is_budget_spent else ""
        parts.append(f"{counts.left} more left pending{why}")
    if counts.unknown:
        parts.append(f"{counts.unknown} unknown")
    return f"after {seconds:.1f} s: {', '.join(parts)}"


def problem_of(new: Snapshot) -> str | None:
    """Says why `snapshot` failed, since a pipe hides its status."""
    if new.why_not_whole:
        return f"the snapshot is not whole, so some changes may be missing: {new.why_not_whole}"
    if new.entries and not new.has_digests:
        return "every read of the snapshot failed, so no change could be seen"
    return None


def _result(outcome: Outcome) -> str:
    job, time = outcome.job, f"{outcome.seconds:.1f} s"
    if outcome.failure:
        return f"failed after {time}: {outcome.failure.how}. {outcome.failure.detail}".rstrip(" .")
    if outcome.ending is Ending.INTERRUPTED:
        return f"interrupted after {time}"
    if outcome.ending is Ending.POSTPONED:
        return f"interrupted after {time}, while it waited for the server"
    if outcome.ending is Ending.SKIPPED:
        return "skipped, since another command has acknowledged or forgotten it"
    if job.is_restore and not outcome.has_restored:
        return f"discarded after {time}, since it has changed; the next snapshot will list it"
    if outcome.has_run_command or (outcome.cloned and outcome.cloned.branches):
        return f"done in {time}"
    return f"done in {time}, with nothing to clone and no command run"


def _names(names: Sequence[str]) -> str:
    if not names:
        return ""
    more = f" and {len(names) - _MOST_NAMES} more" if len(names) > _MOST_NAMES else ""
    return f" ({', '.join(names[:_MOST_NAMES])}{more})"
