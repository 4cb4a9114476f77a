"""Tells the time of a cycle, and limits how long a step may take."""

import contextlib
import signal
import time
from collections.abc import Iterator
from datetime import UTC, datetime

from iris_batch.errors import CutShort

_SECONDS_BETWEEN_ALARMS = 0.05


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
    """Raises CutShort, once, in whatever the main thread is doing when the time is up."""
    has_raised = False

    def on_alarm(*_: object) -> None:
        nonlocal has_raised
        if has_raised:  # This alarm was already on its way when the timer was stopped.
            return
        has_raised = True
        # The timer is stopped here too, since CutShort can interrupt the `finally` below.
        signal.setitimer(signal.ITIMER_REAL, 0)
        raise CutShort(message)

    signal.signal(signal.SIGALRM, on_alarm)
    try:
        # The alarm repeats, since a blocking call is not interrupted by one that comes just before
        # it, or that another thread receives.
        signal.setitimer(signal.ITIMER_REAL, max(seconds, 0.001), _SECONDS_BETWEEN_ALARMS)
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
