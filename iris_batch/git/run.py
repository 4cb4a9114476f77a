"""Runs git so that nothing of the user's changes what it does."""

import math
import time
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from iris_batch.git.environment import config_parameters, git_environment
from iris_batch.git.errors import REF_LIST_LIMIT, TOO_MANY_REFS, ReadError, git_error
from iris_batch.model import Failure
from iris_batch.process.child import Buffer, Sink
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


class _Stdout(Buffer):
    def write(self, data: bytes) -> None:
        super().write(data)
        if len(self.data) > REF_LIST_LIMIT:
            raise ReadError(TOO_MANY_REFS)


class _Stderr(Sink):
    def __init__(self, reply_within: float) -> None:
        self.data = b""
        self._has_reply = False
        self._reply_within = reply_within
        self._began = time.monotonic()

    def write(self, data: bytes) -> None:
        self.data += data
        if len(self.data) > _STDERR_LIMIT:
            # Whole lines are dropped, so that "remote:" stays with its text.
            self.data = self.data[-_STDERR_LIMIT:].partition(b"\n")[2]
        self._has_reply = True

    def check(self) -> None:
        if not self._has_reply and time.monotonic() - self._began > self._reply_within:
            raise ReadError(Failure("timeout", f"no reply within {self._reply_within} s"))


def run_git(
    arguments: Sequence[str],
    limit: Limit | None,
    *,
    settings: Sequence[str] = (),
    variables: Mapping[str, str] | None = None,
    reply_within: float = math.inf,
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
    )
    stdout, stderr = _Stdout(), _Stderr(reply_within)
    status = run_program(program, stdout, stderr, limit or NO_LIMIT).status
    messages = stderr.data.decode(errors="replace")
    if status:
        raise git_error(messages, status)
    return GitResult(bytes(stdout.data), messages)
