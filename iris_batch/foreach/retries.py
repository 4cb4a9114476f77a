"""Tries a clone or a fetch again. This file decides which failures are retried."""

import functools
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from iris_batch.foreach.git import GitResult
from iris_batch.foreach.limits import Limit, TimeIsUp
from iris_batch.foreach.outages import Outages
from iris_batch.foreach.remote import ArgumentsFor, Remote
from iris_batch.foreach.tokens import Token, Tokens
from iris_batch.git.errors import ReadError, refuse_if_not_git
from iris_batch.model import Failure
from iris_batch.waits import MOST_UNCOUNTED_FAILURES, Waits, backoff, new_token_retry_time

AskServer = Callable[[ArgumentsFor], GitResult]  # Runs git against one repository on the server.
Result = TypeVar("Result")

_TRIES = 3


@dataclass(frozen=True, kw_only=True)
class Retries:
    remote: Remote
    tokens: Tokens
    outages: Outages
    timeout: float
    waits: Waits

    def run(self, attempt: Callable[[AskServer], Result], url: str, limit: Limit) -> Result:
        """Returns the result of the first attempt that works, or raises the last one's error."""
        tries = uncounted_tries = 0
        while True:
            error: ReadError | TimeIsUp
            with self.tokens.borrow(limit) as token:
                began, used_before = time.monotonic(), limit.seconds_used()
                try:
                    result = attempt(self._asker(url, token, limit, is_last=tries == _TRIES - 1))
                except (ReadError, TimeIsUp) as raised:
                    error = raised
                else:
                    self.outages.has_worked(url)
                    return result
            if uncounted_tries < MOST_UNCOUNTED_FAILURES and self._was_outage(
                error, url, began, limit
            ):
                uncounted_tries += 1
                limit.set_back_to(used_before)
                continue
            tries += 1
            if isinstance(error, TimeIsUp) or tries == _TRIES:
                raise error
            if error.failure.reason == "timeout":  # The connection was silent.
                limit.set_back_to(used_before)
                continue
            wait = self._wait_after(error.failure, token, began, tries)
            if wait is None or wait >= limit.seconds_left():
                raise error
            limit.sleep(wait)

    def _asker(self, url: str, token: Token, limit: Limit, *, is_last: bool) -> AskServer:
        # The last try waits as long as it may, since a server can be slow to begin a large clone.
        silence = None if is_last else math.ceil(self.timeout)
        return functools.partial(
            self.remote.run, url=url, token=token.text, limit=limit, longest_silence=silence
        )

    def _was_outage(
        self, error: ReadError | TimeIsUp, url: str, began: float, limit: Limit
    ) -> bool:
        if isinstance(error, ReadError) and not error.failure.may_be_an_outage:
            return False
        return self.outages.wait_if_down(url, began, limit)

    def _wait_after(self, failure: Failure, token: Token, began: float, tries: int) -> float | None:
        """Returns the seconds until the next try, or None if another try cannot help."""
        if failure.is_final:
            return None
        if not failure.is_refusal:
            is_throttled = failure.reason == "throttled"
            first = self.waits.after_throttle if is_throttled else self.waits.after_error
            return backoff(first, tries)
        login_time = token.obtained_at if token.text else None
        if retry_time := new_token_retry_time(began, login_time, self.waits):
            return retry_time - time.monotonic()
        if failure.reason == "auth" and self.tokens.replace_rejected(token):
            return 0
        return None


def read_branches(remote: Remote, tokens: Tokens, url: str, limit: Limit) -> None:
    """Is the probe for an outage. It needs no new token, since a refusal is an answer too."""
    with tokens.borrow_as_it_is() as token:
        result = remote.run(
            lambda from_url: ["ls-remote", "--heads", "--", from_url],
            url=url,
            token=token.text,
            limit=limit,
        )
    refuse_if_not_git(bool(result.stdout), result.stderr)
