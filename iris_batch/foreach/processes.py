"""Runs a program in a session of its own, which never outlives the program or the run."""

import contextlib
import os
import select
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from iris_batch import waits
from iris_batch.errors import UsageError, explain_resource_limit
from iris_batch.foreach.folders import remove_folder
from iris_batch.foreach.limits import TICK_SECONDS, Limit
from iris_batch.foreach.sessions import signal_session
from iris_batch.secrets import without_secrets

_PIPE_SIZE = 2**20  # The most that a pipe holds, so one read empties it.
_FIRST_DELAY = 0.00005
_SECONDS_TO_DIE = 0.25


class Sink(Protocol):
    """Takes what a program writes to stdout or to stderr."""

    def write(self, data: bytes) -> None: ...

    def is_ready(self) -> bool:
        """Returns whether it can take more. It waits a moment before it returns False."""


@dataclass(frozen=True, kw_only=True)
class Program:
    arguments: Sequence[str]
    environment: Mapping[str, str]
    directory: str | None
    executable: str | None = None


class Processes:
    """Runs programs from any thread, and tells the watchdog of each."""

    def __init__(self, watchdog_pipe: int) -> None:
        self._watchdog_pipe = watchdog_pipe

    def run(self, program: Program, stdout: Sink, stderr: Sink, limit: Limit) -> int:
        """Returns the status. One sink for both streams gets their output in its true order."""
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
                self._tell_watchdog(f"starting {pipe_id}")
                cleanup.callback(self._tell_watchdog, f"ended {pipe_id}")
                process = _start(program, stdout=writing_ends[0], stderr=writing_ends[-1])
                self._tell_watchdog(f"started {pipe_id} {process.pid}")
            return _Child(process, pipes).follow(limit)

    def _tell_watchdog(self, line: str) -> None:
        with contextlib.suppress(BrokenPipeError):  # It was killed, but the run can go on.
            os.write(self._watchdog_pipe, f"{line}\n".encode())


@contextlib.contextmanager
def watched_processes(temporary_folders: Sequence[str]) -> Iterator[Processes]:
    """Keeps the watchdog running during the block, and deletes the folders afterwards."""
    package_parent = str(Path(__file__).parents[2])
    with subprocess.Popen(
        [sys.executable, "-S", "-P", "-m", "iris_batch.foreach.watchdog", *temporary_folders],
        env=without_secrets(os.environ) | {"PYTHONPATH": package_parent},
        cwd="/",
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,  # A kill of our process group spares it.
    ) as watchdog:
        assert watchdog.stdin
        try:
            yield Processes(watchdog.stdin.fileno())
        finally:
            for folder in temporary_folders:
                remove_folder(folder)
        watchdog.kill()  # Nothing is left for it to do. After an exception, it cleans up first.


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
            start_new_session=True,  # So it also has no terminal to prompt on.
        )
    except OSError as error:
        if explain_resource_limit(error):
            raise
        raise UsageError(
            f"cannot run {program.arguments[0]}: {error.strerror}. "
            "Check that it is a program for this machine, and that it is still there."
        ) from None


class _Child:
    def __init__(self, process: "subprocess.Popen[bytes]", pipes: dict[int, Sink]) -> None:
        self._process = process
        self._open_pipes = pipes
        self._delay = _FIRST_DELAY

    def follow(self, limit: Limit) -> int:
        """Passes the output on until the program ends, and then ends its session."""
        try:
            # A process in the background may keep the pipes open, so their end is not waited for.
            while self._process.poll() is None:
                limit.check()
                self._pass_output_on()
        except Exception:
            self._ask_to_end()
            raise
        finally:
            signal_session(self._process.pid, signal.SIGKILL)
            self._process.wait()
            self._pass_last_output_on()
        return self._process.returncode

    def _ask_to_end(self) -> None:
        """Gives the session a moment to clean up. Closed pipes show that all of it has ended."""
        signal_session(self._process.pid, signal.SIGTERM)
        end = time.monotonic() + waits.WAITS.before_killing
        while (self._process.poll() is None or self._open_pipes) and time.monotonic() < end:
            self._pass_output_on()

    def _pass_output_on(self) -> None:
        if not self._open_pipes:
            # Its exit usually follows at once, but it may also have closed its output early.
            time.sleep(self._delay)
            self._delay = min(2 * self._delay, TICK_SECONDS)
        elif all(sink.is_ready() for sink in self._open_pipes.values()):
            for pipe in _wait_for_pipes(list(self._open_pipes), select.POLLIN, TICK_SECONDS):
                self._read(pipe)

    def _pass_last_output_on(self) -> None:
        for pipe in list(self._open_pipes):
            # The wait has a limit, since a process that has left the session can hold a pipe.
            _wait_for_pipes([pipe], select.POLLHUP, _SECONDS_TO_DIE)
            if _wait_for_pipes([pipe], select.POLLIN, 0):
                self._read(pipe)

    def _read(self, pipe: int) -> None:
        if data := os.read(pipe, _PIPE_SIZE):
            self._open_pipes[pipe].write(data)
        else:
            del self._open_pipes[pipe]


def _wait_for_pipes(pipes: list[int], event: int, seconds: float) -> list[int]:
    """Returns the pipes that have had the event, or that every writer has closed."""
    poll = select.poll()
    for pipe in pipes:
        poll.register(pipe, event)
    return [pipe for pipe, _ in poll.poll(seconds * 1000)]
