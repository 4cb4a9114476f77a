"""Writes to stdout or stderr without blocking, so that a slow consumer stalls nothing."""

import contextlib
import fcntl
import itertools
import os
import select
import sys
from collections import deque
from collections.abc import Callable, Iterable

from iris_batch.errors import IrisError

_PATIENCE_SECONDS = 0.4


class OutputError(IrisError):
    pass


class Outlet:
    """Raises BrokenPipeError when the consumer has gone, and OutputError for a full disk."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._pending: deque[bytes] = deque()
        self._poll = select.poll()
        self._poll.register(descriptor, select.POLLOUT)

    def write(self, text: str) -> None:
        """Writes what the consumer takes now, and keeps the rest."""
        data = text.encode(errors="replace")
        # A pipe that polls as writable takes this much at once, in one piece.
        size = select.PIPE_BUF
        self._pending.extend(data[start : start + size] for start in range(0, len(data), size))
        self.flush()

    def flush(self, patience: float = 0) -> bool:
        """False if the consumer took nothing for `patience` seconds and something is left."""
        while self._pending and self._poll.poll(patience * 1000):
            try:
                written = os.write(self._descriptor, self._pending[0])
            except BlockingIOError:
                continue
            except (BrokenPipeError, ConnectionResetError):
                raise BrokenPipeError from None
            except OSError as error:
                raise OutputError(
                    f"cannot write the output ({error.strerror}), so it is cut off. "
                    "Make room, or write elsewhere."
                ) from None
            if rest := self._pending.popleft()[written:]:
                self._pending.appendleft(rest)
        return not self._pending

    def raise_if_closed(self) -> None:
        if any(mask & (select.POLLERR | select.POLLHUP) for _, mask in self._poll.poll(0)):
            raise BrokenPipeError

    def drain(self, interrupted: Callable[[], object] = lambda: False) -> None:
        """Waits for the consumer however long it takes, unless a signal asks to leave."""
        while not self.flush(_PATIENCE_SECONDS):
            if interrupted():
                if sys.platform == "linux":  # A wider pipe keeps the rest for the consumer.
                    with contextlib.suppress(OSError):
                        fcntl.fcntl(self._descriptor, fcntl.F_SETPIPE_SZ, 2**20)
                self.flush(_PATIENCE_SECONDS)
                return


def print_all(lines: Iterable[str]) -> None:
    """Returns once stdout has taken the last one."""
    stdout, rest = Outlet(1), iter(lines)
    while batch := list(itertools.islice(rest, 1000)):
        stdout.write("".join(batch))
        stdout.drain()
