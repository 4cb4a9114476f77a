"""The one retry loop for GitHub's API. The listing and the App's login both use it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeVar

from iris_batch.clock import Clock
from iris_batch.github.errors import (
    ApiError,
    MayBeWrongUrl,
    QuotaSpent,
    RateLimited,
    Refused,
    TemporaryError,
    TimedOut,
    TokenRejected,
)
from iris_batch.model import Notice, Say
from iris_batch.settings.load import Settings
from iris_batch.waits import Waits, backoff, new_token_retry_time, outage_timeout

# The limit where --patience does not apply. See `_History.count_like` for what counts.
_MAX_TRIES = 6

Result = TypeVar("Result")


@dataclass
class _History:
    """How one request has failed so far."""

    errors: list[ApiError] = field(default_factory=list)
    outage_began: float | None = None

    def count_like(self, error: TemporaryError) -> int:
        """Rate limits, signs of a wrong URL and all other errors are counted separately."""
        return sum(_kind_of(each) is _kind_of(error) for each in self.errors)


def _kind_of(error: ApiError) -> type[ApiError]:
    for kind in (RateLimited, MayBeWrongUrl):
        if isinstance(error, kind):
            return kind
    return ApiError


@dataclass(kw_only=True)
class Retrier:
    """Retries each request of a series, such as the pages of a listing.

    It waits out an outage for as long as --patience allows. But until one request has worked, it
    stops after _MAX_TRIES errors that a wrong URL would cause.
    """

    activity: str  # For messages, such as "listing".
    settings: Settings
    clock: Clock
    waits: Waits
    say: Say
    login_time: float | None = None
    is_url_known_to_work: bool = False
    waits_out_outage: bool = True  # False if the caller can do without the result.
    _last_success_seconds: float = 0

    def run(self, attempt: Callable[[float], Result]) -> Result:
        """Calls `attempt` with a time limit until it works, or raises ApiError."""
        history = _History()
        while True:
            started = self.clock.now()
            try:
                result = attempt(self._timeout(history))
            except (Refused, TemporaryError) as error:
                history.errors.append(error)
                if isinstance(error, Refused):
                    wait = self._wait_after_refusal(error, history, started)
                    cause = "the server refused the request"  # Its remedy may not be needed.
                else:
                    wait = self._wait_after_temporary_error(error, history)
                    cause = str(error)
                self.say(Notice(f"{self.activity}: waiting {wait:.1f} s to try again: {cause}"))
                self.clock.sleep(wait)
            else:
                self.is_url_known_to_work = True
                self._last_success_seconds = self.clock.now() - started
                return result

    def _timeout(self, history: _History) -> float:
        if history.outage_began is None:
            return self.settings.timeout
        # In an outage the limit starts short, and doubles for each retry that timed out.
        timeouts = [error for error in history.errors[1:] if isinstance(error, TimedOut)]
        return outage_timeout(
            self._last_success_seconds, len(timeouts), self.settings.timeout, self.waits
        )

    def _wait_after_refusal(self, error: Refused, history: _History, started: float) -> float:
        retry_time = new_token_retry_time(started, self.login_time, self.waits)
        if retry_time is not None:
            return max(retry_time - self.clock.now(), 0)
        previous = history.errors[-2] if len(history.errors) > 1 else None
        if isinstance(error, TokenRejected) and not isinstance(previous, Refused):
            return self.waits.after_error
        raise error

    def _wait_after_temporary_error(self, error: TemporaryError, history: _History) -> float:
        now, tries = self.clock.now(), history.count_like(error)
        if isinstance(error, RateLimited) and error.retry_after is None:
            shortest = self.waits.after_rate_limit
            wait = backoff(shortest, tries)
        else:
            shortest = error.retry_after or 0
            wait = max(shortest + self.waits.after_error, backoff(self.waits.after_error, tries))

        if isinstance(error, QuotaSpent):
            history.outage_began = None
        if not self._has_patience_with(error):
            if tries >= _MAX_TRIES:
                raise ApiError(f"gave up after {tries} tries, run again later: {error}")
        elif now + shortest < self.settings.deadline:
            if history.outage_began is None:
                history.outage_began = now
            patience_left = history.outage_began + self.settings.patience - now
            if shortest >= patience_left:
                raise ApiError(f"waiting would outlast --patience, run later: {error}")
            wait = min(wait, patience_left)
        if now + wait >= self.settings.deadline:
            raise ApiError(f"a wait of {wait:.0f} s would pass the deadline: {error}")
        return wait

    def _has_patience_with(self, error: TemporaryError) -> bool:
        if isinstance(error, MayBeWrongUrl) and not self.is_url_known_to_work:
            return False
        return self.waits_out_outage and not isinstance(error, QuotaSpent)
