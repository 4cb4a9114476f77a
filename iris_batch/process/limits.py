"""Ends the work on one repository at its time limit, or when the whole run stops."""

import contextlib
import math
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from typing import TypeVar

TICK_SECONDS = 0.05  # No wait is longer, so that a limit or a signal is noticed soon.

Result = TypeVar("Result")


class TimeIsUp(Exception):
    pass


class RunStopped(Exception):
    """A signal came, or an error ends the whole run."""


class StoppedInOutage(RunStopped):
    """The run stopped while this job was waiting for the server."""


class Limit:
    def __init__(self, seconds: float, stop: threading.Event) -> None:
        self._seconds = seconds
        self._counts_from = time.monotonic()
        self._stop = stop

    def seconds_used(self) -> float:
        return time.monotonic() - self._counts_from

    def seconds_left(self) -> float:
        return self._seconds - self.seconds_used()

    def set_back_to(self, seconds_used: float) -> None:
        self._counts_from = time.monotonic() - seconds_used

    def separate(self, seconds: float = math.inf) -> "Limit":
        """Returns a new limit that also ends when the run stops."""
        return Limit(seconds, self._stop)

    @contextlib.contextmanager
    def paused(self, seconds: float = math.inf) -> Iterator["Limit"]:
        """Does not count the block's time, and yields a separate limit for the block."""
        used = self.seconds_used()
        try:
            yield self.separate(seconds)
        finally:
            self.set_back_to(used)

    def check(self) -> None:
        if self._stop.is_set():
            raise RunStopped
        if self.seconds_left() <= 0:
            raise TimeIsUp

    def sleep(self, seconds: float) -> None:
        self._stop.wait(max(min(seconds, self.seconds_left()), 0))
        self.check()

    def call(self, function: Callable[[], Result]) -> Result:
        """Returns the function's result, or stops waiting for it when the limit is reached."""
        future: Future[Result] = Future()
        start_call(function, future)
        while not wait([future], TICK_SECONDS).done:
            self.check()
        return future.result()


NO_LIMIT = Limit(math.inf, threading.Event())


def start_call(function: Callable[[], Result], future: Future[Result]) -> None:
    """Calls a function that cannot be interrupted, in a thread that can be left behind."""

    def run() -> None:
        try:
            future.set_result(function())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
