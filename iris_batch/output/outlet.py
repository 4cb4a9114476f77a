"""Writes to stdout or stderr without blocking, so that a slow consumer stalls nothing."""

import contextlib
import fcntl
import functools
import itertools
import os
import select
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator

from iris_batch.errors import OutputError

_STEP_SECONDS = 0.4
_LAST_STEPS = 12  # Actions kills a step 10 s after its first signal.


class Outlet:
    """Buffers what the consumer has not taken yet. Any thread may use it.

    It keeps three things apart: our own lines, the output of the user's commands, and a status line
    such as a progress bar, which is erased before anything else is written.

    It raises BrokenPipeError when the consumer has gone, and OutputError for a full disk.
    """

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._own_lines: deque[str] = deque()  # They wait here while another thread is writing.
        self._lock = threading.RLock()  # For the descriptor, and for the fields below.
        self._pending: deque[bytes] = deque()
        self._is_reserved = False
        self._is_inside_line = False
        self._status_width = 0
        # A terminal that polls as writable can still block. Opened anew, it can be told not to,
        # and the shell that shares the old descriptor is not affected.
        with contextlib.suppress(OSError):
            if not (terminal := os.ttyname(descriptor)).endswith("ptmx"):
                self._descriptor = os.open(terminal, os.O_WRONLY | os.O_NONBLOCK | os.O_NOCTTY)

    def write(self, lines: str) -> None:
        """Writes what the consumer takes now, and keeps the rest. It never waits."""
        self._own_lines.append(lines)
        self.flush()

    def write_bytes(self, data: bytes) -> None:
        """Does the same with another program's output, which may end inside a line."""
        with self._lock:
            self._add_own_lines()
            self._add(self._status_eraser() + data)
            self._is_inside_line = not data.endswith(b"\n")
            self.flush()

    @contextlib.contextmanager
    def reserved(self) -> Iterator[None]:
        """Lets nothing come between the calls of `write_bytes` in the block."""
        with self._lock:
            self._add_own_lines()
            self._is_reserved = True
            try:
                yield
            finally:
                self._is_reserved = False

    def show_status(self, text: str) -> None:
        """Replaces the status line, unless that would delay or split anything else."""
        if not self._lock.acquire(blocking=False):
            return
        try:
            if self.flush() and not self._is_inside_line:
                self._add(f"\r{text.ljust(self._status_width)}".encode(errors="replace"))
                self._status_width = len(text)
                self.flush()
        finally:
            self._lock.release()

    def flush(self, seconds: float = 0) -> bool:
        """Writes what the consumer takes in that time, and returns whether that was everything."""
        end = time.monotonic() + seconds
        if not self._lock.acquire(timeout=seconds):
            return False
        try:
            self._add_own_lines()
            return self._write_until(end)
        finally:
            self._lock.release()

    def _add_own_lines(self) -> None:
        while self._own_lines and not self._is_reserved:
            start = b"\n" if self._is_inside_line else self._status_eraser()
            self._add(start + self._own_lines.popleft().encode(errors="replace"))
            self._is_inside_line = False

    def _status_eraser(self) -> bytes:
        """Returns what erases the status line, which then counts as gone."""
        width, self._status_width = self._status_width, 0
        return b"\r" + b" " * width + b"\r" if width else b""

    def _add(self, data: bytes) -> None:
        # A pipe that polls as writable takes this much at once, in one piece.
        size = select.PIPE_BUF
        self._pending.extend(data[start : start + size] for start in range(0, len(data), size))

    def _write_until(self, end: float) -> bool:
        while self._pending:
            left = max(end - time.monotonic(), 0)
            if not select.select([], [self._descriptor], [], left)[1]:
                break
            try:
                written = os.write(self._descriptor, self._pending[0])
            except BlockingIOError:
                if not left:
                    break
                time.sleep(0.01)
                continue
            except (BrokenPipeError, ConnectionResetError):
                raise BrokenPipeError from None
            except OSError as error:
                raise OutputError(error) from None
            if rest := self._pending.popleft()[written:]:
                self._pending.appendleft(rest)
        return not self._pending

    def raise_if_closed(self) -> None:
        poll = select.poll()
        poll.register(self._descriptor, select.POLLOUT)
        if any(mask & (select.POLLERR | select.POLLHUP) for _, mask in poll.poll(0)):
            raise BrokenPipeError

    def drain(self, is_interrupted: Callable[[], bool] = lambda: False) -> bool:
        """Waits for the consumer however long it takes, unless a signal comes."""
        while not is_interrupted():
            if self.flush(_STEP_SECONDS):
                return True
        return self.flush_before_exit()

    def flush_before_exit(self) -> bool:
        """Writes what it can without a long wait, and returns whether that was everything."""
        if not self.flush() and sys.platform == "linux":  # A larger pipe can hold the rest.
            with contextlib.suppress(OSError):
                fcntl.fcntl(self._descriptor, fcntl.F_SETPIPE_SZ, 2**20)
        for _ in range(_LAST_STEPS):
            before = len(self._pending)
            if self.flush(_STEP_SECONDS) or len(self._pending) == before:
                break
        return not self._pending

    def pending_lines(self) -> int:
        return sum(piece.count(b"\n") for piece in self._pending)


@functools.cache
def outlet(descriptor: int) -> Outlet:
    """Returns the outlet. With `2>&1` both share one, so that no message lands inside a record."""
    return outlet(1) if descriptor == 2 and os.path.sameopenfile(1, 2) else Outlet(descriptor)


def print_all(lines: Iterable[str]) -> None:
    """Prints the lines, and returns once stdout has taken the last one."""
    stdout, rest = outlet(1), iter(lines)
    while batch := list(itertools.islice(rest, 1000)):
        stdout.write("".join(batch))
        stdout.drain()
