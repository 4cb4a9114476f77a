"""Follows a run of `foreach`, and reports it on stderr, in the progress bar and in runs.jsonl."""

import os
from collections.abc import Sequence
from datetime import UTC, datetime

from iris_batch.baseline.record import Baseline
from iris_batch.changes.comparison import LOST_ACCESS, Comparison, held_back_error
from iris_batch.clock import Clock
from iris_batch.foreach.command_logs import CommandLogs
from iris_batch.foreach.job_queue import JobQueue
from iris_batch.foreach.jobs import Ending, Job, Options, Outcome, changes_of
from iris_batch.foreach.report.run_bar import RunBar
from iris_batch.foreach.report.run_log import RunLog
from iris_batch.foreach.storage.folder import SET_ASIDE
from iris_batch.output import console
from iris_batch.text import LENGTH_WITH_NAMES, count_of, list_of
from iris_batch.views import wording
from iris_batch.waits import MOST_CLONE_FAILURES

_MOST_LINES = 20  # In a mail, for failures and for jobs that wait.


class RunMessages:
    def __init__(self, options: Options, clock: Clock) -> None:
        """Begins the run's records, or raises UsageError."""
        self._options = options
        self._clock = clock
        self.problems: list[str] = []  # Beyond the failures of single repositories.
        self._failed: list[str] = []  # Without those that are snoozed.
        self._failed_while_snoozed = 0
        self._removed: list[str] = []
        self._total = self._ended = self._done = self._left = self._unknown = self._restored = 0
        self._bar: RunBar | None = None
        self._run_log = None if options.logs is None else RunLog(options.logs, clock)
        if self._run_log:
            self._run_log.run_started()

    @property
    def has_anything_failed(self) -> bool:
        return bool(self._failed or self.problems)

    def say_what_is_pending(self, comparison: Comparison, jobs: Sequence[Job]) -> None:
        changes = changes_of(jobs)
        self._total, self._left = len(jobs), len(changes)
        self._unknown = len(comparison.of("unknown"))
        parts = [count_of(len(changes), "repository is pending", "repositories are pending")]
        if time := wording.time_of_work(changes, comparison.old):
            parts.append(f"about {time}")
        if missing := len(jobs) - len(changes):
            parts.append("and " + count_of(missing, "mirror is missing", "mirrors are missing"))
        console.say(", ".join(parts))

        if problem := _problem_of(comparison):
            self.problems.append(problem)
        elif comparison.problem:
            console.warn(f"the snapshot may lack some repositories, because {comparison.problem}")
        if held_back := len(comparison.held_back()):
            self.problems.append(held_back_error(held_back))
        if jobs and os.isatty(2) and not console.is_quiet():
            self._bar = RunBar(jobs, comparison.old, self._options)

    def job_ended(self, outcome: Outcome, *, is_snoozed: bool) -> None:
        self._count(outcome, is_snoozed)
        if self._run_log:
            self._run_log.job_ended(outcome)
        if self._bar:
            self._bar.job_ended(outcome)
        line = f"[{self._ended}/{self._total}] {job_line(outcome)}"
        if not outcome.failure:
            console.say(line)
        elif is_snoozed:
            console.say(f"{line}. It is snoozed")
        elif self._options.logs is None:
            console.error(line)
        elif self._has_room_for_a_failure():
            has_log = outcome.has_run_command  # Otherwise any log is from an earlier run.
            path = CommandLogs(self._options.logs).path(outcome.job)
            console.error(f"{line}. Its log is {path}" if has_log else line)
        if outcome.failure and outcome.has_run_command and self._options.logs:
            self.quote_log(CommandLogs(self._options.logs), outcome.job, is_snoozed=is_snoozed)

    def quote_log(self, logs: CommandLogs, job: Job, *, is_snoozed: bool) -> None:
        # A scanner's findings must not travel in cron's mail.
        if os.isatty(2) and self._has_room_for_a_failure() and not is_snoozed:
            for quoted in logs.last_lines(job):
                console.error(f"| {quoted}")

    def tick(self, queue: JobQueue) -> None:
        if self._removed and any(job.kind != "removed" for job in queue.running.values()):
            self._warn_of_removals()  # Removals run first, and a kill may come before the end.
        if console.flush() and self._bar:
            self._bar.update(queue.running.values(), self._clock.now())

    def say_how_it_ended(self, queue: JobQueue, baseline: Baseline, *, was_cut_short: bool) -> None:
        if self._bar:
            self._bar.finish()
        if self._removed:
            self._warn_of_removals()
        is_budget_spent = self._clock.now() >= self._options.budget
        self._explain_jobs_not_started(queue, baseline, is_budget_spent and not was_cut_short)
        for problem in self.problems:
            console.error(problem)
        if self._failed or was_cut_short:
            console.error(self._closing_line(is_budget_spent))
        else:
            console.say(self._closing_line(is_budget_spent))

    def log_end(self, status: int, error: str | None) -> None:
        if self._run_log:
            counts = {"done": self._done, "failed": len(self._failed) + self._failed_while_snoozed}
            counts |= {"left": self._left, "unknown": self._unknown}
            errors = filter(None, [error, *self.problems])
            self._run_log.run_ended(status, counts, "; ".join(errors))

    def _has_room_for_a_failure(self) -> bool:
        return len(self._failed) <= _MOST_LINES or not console.is_quiet()

    def _count(self, outcome: Outcome, is_snoozed: bool) -> None:
        job, is_done = outcome.job, outcome.ending is Ending.DONE
        self._ended += 1
        if outcome.failure and is_snoozed:
            self._failed_while_snoozed += 1
        elif outcome.failure:
            self._failed.append(job.name)
        if is_done and job.kind == "removed":
            self._removed.append(job.name)
        if job.is_restore:
            self._restored += is_done
        elif outcome.ending not in (Ending.INTERRUPTED, Ending.POSTPONED):
            self._left -= 1
            self._done += is_done

    def _warn_of_removals(self) -> None:
        count = count_of(len(self._removed), "repository is", "repositories are")
        text = f"{count} recorded as removed ({list_of(self._removed)})."
        for what, folder in (
            ("mirrors", self._options.mirrors),
            ("results", self._options.results),
        ):
            if folder:
                text += f" Their {what} are now in {os.path.join(folder, SET_ASIDE)}."
        console.warn(f"{text} Note that {LOST_ACCESS}.", LENGTH_WITH_NAMES)
        self._removed = []

    def _explain_jobs_not_started(
        self, queue: JobQueue, baseline: Baseline, was_ended_by_budget: bool
    ) -> None:
        not_reached = changes_of(queue.not_started())
        if queue.has_given_up_cloning:
            self.problems.append(
                f"{MOST_CLONE_FAILURES} repositories in a row could not be cloned, so no more were "
                "started. Check the token, the server and the disk."
            )
        elif was_ended_by_budget and not_reached:
            left = not_reached + changes_of(queue.waiting)
            count = count_of(len(left), "repository stays", "repositories stay")
            work = wording.amount_of_work(left, baseline)
            console.warn(
                f"the budget is spent, and {count} pending" + (f": {work}" if work else "")
            )
        now = datetime.now(UTC)
        waiting = [job for job in queue.waiting if not job.known.requests.end_of_snooze(now)]
        for job in waiting[:_MOST_LINES]:
            console.warn(
                f"{job.name} waits, since the removal or the rename of the repository "
                "that had this name has not succeeded"
            )

    def _closing_line(self, is_budget_spent: bool) -> str:
        unknown = f", {self._unknown} unknown" if self._unknown else ""
        if not self._total:
            return f"nothing to do{unknown}"
        names = f" ({list_of(self._failed)})" if self._failed else ""
        parts = [f"{self._done} done", f"{len(self._failed)} failed{names}"]
        if self._failed_while_snoozed:
            parts.append(f"{self._failed_while_snoozed} more failed while snoozed")
        if self._restored:
            parts.append(count_of(self._restored, "mirror restored", "mirrors restored"))
        if self._left:
            why = " when the budget was spent" if is_budget_spent else ""
            parts.append(f"{self._left} more left pending{why}")
        return f"after {self._clock.now():.1f} s: {', '.join(parts)}{unknown}"


