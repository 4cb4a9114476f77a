"""When to try again. Times are seconds since the cycle began."""

import random
from dataclasses import dataclass

from iris_batch.model import Failure
from iris_batch.reasons import REFUSALS


@dataclass(frozen=True, kw_only=True)
class Waits:
    """In seconds. The first three are the first pause of a series that doubles."""

    transient: float = 0.75
    throttled: float = 2
    rate_limited: float = 60  # GitHub's minimum when it names no time.
    # A token minted seconds ago can be refused until it has spread. These are the times to retry.
    fresh_token: tuple[float, ...] = (3, 10)


def backoff(first: float, attempts: int) -> float:
    """Never less than `first`, and jittered so that failures do not return together."""
    return first * min(1 << (attempts - 1), 16) * random.uniform(1, 1.3)


def fresh_token_retry(started: float, waits: Waits) -> float | None:
    """When to repeat a request that began at `started` and was refused, if at all."""
    return next((time for time in waits.fresh_token if started < time), None)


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
