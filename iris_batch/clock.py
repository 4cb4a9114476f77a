"""Tells the time of a cycle, and limits how long a step may take."""

import contextlib
import signal
import time
from collections.abc import Iterator
from datetime import UTC, datetime

from iris_batch.errors import CutShort


class Clock:
    """Counts seconds from the start of the cycle. Every "now" in the package is such a time."""

    def __init__(self) -> None:
        self.started_at = datetime.now(UTC)
        self._start = time.monotonic()

    def now(self) -> float:
        return time.monotonic() - self._start

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)


@contextlib.contextmanager
def time_limit(seconds: float, message: str = "") -> Iterator[None]:
    """Raises CutShort in whatever the main thread is doing when the time is up."""

    def on_alarm(*_: object) -> None:
        raise CutShort(message)

    signal.signal(signal.SIGALRM, on_alarm)
    try:
        signal.setitimer(signal.ITIMER_REAL, max(seconds, 0.001))
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
