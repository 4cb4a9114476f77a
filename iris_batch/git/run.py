"""Runs git so that nothing of the user's changes what it does."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from iris_batch.git.environment import config_parameters, git_environment
from iris_batch.git.errors import REF_LIST_LIMIT, TOO_MANY_REFS, ReadError, git_error, own_words
from iris_batch.process.limits import NO_LIMIT, Limit
from iris_batch.process.programs import Program, run_program

_SETTINGS = (
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "credential.helper=",  # It resets the list, so that no other helper stores the token.
    # Otherwise git goes on working in a mirror after its process group has been ended.
    "gc.autoDetach=false",
    "maintenance.autoDetach=false",
    # If the server's HEAD names no branch, git must not guess that `master` is the default.
    "init.defaultBranch=no-default-branch-on-the-server",
)
_STDERR_LIMIT = 65536  # A server can choose much of it.
_MEMORY_FOR_A_READ = 16 * REF_LIST_LIMIT  # git holds the whole list before it prints any.


class GitResult(NamedTuple):
    stdout: bytes
    stderr: str


class GitFailed(ReadError):
    def __init__(self, stderr: str, exit_status: int) -> None:
        error = git_error(stderr, exit_status)
        super().__init__(error.failure, error.http_status)
        self.own_words = own_words(stderr)
        self.was_killed = exit_status < 0


class _Collector:
    def __init__(self, *, is_stderr: bool) -> None:
        self.data = bytearray()
        self._is_stderr = is_stderr

    def write(self, data: bytes) -> None:
        self.data += data
        if self._is_stderr and len(self.data) > _STDERR_LIMIT:
            # Whole lines are dropped, so that "remote:" stays with its text.
            self.data = self.data[-_STDERR_LIMIT:].partition(b"\n")[2]
        if len(self.data) > REF_LIST_LIMIT:
            raise ReadError(TOO_MANY_REFS)

    def is_ready(self) -> bool:
        return True


def run_git(
    arguments: Sequence[str],
    limit: Limit | None,
    *,
    settings: Sequence[str] = (),
    variables: Mapping[str, str] | None = None,
    first_output_within: float = math.inf,
) -> GitResult:
    """Returns what git printed, or raises ReadError.

    A read of a cycle has no `limit`: its worker process keeps the time, and ends git along with
    its own process group. A job of `foreach` is one of several threads, so its git gets a session.
    """
    parameters = {"GIT_CONFIG_PARAMETERS": config_parameters(*_SETTINGS, *settings)}
    program = Program(
        arguments=["git", *arguments],
        environment={**git_environment(), **parameters, **(variables or {})},
        directory="/",
        has_session=limit is not None,
        memory_limit=None if limit else _MEMORY_FOR_A_READ,
        first_output_within=first_output_within,
    )
    stdout, stderr = _Collector(is_stderr=False), _Collector(is_stderr=True)
    status = run_program(program, stdout, stderr, limit or NO_LIMIT).status
    messages = stderr.data.decode(errors="replace")
    if status:
        raise GitFailed(messages, status)
    return GitResult(bytes(stdout.data), messages)
