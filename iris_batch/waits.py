"""The waits that no setting controls, and the rules that reads, clones and the API share."""

import random
from dataclasses import dataclass

from iris_batch.model import Failure

FAILED_PROBES_TO_PAUSE = 2
# How many of a repository's failures in outages do not count as attempts. Without a limit, a
# broken repository would never fail on a server that keeps going up and down.
MOST_UNCOUNTED_FAILURES = 20
MOST_CLONE_FAILURES = 16  # In a row. Then the fault is hardly the repositories'.


@dataclass(frozen=True, kw_only=True)
class Waits:
    """All values are in seconds."""

    # These five are starting values. Each doubles with every failure, up to a limit.
    after_error: float = 0.75
    after_throttle: float = 2  # For one repository, while the server answers for others.
    after_rate_limit: float = 60  # GitHub's minimum when it names no time.
    between_probes: float = 0.5
    probe_timeout: float = 15

    longest_between_probes: float = 15  # So that the end of an outage is seen soon.
    before_explaining: float = 2  # A longer wait says on stderr what it is for.
    # A new token can take a few seconds to become valid. A refusal is retried at these ages.
    new_token_retries: tuple[float, ...] = (3, 10)
    # A worker is hung if its read takes this much longer than the timeout.
    hung_worker: float = 5
    # If the cycle did not look at its clock for this long, the process was suspended.
    suspension: float = 1
    # For the processes that a command leaves running, such as a `gzip` that writes its result.
    after_command: float = 5
    # Between SIGTERM and SIGKILL for a command. Actions kills `foreach` 10 s after a cancel.
    before_killing: float = 2
    # `foreach` replaces an App's token at this age, so that each job gets most of its hour.
    token_renewal: float = 600
    # For the action's last save. After a cancel, Actions ends the job within five minutes.
    last_save: float = 240


WAITS = Waits()  # The tests replace these with shorter ones.


def backoff(first: float, attempts: int) -> float:
    """Returns the wait after a number of attempts, with jitter so that retries do not coincide."""
    return first * min(2 ** (attempts - 1), 16) * random.uniform(1, 1.3)


def new_token_retry_time(started: float, login_time: float | None, waits: Waits) -> float | None:
    """Returns when to repeat a refused request, or None if the token was not new at its start."""
    if login_time is None:
        return None
    times = [login_time + age for age in waits.new_token_retries]
    return next((time for time in times if time > started), None)


def retry_time(
    failure: Failure,
    previous: Failure | None,
    *,
    attempts: int,
    started: float,
    ended: float,
    login_time: float | None,
    waits: Waits,
) -> float | None:
    """Returns when to repeat a failed read or clone, or None if another attempt cannot help."""
    if failure.is_final:
        return None
    if not failure.is_refusal:
        first = waits.after_throttle if failure.reason == "throttled" else waits.after_error
        return ended + backoff(first, attempts)
    if (time := new_token_retry_time(started, login_time, waits)) is not None:
        return time
    if failure.reason == "auth" and not (previous and previous.is_refusal):
        return ended + waits.after_error  # One 401 is no proof of a dead token.
    return None


def probe_interval(doublings: int, waits: Waits) -> float:
    """Returns the wait before the next probe of a server that is down."""
    return min(waits.between_probes * 2.0 ** min(doublings, 20), waits.longest_between_probes)


def outage_timeout(usual_seconds: float, timeouts: int, longest: float, waits: Waits) -> float:
    """Returns the time limit for a request that finds out whether an outage is over.

    It starts short, because a request that hangs may outlast the outage. It doubles with each of
    the `timeouts` so far, because the server may have come back slow.
    """
    first = max(waits.probe_timeout, 2 * usual_seconds)
    return min(first * 2.0 ** min(timeouts, 20), longest)
