"""Ends the work on one repository at its time limit, or when the whole run stops."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TypeVar

from iris_batch.background import start_call

TICK_SECONDS = 0.05  # No wait is longer, so that a limit or a signal is noticed soon.

Result = TypeVar("Result")


class TimeIsUp(Exception):
    pass


class RunStopped(Exception):
    """A signal came, or an error ends the whole run."""


class Limit:
    def __init__(self, seconds: float, stop: threading.Event) -> None:
        self._end = time.monotonic() + seconds
        self._stop = stop

    def seconds_left(self) -> float:
        return self._end - time.monotonic()

    def check(self) -> None:
        if self._stop.is_set():
            raise RunStopped
        if self.seconds_left() <= 0:
            raise TimeIsUp

    def sleep(self, seconds: float) -> None:
        self._stop.wait(max(min(seconds, self.seconds_left()), 0))
        self.check()

    def call(self, function: Callable[[], Result]) -> Result:
        """Calls a function that cannot be interrupted, in a thread that can be left behind."""
        future: Future[Result] = Future()
        start_call(function, future)
        while not wait([future], TICK_SECONDS).done:
            self.check()
        return future.result()
