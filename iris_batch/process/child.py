"""Follows a running program: passes its output on, and ends its session after it."""

import contextlib
import fcntl
import os
import select
import signal
import subprocess
import sys
import time
from abc import ABC, abstractmethod
from typing import NamedTuple

from iris_batch import waits
from iris_batch.process.limits import TICK_SECONDS, Limit
from iris_batch.process.sessions import (
    is_session_alive,
    programs_in_session,
    signal_group,
    signal_session,
)

_PIPE_SIZE = 2**20  # The most that a pipe holds, so one read empties it.
_USUAL_READ_SIZE = 2**16  # Each read first allocates its whole size, which slows a quick command.
_FIRST_DELAY = 0.00005
_SECONDS_TO_DIE = 0.25


class Sink(ABC):
    """Takes what a program writes to stdout or to stderr."""

    @abstractmethod
    def write(self, data: bytes) -> None: ...

    def is_ready(self) -> bool:
        """Is asked before each read, and at least once a tick. It waits before it returns False."""
        return True

    def check(self) -> None:  # noqa: B027
        """Is called at least once a tick while the program runs. It may raise, to end it."""


class Buffer(Sink):
    """Keeps all that the program writes."""

    def __init__(self) -> None:
        self.data = bytearray()

    def write(self, data: bytes) -> None:
        self.data += data


class Exit(NamedTuple):
    status: int
    # None unless processes had to be ended after it. Only Linux tells their programs.
    left_programs: list[str] | None = None


class Child:
    def __init__(
        self, process: "subprocess.Popen[bytes]", pipes: dict[int, Sink], *, has_session: bool
    ) -> None:
        self._process = process
        self._open_pipes = pipes
        self._delay = _FIRST_DELAY
        self._has_session_ended = not has_session

    def follow(self, limit: Limit, *, may_leave_work: bool) -> Exit:
        """Passes the output on until the program ends, and then ends its session."""
        left_programs = None
        try:
            # A process in the background may keep the pipes open, so their end is not waited for.
            while self._process.poll() is None:
                limit.check()
                for sink in self._open_pipes.values():
                    sink.check()
                self._pass_output_on()
            if may_leave_work and not self._wait_for_others(limit.separate()):
                left_programs = programs_in_session(self._process.pid)
                self._ask_to_end()
        except Exception:
            self._ask_to_end()
            raise
        finally:
            if self._has_session_ended:  # This saves a second search of all processes.
                signal_group(self._process.pid, signal.SIGKILL)
            else:
                signal_session(self._process.pid, signal.SIGKILL)
            self._process.kill()  # One without a session leads no group.
            self._process.wait()
            self._pass_last_output_on()
        return Exit(self._process.returncode, left_programs)

    def _wait_for_others(self, limit: Limit) -> bool:
        """Returns whether the rest of the session has ended by itself."""
        for pipe in self._open_pipes if sys.platform == "linux" else ():
            # With more room, a `tee` can finish its file although our own reader is slow.
            with contextlib.suppress(OSError):
                fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, _PIPE_SIZE)
        end = time.monotonic() + waits.WAITS.after_command
        while self._is_anything_running() and time.monotonic() < end:
            limit.check()
            self._pass_output_on()
        return not self._is_session_alive()

    def _ask_to_end(self) -> None:
        """Gives the session a moment to clean up."""
        signal_session(self._process.pid, signal.SIGTERM)
        end = time.monotonic() + waits.WAITS.before_killing
        while self._is_anything_running() and time.monotonic() < end:
            self._pass_output_on()

    def _is_anything_running(self) -> bool:
        return self._process.poll() is None or bool(self._open_pipes) or self._is_session_alive()

    def _is_session_alive(self) -> bool:
        if not self._has_session_ended:
            self._has_session_ended = not is_session_alive(self._process.pid)
        return not self._has_session_ended

    def _pass_output_on(self) -> None:
        if not self._open_pipes:
            # Its exit usually follows at once, but it may also have closed its output early.
            time.sleep(self._delay)
            self._delay = min(2 * self._delay, TICK_SECONDS)
        elif all(sink.is_ready() for sink in self._open_pipes.values()):
            for pipe in _wait_for_pipes(list(self._open_pipes), select.POLLIN, TICK_SECONDS):
                self._read(pipe, _USUAL_READ_SIZE)

    def _pass_last_output_on(self) -> None:
        for pipe in list(self._open_pipes):
            # The wait has a limit, since a process that has left the session can hold a pipe.
            _wait_for_pipes([pipe], select.POLLHUP, _SECONDS_TO_DIE)
            if _wait_for_pipes([pipe], select.POLLIN, 0):
                self._read(pipe, _PIPE_SIZE)

    def _read(self, pipe: int, size: int) -> None:
        if data := os.read(pipe, size):
            self._open_pipes[pipe].write(data)
        else:
            del self._open_pipes[pipe]


def _wait_for_pipes(pipes: list[int], event: int, seconds: float) -> list[int]:
    """Returns the pipes that have had the event, or that every writer has closed."""
    poll = select.poll()
    for pipe in pipes:
        poll.register(pipe, event)
    return [pipe for pipe, _ in poll.poll(seconds * 1000)]
