"""Records the signal that asks the program to end, so that a loop can check between two steps."""

import contextlib
import signal
from collections.abc import Iterator

from iris_batch.errors import ENDING_SIGNALS, CutShort


class Interruption:
    def __init__(self) -> None:
        self._signal: signal.Signals | None = None
        self._raises = False

    def listen(self) -> None:
        is_under_nohup = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
        for number in ENDING_SIGNALS:
            if not (number == signal.SIGHUP and is_under_nohup):
                signal.signal(number, self._receive)
        signal.signal(signal.SIGTTOU, signal.SIG_IGN)  # `stty tostop` must not stop the reads.
        signal.pthread_sigmask(signal.SIG_UNBLOCK, ENDING_SIGNALS)

    def has_happened(self) -> bool:
        return self._signal is not None

    def raise_if_happened(self) -> None:
        if self._signal:
            raise CutShort(f"interrupted by {self._signal.name}")

    @property
    def status(self) -> int | None:
        return 128 + self._signal if self._signal else None

    @contextlib.contextmanager
    def raise_on_signal(self, *, include_pending: bool = True) -> Iterator[None]:
        """Makes a signal raise CutShort inside the block, for a step that has no loop."""
        self._raises = True
        try:
            if include_pending:
                self.raise_if_happened()
            yield
        finally:
            self._raises = False

    def _receive(self, number: int, _frame: object) -> None:
        self._signal = self._signal or signal.Signals(number)
        if self._raises:
            self._raises = False  # Raise only once, so that the clean-up can finish.
            self.raise_if_happened()
