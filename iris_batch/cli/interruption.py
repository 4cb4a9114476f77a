"""Turns SIGINT and SIGTERM into a fact that a loop can look at between two steps."""

import signal


class Interruption:
    def __init__(self) -> None:
        self._signal: signal.Signals | None = None
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self._receive)

    def _receive(self, number: int, _frame: object) -> None:
        self._signal = self._signal or signal.Signals(number)

    def cause(self) -> str | None:
        return f"interrupted by {self._signal.name}" if self._signal else None

    @property
    def status(self) -> int | None:
        return 128 + self._signal if self._signal else None
