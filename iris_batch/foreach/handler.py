"""Does the work on one repository, in a background thread: the clone, the command, the clean-up."""

import contextlib
import signal
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Protocol

from iris_batch import waits
from iris_batch.errors import FULL_DISK, UsageError
from iris_batch.foreach.child import Sink
from iris_batch.foreach.folders import remove_folder
from iris_batch.foreach.jobs import Cloned, Ending, Job, JobFailed, Options, Outcome
from iris_batch.foreach.limits import Limit, RunStopped, ServerIsDown, StoppedInOutage, TimeIsUp
from iris_batch.foreach.mirrors import Mirrors
from iris_batch.foreach.processes import Program, run_program
from iris_batch.foreach.room import no_room_in_tmpdir
from iris_batch.foreach.variables import for_clone, own_variables

if TYPE_CHECKING:  # They load requests, which a run without a login does not need.
    from iris_batch.foreach.clones import Clones
    from iris_batch.foreach.tokens import Tokens


class Output(Protocol):
    def for_one_command(self, job: Job) -> contextlib.AbstractContextManager[tuple[Sink, Sink]]:
        """Gives the sinks for stdout and stderr. Leaving the block waits until all is written."""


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
    output: Output
    stop: threading.Event
    temporary_folder: str | None  # None if the run makes no clones.
    folder_to_keep: str | None  # For --try. The command's folder is made here, and not deleted.
    mirrors: Mirrors | None
    clones: "Clones | None"
    tokens: "Tokens | None"
    before_command: Callable[[], None] | None = None

    def handle(self, job: Job) -> Outcome:
        started_at, began, progress = datetime.now(UTC), time.monotonic(), _Progress()
        limit = Limit(self.options.time_limit, self.stop)
        ending, failure = Ending.DONE, None
        error: Exception | None = None
        try:
            self._work(job, limit, progress)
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

    def _work(self, job: Job, limit: Limit, progress: _Progress) -> None:
        limit.check()
        if self.mirrors and job.change.kind == "renamed":
            self.mirrors.follow_rename(job.github_id, job.words.url, limit)
        with self._own_folder() as folder:
            has_content = job.has_content
            if job.fetches:
                assert folder
                has_content = self._clone(job, folder, limit, progress)
            if job.is_restore:
                return
            if self.options.command and (has_content or self.options.all_changes):
                is_mirror = has_content and self.options.uses_clones and not self.options.clone
                if folder and not has_content:
                    progress.directory = _new_folder_in(self.folder_to_keep or folder)
                self._run_command(job, is_mirror, limit, progress)
        if self.mirrors and job.change.kind == "removed":
            self.mirrors.delete(job.github_id)

    def _clone(self, job: Job, folder: str, limit: Limit, progress: _Progress) -> bool:
        """Prepares the place where the command runs. Returns False if there is no branch."""
        assert self.clones
        path = f"{folder}/bare"
        if self.folder_to_keep and not self.options.clone:  # It stands in for the mirror.
            path = f"{self.folder_to_keep}/{job.github_id}"
        progress.cloned = cloned = self.clones.fetch(job, path, limit)
        if not cloned.branches:
            return False
        if self.options.clone and not job.is_restore:
            parent = self.folder_to_keep or f"{folder}/work"
            copy_and_source = self.clones.working_copy(job, cloned, parent, limit)
            progress.directory, progress.cloned = copy_and_source
        else:
            progress.directory = cloned.path
        return True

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

    def _run_command(self, job: Job, is_mirror: bool, limit: Limit, progress: _Progress) -> None:
        command = self.options.command
        assert command
        if self.before_command:
            with limit.paused() as no_limit:
                no_limit.call(self.before_command)
        with self._token_to_pass(limit) as token, self.output.for_one_command(job) as sinks:
            progress.has_run_command = True
            environment = {**self.environment, **own_variables(job, command.start_directory, token)}
            if progress.directory:
                environment = for_clone(environment, progress.directory, is_mirror=is_mirror)
            program = Program(
                arguments=command.arguments,
                executable=command.executable,
                environment=environment,
                directory=progress.directory,
                may_leave_work=True,
            )
            status, has_left_processes = run_program(program, *sinks, limit)
        if status:
            raise JobFailed(_describe(status))
        if has_left_processes:
            raise JobFailed(
                "left processes running",
                f"They were ended {waits.WAITS.after_command:g} s after the command, so its result "
                "may be incomplete. Make the command wait for them, or end them itself.",
            )

    @contextlib.contextmanager
    def _token_to_pass(self, limit: Limit) -> Iterator[str]:
        if self.options.pass_token and self.tokens:
            with self.tokens.borrow(limit) as token:
                yield token.text
        else:
            yield ""

    def _timed_out(self, progress: _Progress) -> JobFailed:
        step = "command" if progress.has_run_command else "clone"
        limit = f"{self.options.time_limit:g} s"
        return JobFailed("timed out", f"Its {step} was ended at the --time-limit of {limit}.")


def _new_folder_in(parent: str) -> str:
    try:
        return tempfile.mkdtemp(dir=parent)
    except OSError as error:
        if error.errno in FULL_DISK:
            raise no_room_in_tmpdir() from None
        raise UsageError(
            f"cannot make a folder in {parent}: {error.strerror}. "
            "Set TMPDIR to a place that nothing cleans during the run."
        ) from None


def _describe(status: int) -> str:
    if status > 0:
        return f"status {status}"
    try:
        return f"killed by {signal.Signals(-status).name}"
    except ValueError:
        return f"killed by signal {-status}"
