"""Does the work on one repository, in a background thread: the clone, the command, the clean-up."""

import contextlib
import os
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from iris_batch.errors import JobFailed, ServerIsDown, UsageError, failing_job_as
from iris_batch.foreach import left_files
from iris_batch.foreach.clone.mirrors import Mirrors
from iris_batch.foreach.clone.working_copy import check_out
from iris_batch.foreach.command_ending import raise_if_failed, with_reason
from iris_batch.foreach.command_logs import CommandLogs
from iris_batch.foreach.jobs import Ending, Job, Options, Outcome
from iris_batch.foreach.relay import Relay
from iris_batch.foreach.storage import new_result
from iris_batch.foreach.variables import for_clone, own_variables, with_https_for_ssh, with_token
from iris_batch.model import Cloned
from iris_batch.process.folders import remove_folder, unique_name
from iris_batch.process.limits import Limit, RunStopped, StoppedInOutage, TimeIsUp
from iris_batch.process.programs import Program, run_program

if TYPE_CHECKING:  # They load requests, which a run without a login does not need.
    from iris_batch.foreach.clone.server import Server
    from iris_batch.foreach.clone.tokens import Tokens


@dataclass(frozen=True, kw_only=True)
class Handler:
    """What all jobs of a run share."""

    options: Options
    environment: Mapping[str, str]
    output: Relay | CommandLogs
    stop: threading.Event
    temporary_folder: str | None  # None if the run has no job.
    mirrors: Mirrors | None
    folder_for_results: str | None  # Each command's RESULT_DIR is made in it.
    server: "Server | None"
    tokens: "Tokens | None"
    # These two are for --try. The command's folder is made in the first, and is not deleted.
    folder_to_keep: str | None = None
    before_command: Callable[[], None] | None = None

    def handle(self, job: Job) -> Outcome:
        """Never raises, and ends soon after `stop` is set."""
        started_at, began = datetime.now(UTC), time.monotonic()
        limit = Limit(self.options.time_limit, self.stop)
        steps = _Steps(self, job, limit)
        failure: JobFailed | None = None
        error: Exception | None = None
        try:
            ending = steps.run()
        except JobFailed as raised:
            ending, failure = Ending.FAILED, raised
        except TimeIsUp:
            ending, failure = Ending.FAILED, self._timed_out(steps.has_run_command)
        except ServerIsDown as raised:
            ending, error = Ending.POSTPONED, raised
        except StoppedInOutage:
            ending = Ending.POSTPONED
        except RunStopped:
            ending = Ending.INTERRUPTED
        except Exception as raised:
            ending, error = Ending.INTERRUPTED, raised
        if failure and steps.reason_file:
            failure = with_reason(failure, steps.reason_file)
        return Outcome(
            job,
            ending,
            started_at=started_at,
            seconds=time.monotonic() - began,
            seconds_of_work=limit.seconds_used(),
            failure=failure,
            cloned=steps.cloned,
            has_run_command=steps.has_run_command,
            directory=steps.directory,
            result_folder=steps.result_folder,
            has_result=steps.has_result,
            error=error,
        )

    def _timed_out(self, has_run_command: bool) -> JobFailed:
        step = "command" if has_run_command else "clone"
        limit = f"{self.options.time_limit:g} s"
        return JobFailed("timed out", f"Its {step} was ended at the --time-limit of {limit}.")