def job_line(outcome: Outcome) -> str:
    job = outcome.job
    what: str = "missing mirror" if job.is_restore else job.kind
    if job.change and job.change.is_only_marked:
        what = "redo"
    return f"{job.name} ({what}): {_result(outcome)}"


def _result(outcome: Outcome) -> str:
    time = f"{outcome.seconds:.1f} s"
    if outcome.failure:
        return f"failed after {time}: {outcome.failure.how}. {outcome.failure.detail}".rstrip(" .")
    if outcome.ending is Ending.INTERRUPTED:
        return f"interrupted after {time}"
    if outcome.ending is Ending.POSTPONED:
        return f"interrupted after {time}, while it waited for the server"
    if outcome.ending is Ending.DISCARDED:
        return f"discarded after {time}, since it has changed; the next snapshot will list it"
    if outcome.has_run_command or (outcome.cloned and outcome.cloned.branches):
        return f"done in {time}"
    return f"done in {time}, with nothing to clone and no command run"


def _problem_of(comparison: Comparison) -> str | None:
    """Says why the snapshot makes the run fail, since a pipe hides the status of `snapshot`."""
    new = comparison.new
    if new.why_not_whole:
        return f"the snapshot is not whole, so some changes may be missing: {new.why_not_whole}"
    if new.entries and not new.has_digests:
        return "every read of the snapshot failed, so no change could be seen"
    if new.last and not new.last["listed"] and comparison.old.repositories:
        return f"the snapshot lists no repository, although the baseline has some; {LOST_ACCESS}"
    return None
