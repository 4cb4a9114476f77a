"""Turns a signal into a fact that a loop can look at between two steps."""

import contextlib
import signal
from collections.abc import Iterator

from iris_batch.errors import ENDING_SIGNALS, CutShort


class Interruption:
    def __init__(self) -> None:
        self._signal: signal.Signals | None = None
        self._raises = False

    def listen(self) -> None:
        for number in ENDING_SIGNALS:
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup
                signal.signal(number, self._receive)
        signal.signal(signal.SIGTTOU, signal.SIG_IGN)  # `stty tostop` must not stop the reads.
        signal.pthread_sigmask(signal.SIG_UNBLOCK, ENDING_SIGNALS)

    def cause(self) -> str | None:
        return f"interrupted by {self._signal.name}" if self._signal else None

    @property
    def status(self) -> int | None:
        return 128 + self._signal if self._signal else None

    @contextlib.contextmanager
    def at_once(self, *, past_too: bool = True) -> Iterator[None]:
        """For a step that has no loop: a signal raises CutShort in it."""
        self._raises = True
        try:
            if past_too and self._signal:
                raise CutShort(self.cause())
            yield
        finally:
            self._raises = False

    def _receive(self, number: int, _frame: object) -> None:
        self._signal = self._signal or signal.Signals(number)
        if self._raises:
            self._raises = False  # Once, so that the clean-up can finish.
            raise CutShort(self.cause())
