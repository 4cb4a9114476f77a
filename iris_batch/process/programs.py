"""Starts a program, and a watchdog that ends it if we are killed."""

import contextlib
import json
import os
import resource
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from iris_batch.errors import UsageError, explain_resource_limit
from iris_batch.process.child import Child, Exit, Sink
from iris_batch.process.limits import Limit
from iris_batch.secrets import without_secrets


@dataclass(frozen=True, kw_only=True)
class Program:
    arguments: Sequence[str]
    environment: Mapping[str, str]
    directory: str | None
    executable: str | None = None
    # Without a session of its own it stays in our process group, which the caller must end.
    has_session: bool = True
    memory_limit: int | None = None  # In bytes. Only a process with one busy thread may set it.
    may_leave_work: bool = False  # Then its other processes get some time to end by themselves.


_watchdog_pipe: int | None = None  # A process has one watchdog, which all threads tell.


def run_program(program: Program, stdout: Sink, stderr: Sink, limit: Limit) -> Exit:
    """Any thread may call it. One sink for both streams gets their output in its true order."""
    limit.check()
    with contextlib.ExitStack() as cleanup:
        with contextlib.ExitStack() as after_start:
            pipes: dict[int, Sink] = {}
            writing_ends = []
            for sink in [stdout] if stdout is stderr else [stdout, stderr]:
                reading_end, writing_end = os.pipe()
                cleanup.callback(os.close, reading_end)
                after_start.callback(os.close, writing_end)
                pipes[reading_end] = sink
                writing_ends.append(writing_end)
            pipe_id = os.fstat(writing_ends[0]).st_ino
            _tell_watchdog(f"starting {pipe_id}")
            cleanup.callback(_tell_watchdog, f"ended {pipe_id}")
            if program.memory_limit:
                _limit_memory(program.memory_limit, after_start)
            process = _start(program, stdout=writing_ends[0], stderr=writing_ends[-1])
            _tell_watchdog(f"started {pipe_id} {process.pid}")
        child = Child(process, pipes, has_session=program.has_session)
        return child.follow(limit, may_leave_work=program.may_leave_work)


@contextlib.contextmanager
def watchdog_running(temporary_folders: Sequence[str]) -> Iterator[None]:
    """If we are killed during the block, the watchdog ends its programs and deletes the folders."""
    global _watchdog_pipe
    package_parent = str(Path(__file__).parents[2])
    with subprocess.Popen(
        [sys.executable, "-S", "-P", "-m", "iris_batch.process.watchdog", *temporary_folders],
        env=without_secrets(os.environ) | {"PYTHONPATH": package_parent},
        cwd="/",
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,  # A kill of our process group spares it.
    ) as watchdog:
        assert watchdog.stdin
        _watchdog_pipe = watchdog.stdin.fileno()
        try:
            yield
        finally:
            _watchdog_pipe = None
        watchdog.kill()  # Nothing is left for it to do. After an exception, it cleans up first.


def run_after_a_kill(arguments: Sequence[str]) -> None:
    """Has the watchdog run this program last, if we are killed inside `watchdog_running`."""
    _tell_watchdog(f"finally {json.dumps(arguments)}")


def _tell_watchdog(line: str) -> None:
    if _watchdog_pipe is not None:
        with contextlib.suppress(BrokenPipeError):  # It was killed, but the run can go on.
            os.write(_watchdog_pipe, f"{line}\n".encode())


def _limit_memory(size: int, until: contextlib.ExitStack) -> None:
    """Sets our own limit for a moment, for the program to inherit."""
    with contextlib.suppress(OSError, ValueError):  # macOS refuses.
        soft, hard = resource.getrlimit(resource.RLIMIT_DATA)
        if soft == resource.RLIM_INFINITY:
            resource.setrlimit(resource.RLIMIT_DATA, (size, hard))
            until.callback(resource.setrlimit, resource.RLIMIT_DATA, (soft, hard))


def _start(program: Program, *, stdout: int, stderr: int) -> "subprocess.Popen[bytes]":
    try:
        return subprocess.Popen(
            program.arguments,
            executable=program.executable,
            env=program.environment,
            cwd=program.directory,
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=stderr,
            start_new_session=program.has_session,  # Then it has no terminal to prompt on.
        )
    except OSError as error:
        if explain_resource_limit(error):
            raise
        raise UsageError(
            f"cannot run {program.arguments[0]}: {error.strerror}. "
            "Check that it is still there, and that its first line names an installed program."
        ) from None
