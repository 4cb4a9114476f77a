"""Tells an outage from a broken repository, and makes the jobs wait until the outage is over.

After a failed try, one thread at a time sends probes: it reads the branches of other repositories.
If the first probe passes, the failure was the repository's own. Otherwise the probes go on.
"""

import contextlib
import itertools
import threading
import time
from collections.abc import Callable, Iterator, Sequence

from iris_batch import waits
from iris_batch.errors import ServerIsDown
from iris_batch.git.errors import ReadError
from iris_batch.model import Failure, timed_out
from iris_batch.output import console
from iris_batch.process.limits import TICK_SECONDS, Limit, RunStopped, StoppedInOutage, TimeIsUp


class Outages:
    def __init__(
        self,
        *,
        urls: Sequence[str],
        read_branches: Callable[[str, Limit], None],
        timeout: float,
        patience: float,
        budget_left: Callable[[], float],
    ) -> None:
        """`urls` are probed in their order. `read_branches` raises ReadError if it cannot."""
        self._urls = dict.fromkeys(urls)
        self._read_branches = read_branches
        self._timeout = timeout
        self._patience = patience
        self._budget_left = budget_left
        self._last_working_url: str | None = None
        self._probing = threading.Lock()  # For `_urls`, and for the fields below.
        self._usual_seconds = 0.0
        self._start_of_passed_probe = 0.0
        self._end_of_failed_probe = 0.0
        self._why_given_up = ""

    def has_worked(self, url: str) -> None:
        self._last_working_url = url

    def wait_if_down(self, url: str, try_began: float, limit: Limit) -> bool:
        """Call it after a failed try. Returns whether an outage explains it, once that is over."""
        if len(self._urls) < 2:
            return False
        failed_at = time.monotonic()
        try:
            with limit.paused() as no_limit, self._turn_to_probe(no_limit):
                if self._why_given_up:
                    raise ServerIsDown(self._why_given_up)
                self._move_to_end_of_probe_order(url)
                # No probe is needed if another thread's has passed since this failure.
                if self._start_of_passed_probe < failed_at:
                    self._probe_until_one_passes(no_limit)
                return self._end_of_failed_probe > try_began
        except RunStopped:
            raise StoppedInOutage from None

    @contextlib.contextmanager
    def _turn_to_probe(self, limit: Limit) -> Iterator[None]:
        while not self._probing.acquire(timeout=TICK_SECONDS):
            limit.check()
        try:
            yield
        finally:
            self._probing.release()

    def _move_to_end_of_probe_order(self, url: str) -> None:
        self._urls.pop(url, None)
        self._urls[url] = None
        if self._last_working_url == url:
            self._last_working_url = None

    def _urls_to_probe(self) -> Iterator[str]:
        for url in itertools.cycle(list(self._urls)):
            if working := self._last_working_url:
                yield working
            yield url

    def _probe_until_one_passes(self, limit: Limit) -> None:
        began, failures, timeouts = time.monotonic(), 0, 0
        for url in self._urls_to_probe():
            failure = self._probe(url, timeouts, limit)
            if failure is None:
                break
            failures += 1
            timeouts += failure.reason == "timeout"
            if failures < waits.FAILED_PROBES_TO_PAUSE:
                continue
            cause = f"{failure.reason}: {failure.detail}"
            if failures == waits.FAILED_PROBES_TO_PAUSE:
                console.say(f"all clones pause until the server answers ({cause})")
            seconds_left = self._seconds_left_to_wait(time.monotonic() - began, cause)
            limit.sleep(min(self._interval_after(failures), seconds_left))
        if failures >= waits.FAILED_PROBES_TO_PAUSE:
            seconds = time.monotonic() - began
            console.say(f"the server answers again; clones resume after {seconds:.0f} s")

    def _probe(self, url: str, timeouts: int, limit: Limit) -> Failure | None:
        """Returns None if the server is up. A refusal, such as a 404, shows that too."""
        seconds = waits.outage_timeout(self._usual_seconds, timeouts, self._timeout, waits.WAITS)
        began, failure = time.monotonic(), None
        try:
            self._read_branches(url, limit.separate(seconds))
            self.has_worked(url)
        except TimeIsUp:
            failure = timed_out(seconds)
        except ReadError as error:
            failure = error.failure if error.failure.may_be_an_outage else None
        if failure:
            self._end_of_failed_probe = time.monotonic()
        else:
            self._start_of_passed_probe, self._usual_seconds = began, time.monotonic() - began
        return failure

    def _interval_after(self, failures: int) -> float:
        doublings = failures - waits.FAILED_PROBES_TO_PAUSE
        if self._last_working_url is None:
            # Until one has worked, the repositories so far may all be broken by themselves.
            doublings -= min(len(self._urls), waits.MOST_CLONE_FAILURES)
        if doublings < 0:
            return 0
        return waits.probe_interval(doublings, waits.WAITS)

    def _seconds_left_to_wait(self, waited: float, cause: str) -> float:
        """Raises ServerIsDown if there are none."""
        patience_left, budget_left = self._patience - waited, self._budget_left()
        if patience_left <= 0:
            self._why_given_up = (
                f"an outage has outlasted the patience of {self._patience:g} s ({cause}). The rest "
                "stays pending. Run again later, or raise `patience` in the file of --config."
            )
        elif budget_left <= 0:
            self._why_given_up = (
                f"an outage has outlasted the --budget ({cause}). The rest stays pending. "
                "Run again later."
            )
        if self._why_given_up:
            raise ServerIsDown(self._why_given_up)
        return min(patience_left, budget_left)
