"""Follows a run of `foreach`, and reports it on stderr, in the progress bar and in runs.jsonl."""

import contextlib
import os
from collections.abc import Iterator, Sequence

from iris_batch.changes.baseline import Baseline
from iris_batch.changes.comparison import Comparison
from iris_batch.cli import foreach_wording
from iris_batch.clock import Clock
from iris_batch.foreach.job_queue import MOST_CLONE_FAILURES, JobQueue
from iris_batch.foreach.jobs import Ending, Job, Options, Outcome
from iris_batch.output import console
from iris_batch.output.command_logs import CommandLogs, LogNotWritten
from iris_batch.output.relay import Relay
from iris_batch.output.run_bar import RunBar
from iris_batch.output.run_log import Counts, RunLog


class RunMessages:
    def __init__(self, options: Options, clock: Clock, run_log: RunLog | None) -> None:
        self._options = options
        self._clock = clock
        self._run_log = run_log
        self._problems: list[str] = []  # Beyond the failures of single repositories.
        self._failed: list[str] = []
        self._total = self._ended = self._done = self._left = self._unknown = self._restored = 0
        self._output: Relay | CommandLogs | None = None
        self._queue: JobQueue | None = None
        self._bar: RunBar | None = None

    @property
    def has_anything_failed(self) -> bool:
        return bool(self._failed or self._problems)

    def say_what_is_pending(self, comparison: Comparison, jobs: Sequence[Job]) -> None:
        self._total = len(jobs)
        self._left = sum(not job.is_restore for job in jobs)
        self._unknown = len(comparison.of("unknown"))
        if problem := foreach_wording.problem_of(comparison.new):
            self._problems.append(problem)
        elif comparison.problem:
            console.warn(f"the snapshot may lack some repositories, because {comparison.problem}")
        console.say(foreach_wording.opening_line(jobs, comparison.old))
        for warning in comparison.warnings:
            console.warn(warning)

    @contextlib.contextmanager
    def following(
        self, queue: JobQueue, jobs: Sequence[Job], baseline: Baseline, output: Relay | CommandLogs
    ) -> Iterator[None]:
        """The jobs run inside this block."""
        self._queue, self._output = queue, output
        if jobs and os.isatty(2) and not console.is_quiet():
            self._bar = RunBar(jobs, baseline, self._options)
        yield
        if self._bar:
            self._bar.finish()

    def job_ended(self, outcome: Outcome) -> None:
        self._count(outcome)
        if self._run_log:
            self._run_log.job_ended(outcome)
        if self._bar:
            self._bar.job_ended(outcome)
        line = f"[{self._ended}/{self._total}] {foreach_wording.job_line(outcome)}"
        if outcome.failure:
            console.error(line)
            self._quote_log(outcome)
        else:
            console.say(line)

    def tick(self) -> None:
        if console.flush() and self._bar and self._queue:
            self._bar.update(self._queue.running.values(), self._clock.now())

    def before_save(self) -> None:
        if isinstance(self._output, Relay):
            self._output.flush_to_disk()

    def say_how_it_ended(self, queue: JobQueue, baseline: Baseline, *, was_cut_short: bool) -> None:
        is_budget_spent = self._clock.now() >= self._options.budget
        self._explain_jobs_not_started(queue, baseline, is_budget_spent and not was_cut_short)
        for problem in self._problems:
            console.error(problem)
        if self._total:
            line = foreach_wording.closing_line(
                self._counts(),
                self._failed,
                self._restored,
                self._clock.now(),
                is_budget_spent=is_budget_spent,
            )
        else:
            line = f"nothing to do, {self._unknown} unknown" if self._unknown else "nothing to do"
        if self._failed or was_cut_short:
            console.error(line)
        else:
            console.say(line)

    def log_end(self, status: int, error: str | None) -> None:
        if self._run_log:
            errors = filter(None, [error, *self._problems])
            self._run_log.run_ended(status, self._counts(), "; ".join(errors))

    def _counts(self) -> Counts:
        return Counts(self._done, len(self._failed), self._left, self._unknown)

    def _count(self, outcome: Outcome) -> None:
        self._ended += 1
        if outcome.ending is Ending.FAILED:
            self._failed.append(outcome.job.change.name)
        if outcome.job.is_restore:
            self._restored += outcome.has_restored
        elif outcome.ending not in (Ending.INTERRUPTED, Ending.POSTPONED):
            self._left -= 1
            self._done += outcome.ending is Ending.DONE

    def _quote_log(self, outcome: Outcome) -> None:
        logs, job = self._output, outcome.job
        has_log = outcome.has_run_command and not isinstance(outcome.failure, LogNotWritten)
        if not (isinstance(logs, CommandLogs) and has_log):
            return
        lines = logs.last_lines(job)
        console.error(f"its log {logs.path(job)} {'ends with:' if lines else 'is empty'}")
        for line in lines:
            console.error(f"| {line}")

    def _explain_jobs_not_started(
        self, queue: JobQueue, baseline: Baseline, was_ended_by_budget: bool
    ) -> None:
        not_reached = [job for job in queue.not_started() if not job.is_restore]
        if queue.has_given_up_cloning:
            self._problems.append(
                f"{MOST_CLONE_FAILURES} repositories in a row could not be cloned, so no more were "
                "started. Check the token, the server and the disk."
            )
        elif was_ended_by_budget and not_reached:
            console.warn(foreach_wording.budget_warning(not_reached + queue.waiting, baseline))
        for job in queue.waiting:
            console.warn(
                f"{job.change.name} waits, since the removal or the rename of the repository "
                "that had this name has not succeeded"
            )