class _Steps:
    """The steps of one job. Any of them may raise, so the public fields say how far it came."""

    def __init__(self, handler: Handler, job: Job, limit: Limit) -> None:
        self._handler = handler
        self._options = handler.options
        self._job = job
        self._limit = limit
        self.cloned: Cloned | None = None
        self.directory: str | None = None
        self.has_run_command = False
        self.reason_file: str | None = None
        self.result_folder: str | None = None
        self.has_result = False

    def run(self) -> Ending:
        job, mirrors = self._job, self._handler.mirrors
        self._limit.check()
        if job.is_restore:
            return self._restore_mirror()
        if mirrors and job.kind == "renamed":
            mirrors.follow_rename(job.words, self._limit)
        if self._options.uses_clones:
            assert self._handler.temporary_folder
            with _folder_for_one_job(self._handler.temporary_folder) as folder:
                self._clone_and_run_command(folder)
        elif self._wants_command(job.has_content):
            self._analyze(job_folder=None, has_content=job.has_content)
        if mirrors and job.kind == "removed":
            mirrors.set_aside(job.github_id)
        return Ending.DONE

    def _restore_mirror(self) -> Ending:
        mirrors, server = self._handler.mirrors, self._handler.server
        assert mirrors and server
        digest = self._job.known.as_entry().digest
        self.cloned = mirrors.restore(self._job.words, digest, server, self._limit)
        return Ending.DONE if self.cloned.digest == digest else Ending.DISCARDED

    def _wants_command(self, has_content: bool) -> bool:
        return self._options.command is not None and (has_content or self._options.all_changes)

    def _clone_and_run_command(self, folder: str) -> None:
        has_content = self._job.has_content
        if self._job.fetches:
            self.cloned = self._download(folder)
            self.directory = self.cloned.path
            has_content = self.cloned.branches > 0
        if not self._wants_command(has_content):
            return
        folder_to_keep = self._handler.folder_to_keep
        if not has_content:
            self.directory = _new_folder_in(folder_to_keep or folder)
        elif self._options.clone:
            self.directory = self._check_out(folder_to_keep or _new_folder_in(folder))
        self._analyze(folder_to_keep or folder, has_content=has_content)

    def _download(self, folder: str) -> Cloned:
        """Returns the up-to-date mirror, or else a new bare clone."""
        handler, job = self._handler, self._job
        assert handler.server
        if handler.mirrors:
            return handler.mirrors.update(
                job.words, handler.server, self._limit, has_failed_before=job.has_failed_before
            )
        path = f"{folder}/bare"
        if handler.folder_to_keep and not self._options.clone:  # It stands in for the mirror.
            path = f"{handler.folder_to_keep}/{job.github_id}"
        return handler.server.download(job.words.url, path, self._limit)

    def _check_out(self, folder: str) -> str:
        """Returns the path of the working copy."""
        mirrors, server = self._handler.mirrors, self._handler.server
        source, limit = self._job.words, self._limit
        assert self.cloned and server
        try:
            return check_out(source, self.cloned, folder, limit, is_from_mirror=bool(mirrors))
        except JobFailed as failure:
            if not (mirrors and failure.may_be_local):
                raise
            replaced = mirrors.replace_if_damaged(source, server, limit)
            if not replaced:
                raise
            self.cloned = replaced
            return check_out(source, replaced, folder, limit, is_from_mirror=True)

    def _analyze(self, job_folder: str | None, *, has_content: bool) -> None:
        """Runs the command, and checks what it has written."""
        if parent := self._handler.folder_for_results:
            self.result_folder = new_result.create(parent)
        is_mirror = has_content and not self._options.clone
        ctime = None
        if job_folder and not is_mirror and not self._options.discard_files:
            ctime = left_files.time_before_command(job_folder)

        self._run_command(is_mirror=is_mirror)

        contents = new_result.contents(self.result_folder) if self.result_folder else []
        has_file = any(entry.is_file(follow_symlinks=False) for entry in contents)
        if job_folder and ctime is not None and not has_file:
            self._fail_if_files_are_left(job_folder, ctime)
        if self.result_folder and has_content:
            self._prepare_result(self.result_folder, contents)

    def _prepare_result(self, folder: str, contents: list[os.DirEntry[str]]) -> None:
        new_result.fail_if_disk_is_full(folder)
        if all(entry.is_dir(follow_symlinks=False) for entry in contents):
            return
        if self._options.check_result:
            self._options.check_result(folder, contents)
        new_result.write_to_disk(folder, contents, self._limit.separate())
        self.has_result = True

    def _fail_if_files_are_left(self, job_folder: str, ctime: int) -> None:
        assert self.directory
        bare_clone = self.cloned.path if self.cloned else None
        if paths := left_files.files_changed_since(ctime, job_folder, bare_clone):
            has_result_folder = self.result_folder is not None
            raise left_files.failure_for(paths, self.directory, has_result_folder=has_result_folder)

    def _run_command(self, *, is_mirror: bool) -> None:
        handler, command = self._handler, self._options.command
        assert command and handler.temporary_folder
        if handler.before_command:
            with self._limit.paused() as no_limit:
                no_limit.call(handler.before_command)
        self.reason_file = os.path.join(handler.temporary_folder, unique_name("reason-"))
        own = own_variables(
            self._job, command.start_directory, self.reason_file, self.result_folder
        )
        environment = {**handler.environment, **own}
        if self.directory:
            environment = for_clone(environment, self.directory, is_mirror=is_mirror)
        with contextlib.ExitStack() as held:
            settings = self._options.settings
            if self._options.pass_token and handler.tokens and settings:
                token = held.enter_context(handler.tokens.borrow(self._limit))
                environment = self._with_login(environment, token.text, settings.github_url)
            stdout, stderr = held.enter_context(handler.output.for_one_command(self._job))
            program = Program(
                arguments=command.arguments_with(self.result_folder),
                executable=command.executable,
                environment=environment,
                directory=self.directory,
                may_leave_work=True,
            )
            self.has_run_command = True
            ending = run_program(program, stdout, stderr, self._limit)
        raise_if_failed(ending)

    def _with_login(self, environment: dict[str, str], token: str, server: str) -> dict[str, str]:
        if not token:
            return environment
        environment = with_https_for_ssh(environment, server, self.directory, self._limit)
        return with_token(environment, token, server)


@contextlib.contextmanager
def _folder_for_one_job(parent: str) -> Iterator[str]:
    folder = _new_folder_in(parent)
    try:
        yield folder
    finally:
        remove_folder(folder)


def _new_folder_in(parent: str) -> str:
    if not os.path.isdir(parent):
        raise UsageError(f"{parent} is gone. Set TMPDIR to a place that nothing cleans in a run.")
    with failing_job_as("no room for the clone", f"in TMPDIR ({parent})"):
        return tempfile.mkdtemp(dir=parent)
