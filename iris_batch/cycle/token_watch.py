"""Tells a dead token from a new one, and from repositories that the token may not read."""

from iris_batch.cycle.jobs import ReadJob
from iris_batch.model import Failure, Heads
from iris_batch.waits import Waits, new_token_retry_time

_MANY_REFUSALS = 16  # Of different repositories.


class TokenWatch:
    def __init__(self, waits: Waits, login_time: float | None) -> None:
        self.is_dead = False
        self.is_checking = False
        self._waits = waits
        self._login_time = login_time
        self._has_worked = False
        self._new_token_retry_time = 0.0
        # Each of these holds GitHub ids.
        self._refused_since_success: set[str] = set()
        self._got_401_since_success: set[str] = set()
        self._refused_since_check: set[str] = set()
        self._has_401_since_check = False

    def observe(self, job: ReadJob, result: Heads | Failure) -> None:
        if isinstance(result, Heads):
            self._has_worked = True
            self._refused_since_success.clear()
            self._got_401_since_success.clear()
            return
        if not result.is_refusal or result.is_final:
            return
        github_id = job.repository.github_id
        self._refused_since_success.add(github_id)
        retry_time = new_token_retry_time(job.started, self._login_time, self._waits)
        if retry_time is not None and not self._has_worked:
            self._new_token_retry_time = max(self._new_token_retry_time, retry_time)
            return
        self._refused_since_check.add(github_id)
        if result.reason == "auth":
            self._has_401_since_check = True
            self._got_401_since_success.add(github_id)
            if len(self._got_401_since_success) >= _MANY_REFUSALS:
                self.is_dead = True

    def holds_reads(self, now: float) -> bool:
        """Returns whether new reads must wait, because many in a row were refused.

        They wait until the check of the token has ended, or until a new token's retry is due.
        """
        if len(self._refused_since_success) < _MANY_REFUSALS:
            return False
        return self.is_checking or now < self._new_token_retry_time

    def is_check_due(self) -> bool:
        """Returns whether to ask the API about the token. An expired one can look like a 404."""
        if self.is_checking:
            return False
        return self._has_401_since_check or len(self._refused_since_check) >= _MANY_REFUSALS

    def check_started(self) -> None:
        self.is_checking = True
        self._has_401_since_check = False
        self._refused_since_check.clear()

    def check_ended(self, *, is_rejected: bool) -> None:
        self.is_checking = False
        if is_rejected:
            self.is_dead = True
