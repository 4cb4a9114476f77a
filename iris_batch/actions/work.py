"""The action's second step: it runs `foreach`, in this process, so that a cancel reaches it."""

import functools
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from iris_batch.actions import storable
from iris_batch.actions.inputs import PREFIX, parse, use_only_the_inputs_login
from iris_batch.actions.state import Places, State
from iris_batch.cli.foreach import run_pending
from iris_batch.cli.foreach_options import options_from
from iris_batch.clock import Clock
from iris_batch.errors import JobFailed
from iris_batch.foreach.command_logs import CommandLogs
from iris_batch.foreach.jobs import Ending, Job, Options, Outcome
from iris_batch.foreach.report.messages import RunMessages
from iris_batch.foreach.storage.new_result import NOT_STORED
from iris_batch.output import console
from iris_batch.process.folders import make_private_folder
from iris_batch.process.interruption import Interruption
from iris_batch.text import clean
from iris_batch.times import short_duration

# Through these files, a command could change the job's later steps or this run's report.
_FILES_OF_THE_RUNNER = (
    "GITHUB_ENV",
    "GITHUB_PATH",
    "GITHUB_OUTPUT",
    "GITHUB_STATE",
    "GITHUB_STEP_SUMMARY",
)


def run(places: Places, state: State, interruption: Interruption) -> None:
    _prepare_environment()
    os.chdir(places.folder)
    arguments = parse(state.foreach_words, "options")
    console.set_quiet(arguments.quiet)
    options = options_from(arguments)
    if options.results and Path(options.results).is_relative_to(places.folder):
        make_private_folder(options.results)  # git keeps no empty folder, so it may seem new.
        options = replace(options, check_result=_refuse_what_cannot_be_saved)
    run_pending(arguments, options, Clock(), interruption, functools.partial(_Messages, state))


def _prepare_environment() -> None:
    use_only_the_inputs_login()
    for name in list(os.environ):
        if name.startswith(PREFIX) or name in _FILES_OF_THE_RUNNER:
            del os.environ[name]
    if "RUNNER_TEMP" in os.environ:  # A hosted runner's /tmp may be in memory.
        os.environ.setdefault("TMPDIR", os.environ["RUNNER_TEMP"])


def _refuse_what_cannot_be_saved(folder: str, entries: Sequence[os.DirEntry[str]]) -> None:
    problem = storable.first_problem(folder, entries)
    if problem is None:
        problem = storable.first_invalid_file(folder, entries)
    if problem:
        raise JobFailed(NOT_STORED, problem)


class _Messages(RunMessages):
    """Also notes each outcome for the summary and the annotations."""

    def __init__(self, state: State, options: Options, clock: Clock) -> None:
        super().__init__(options, clock)
        self._state = state

    def job_ended(self, outcome: Outcome, *, is_snoozed: bool) -> None:
        super().job_ended(outcome, is_snoozed=is_snoozed)
        job, failure = outcome.job, outcome.failure
        if outcome.ending is Ending.DONE:
            self._state.done.append([job.name, job.kind, short_duration(outcome.seconds)])
        if failure is None:
            return
        why = clean(f"{failure.how}. {failure.detail}".rstrip(" ."), 900)
        self._state.failed.append([job.name, f"{why} (snoozed)" if is_snoozed else why])
        if not is_snoozed:
            log = " The step's log has the end of its output." if outcome.has_run_command else ""
            error = _saying_where_flags_go(f"{job.name} failed: {why}")
            self._state.repository_errors[job.github_id] = error + log

    def quote_log(self, logs: CommandLogs, job: Job, *, is_snoozed: bool) -> None:
        for line in logs.last_lines(job):
            console.error(f"| {line}")

    def log_end(self, status: int, error: str | None) -> None:
        super().log_end(status, error)
        self._state.errors += map(_saying_where_flags_go, self.problems)


def _saying_where_flags_go(error: str) -> str:
    where = " A flag goes into the input options." if " --" in error else ""
    return f"{error.rstrip('.')}.{where}"
