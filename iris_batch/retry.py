"""How long to try, and when to try again. Times are seconds since the cycle began."""

import contextlib
import random
import re
import signal
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from iris_batch.errors import CutShort
from iris_batch.model import Failure
from iris_batch.reasons import REFUSALS


@dataclass(frozen=True, kw_only=True)
class Waits:
    """In seconds. The first four are the first wait of a series that doubles."""

    transient: float = 0.75
    throttled: float = 2  # For one repository, while the server answers for others.
    rate_limited: float = 60  # GitHub's minimum when it names no time.
    pause: float = 0.5
    longest_pause: float = 15  # Between two probes, so that the end of a storm is soon seen.
    moment: float = 2  # A longer wait says what it is for.
    # A token minted seconds ago can be refused until it has spread. These are the times to retry.
    fresh_token: tuple[float, ...] = (3, 10)


@contextlib.contextmanager
def time_limit(seconds: float, cause: str = "") -> Iterator[None]:
    """Raises CutShort in whatever the main thread is doing when the time is up."""

    def ring(*_: object) -> None:
        raise CutShort(cause)

    signal.signal(signal.SIGALRM, ring)
    try:
        signal.setitimer(signal.ITIMER_REAL, max(seconds, 0.001))
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def backoff(first: float, attempts: int) -> float:
    """Never less than `first`, and jittered so that failures do not return together."""
    return first * min(1 << (attempts - 1), 16) * random.uniform(1, 1.3)


def fresh_token_retry(started: float, waits: Waits) -> float | None:
    """When to repeat a request that began at `started` and was refused, if at all."""
    return next((moment for moment in waits.fresh_token if started < moment), None)


def read_retry(
    failure: Failure, attempts: int, *, started: float, now: float, waits: Waits
) -> float | None:
    """When to repeat a read that has attempts left, if at all."""
    if failure.final:
        return None
    if failure.reason in REFUSALS:
        return fresh_token_retry(started, waits)
    first = waits.throttled if failure.reason == "throttled" else waits.transient
    return now + backoff(first, attempts)


def probe_timeout(usual: float, timeout: float, waits: Waits) -> float:
    """Short, since a request that hangs may outlast the storm; but enough for a slow server."""
    return min(timeout, max(waits.longest_pause, 2 * usual))


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The header holds seconds or a date."""
    text = headers.get("retry-after", "")
    if (date := _date(text)) is not None:
        return seconds_until(date, headers)
    return number(text)


def seconds_until(unix_time: float, headers: Mapping[str, str]) -> float:
    """By the server's clock, since this machine's may be off."""
    return max(unix_time - (_date(headers.get("date", "")) or time.time()), 0)


def number(text: str) -> float | None:
    return float(text) if re.fullmatch(r"[0-9]{1,12}(\.[0-9]+)?", text.strip()) else None


def _date(text: str) -> float | None:
    from email.utils import mktime_tz, parsedate_tz  # Slow to import, and seldom needed.

    try:
        return mktime_tz(parts) if (parts := parsedate_tz(text)) else None
    except (ValueError, OverflowError):
        return None
