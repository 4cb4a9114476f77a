"""Does the work on one repository, in a background thread: the clone, the command, the clean-up."""

import contextlib
import signal
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from iris_batch import waits
from iris_batch.errors import FULL_DISK, JobFailed, ServerIsDown, UsageError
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


@dataclass
class _Progress:
    """How far a job has come, which its outcome tells however the job ends."""

    cloned: Cloned | None = None
    has_run_command: bool = False
    directory: str | None = None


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
        started_at, began, progress = datetime.now(UTC), time.monotonic(), _Progress()
        limit = Limit(self.options.time_limit, self.stop)
        failure = None
        error: Exception | None = None
        try:
            limit.check()
            work = self._restore_mirror if job.is_restore else self._work
            ending = work(job, limit, progress)
        except JobFailed as failed:
            ending, failure = Ending.FAILED, failed
        except TimeIsUp:
            ending, failure = Ending.FAILED, self._timed_out(progress)
        except ServerIsDown as down:
            ending, error = Ending.POSTPONED, down
        except StoppedInOutage:
            ending = Ending.POSTPONED
        except RunStopped:
            ending = Ending.INTERRUPTED
        except Exception as other:
            ending, error = Ending.INTERRUPTED, other
        return Outcome(
            job,
            ending,
            started_at=started_at,
            seconds=time.monotonic() - began,
            seconds_of_work=limit.seconds_used(),
            failure=failure,
            cloned=progress.cloned,
            has_run_command=progress.has_run_command,
            directory=progress.directory,
            error=error,
        )

    def _work(self, job: Job, limit: Limit, progress: _Progress) -> Ending:
        if self.mirrors and job.change.kind == "renamed":
            self.mirrors.follow_rename(job.words, limit)
        with self._own_folder() as folder:
            has_content = job.has_content
            if job.fetches and folder:
                progress.cloned = self._download(job, folder, limit)
                progress.directory = progress.cloned.path
                has_content = progress.cloned.branches > 0
            is_run = self.options.command and (has_content or self.options.all_changes)
            if is_run and folder and not has_content:
                progress.directory = _new_folder_in(self.folder_to_keep or folder)
            elif is_run and folder and self.options.clone:
                self._check_out(job, self.folder_to_keep or _new_folder_in(folder), limit, progress)
            if is_run:
                is_mirror = has_content and self.options.uses_clones and not self.options.clone
                self._run_command(job, is_mirror, limit, progress)
        if self.mirrors and job.change.kind == "removed":
            self.mirrors.set_aside(job.github_id)
        return Ending.DONE

    def _restore_mirror(self, job: Job, limit: Limit, progress: _Progress) -> Ending:
        assert self.mirrors and self.server
        digest = job.change.before.digest
        progress.cloned = self.mirrors.restore(job.words, digest, self.server, limit)
        return Ending.DONE if progress.cloned.digest == digest else Ending.SKIPPED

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

    def _check_out(self, job: Job, folder: str, limit: Limit, progress: _Progress) -> None:
        assert progress.cloned and self.server
        try:
            progress.directory = check_out(
                job.words, progress.cloned, folder, limit, is_from_mirror=bool(self.mirrors)
            )
        except JobFailed as failure:
            if not (self.mirrors and failure.may_be_local):
                raise
            replaced = self.mirrors.replace_if_damaged(job.words, self.server, limit)
            if not replaced:
                raise
            progress.cloned = replaced
            progress.directory = check_out(job.words, replaced, folder, limit, is_from_mirror=True)

    def _run_command(self, job: Job, is_mirror: bool, limit: Limit, progress: _Progress) -> None:
        command, settings = self.options.command, self.options.settings
        assert command
        if self.before_command:
            with limit.paused() as no_limit:
                no_limit.call(self.before_command)
        environment = {**self.environment, **own_variables(job, command.start_directory)}
        if progress.directory:
            environment = for_clone(environment, progress.directory, is_mirror=is_mirror)
        with contextlib.ExitStack() as held:
            if self.options.pass_token and self.tokens and settings:
                token = held.enter_context(self.tokens.borrow(limit))
                environment = with_token(environment, token.text, settings.github_url)
            stdout, stderr = held.enter_context(self.output.for_one_command(job))
            program = Program(
                arguments=command.arguments,
                executable=command.executable,
                environment=environment,
                directory=progress.directory,
                may_leave_work=True,
            )
            progress.has_run_command = True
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

    def _timed_out(self, progress: _Progress) -> JobFailed:
        step = "command" if progress.has_run_command else "clone"
        limit = f"{self.options.time_limit:g} s"
        return JobFailed("timed out", f"Its {step} was ended at the --time-limit of {limit}.")


def _new_folder_in(parent: str) -> str:
    try:
        return tempfile.mkdtemp(dir=parent)
    except OSError as error:
        problem = f"cannot make a folder in {parent}: {error.strerror}"
        if error.errno in FULL_DISK:
            detail = f"Make room, or set TMPDIR ({problem})."
            raise JobFailed("no room for the clone", detail, may_be_local=True) from None
        remedy = "Set TMPDIR to a place that nothing cleans during the run."
        raise UsageError(f"{problem}. {remedy}") from None


def _describe(status: int) -> str:
    if status > 0:
        return f"status {status}"
    try:
        return f"killed by {signal.Signals(-status).name}"
    except ValueError:
        return f"killed by signal {-status}"
