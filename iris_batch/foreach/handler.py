"""Does the work on one repository, in a background thread: the clone, the command, the clean-up."""

import contextlib
import os
import signal
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from iris_batch import waits
from iris_batch.errors import JobFailed, ServerIsDown, UsageError, failing_job_as
from iris_batch.foreach.clone.mirrors import Mirrors
from iris_batch.foreach.clone.working_copy import check_out
from iris_batch.foreach.command_logs import CommandLogs
from iris_batch.foreach.jobs import Ending, Job, Options, Outcome
from iris_batch.foreach.relay import Relay
from iris_batch.foreach.variables import for_clone, own_variables, with_token
from iris_batch.model import Cloned
from iris_batch.process.folders import remove_folder
from iris_batch.process.limits import Limit, RunStopped, StoppedInOutage, TimeIsUp
from iris_batch.process.programs import Program, run_program

if TYPE_CHECKING:  # They load requests, which a run without a login does not need.
    from iris_batch.foreach.clone.server import Server
    from iris_batch.foreach.clone.tokens import Tokens


@dataclass(frozen=True, kw_only=True)
class Handler:
    options: Options
    environment: Mapping[str, str]
    output: Relay | CommandLogs
    stop: threading.Event
    temporary_folder: str | None  # None if the run makes no clones.
    mirrors: Mirrors | None
    server: "Server | None"
    tokens: "Tokens | None"
    # These two are for --try. The command's folder is made in the first, and is not deleted.
    folder_to_keep: str | None = None
    before_command: Callable[[], None] | None = None

    def handle(self, job: Job) -> Outcome:
        """Never raises, and ends soon after `stop` is set."""
        outcome, began = Outcome(job, Ending.DONE), time.monotonic()
        limit = Limit(self.options.time_limit, self.stop)
        try:
            limit.check()
            if job.is_restore:
                self._restore_mirror(job, limit, outcome)
            else:
                self._work(job, limit, outcome)
        except JobFailed as failure:
            outcome.ending, outcome.failure = Ending.FAILED, failure
        except TimeIsUp:
            outcome.ending, outcome.failure = Ending.FAILED, self._timed_out(outcome)
        except ServerIsDown as error:
            outcome.ending, outcome.error = Ending.POSTPONED, error
        except StoppedInOutage:
            outcome.ending = Ending.POSTPONED
        except RunStopped:
            outcome.ending = Ending.INTERRUPTED
        except Exception as error:
            outcome.ending, outcome.error = Ending.INTERRUPTED, error
        outcome.seconds, outcome.seconds_of_work = time.monotonic() - began, limit.seconds_used()
        return outcome

    def _work(self, job: Job, limit: Limit, outcome: Outcome) -> None:
        if self.mirrors and job.change.kind == "renamed":
            self.mirrors.follow_rename(job.words, limit)
        with self._own_folder() as folder:
            has_content = job.has_content
            if job.fetches and folder:
                outcome.cloned = self._download(job, folder, limit)
                outcome.directory = outcome.cloned.path
                has_content = outcome.cloned.branches > 0
            runs_command = self.options.command and (has_content or self.options.all_changes)
            if runs_command and folder and not has_content:
                outcome.directory = _new_folder_in(self.folder_to_keep or folder)
            elif runs_command and folder and self.options.clone:
                self._check_out(job, self.folder_to_keep or _new_folder_in(folder), limit, outcome)
            if runs_command:
                is_mirror = has_content and self.options.uses_clones and not self.options.clone
                self._run_command(job, is_mirror, limit, outcome)
        if self.mirrors and job.change.kind == "removed":
            self.mirrors.set_aside(job.github_id)

    def _restore_mirror(self, job: Job, limit: Limit, outcome: Outcome) -> None:
        assert self.mirrors and self.server
        digest = job.change.before.digest
        outcome.cloned = self.mirrors.restore(job.words, digest, self.server, limit)
        if outcome.cloned.digest != digest:
            outcome.ending = Ending.SKIPPED

    def _download(self, job: Job, folder: str, limit: Limit) -> Cloned:
        """Returns the up-to-date mirror, or else a new bare clone."""
        assert self.server
        if self.mirrors:
            return self.mirrors.update(
                job.words, self.server, limit, has_failed_before=job.has_failed_before
            )
        path = f"{folder}/bare"
        if self.folder_to_keep and not self.options.clone:  # It stands in for the mirror.
            path = f"{self.folder_to_keep}/{job.github_id}"
        return self.server.download(job.words.url, path, limit)

    def _check_out(self, job: Job, folder: str, limit: Limit, outcome: Outcome) -> None:
        assert outcome.cloned and self.server
        try:
            outcome.directory = check_out(
                job.words, outcome.cloned, folder, limit, is_from_mirror=bool(self.mirrors)
            )
        except JobFailed as failure:
            if not (self.mirrors and failure.may_be_local):
                raise
            replaced = self.mirrors.replace_if_damaged(job.words, self.server, limit)
            if not replaced:
                raise
            outcome.cloned = replaced
            outcome.directory = check_out(job.words, replaced, folder, limit, is_from_mirror=True)

    def _run_command(self, job: Job, is_mirror: bool, limit: Limit, outcome: Outcome) -> None:
        command, settings = self.options.command, self.options.settings
        assert command
        if self.before_command:
            with limit.paused() as no_limit:
                no_limit.call(self.before_command)
        environment = {**self.environment, **own_variables(job, command.start_directory)}
        if outcome.directory:
            environment = for_clone(environment, outcome.directory, is_mirror=is_mirror)
        with contextlib.ExitStack() as held:
            if self.options.pass_token and self.tokens and settings:
                token = held.enter_context(self.tokens.borrow(limit))
                environment = with_token(environment, token.text, settings.github_url)
            stdout, stderr = held.enter_context(self.output.for_one_command(job))
            program = Program(
                arguments=command.arguments,
                executable=command.executable,
                environment=environment,
                directory=outcome.directory,
                may_leave_work=True,
            )
            outcome.has_run_command = True
            status, has_left_processes = run_program(program, stdout, stderr, limit)
        if status:
            raise JobFailed(_describe(status))
        if has_left_processes:
            raise JobFailed(
                "left processes running",
                f"They were ended {waits.WAITS.after_command:g} s after the command, so its result "
                "may be incomplete. Make the command wait for them, or end them itself.",
            )

    @contextlib.contextmanager
    def _own_folder(self) -> Iterator[str | None]:
        if self.temporary_folder is None:
            yield None
            return
        folder = _new_folder_in(self.temporary_folder)
        try:
            yield folder
        finally:
            remove_folder(folder)

    def _timed_out(self, outcome: Outcome) -> JobFailed:
        step = "command" if outcome.has_run_command else "clone"
        limit = f"{self.options.time_limit:g} s"
        return JobFailed("timed out", f"Its {step} was ended at the --time-limit of {limit}.")


def _new_folder_in(parent: str) -> str:
    if not os.path.isdir(parent):
        raise UsageError(f"{parent} is gone. Set TMPDIR to a place that nothing cleans in a run.")
    with failing_job_as("no room for the clone", f"in TMPDIR ({parent})"):
        return tempfile.mkdtemp(dir=parent)


def _describe(status: int) -> str:
    if status > 0:
        return f"status {status}"
    try:
        return f"killed by {signal.Signals(-status).name}"
    except ValueError:
        return f"killed by signal {-status}"
