"""Tells a dead token from a fresh one, and from repositories that are really out of reach."""

from iris_batch.model import Failure, Heads
from iris_batch.reasons import REFUSALS
from iris_batch.retry import Waits, fresh_token_retry

_STREAK = 16  # Different repositories refused, with no success in between.

# An expired token can look like a 404, so enough refusals earn a question to the API. A 401 counts
# as _FIRST_CHECK of them. The bar rises each time, to spare the quota.
_FIRST_CHECK = 8
_RAREST_CHECK = 256


class TokenWatch:
    def __init__(self, waits: Waits) -> None:
        self.dead = False
        self.checking = False
        self._waits = waits
        self._has_worked = False
        self._streak: set[str] = set()
        self._unauthorized: set[str] = set()
        self._suspects: set[str] = set()
        self._suspicion = 0
        self._bar = _FIRST_CHECK
        self._spreading_until = 0.0

    def observe(self, github_id: str, result: Heads | Failure, started: float) -> None:
        if isinstance(result, Heads):
            self._has_worked = True
            self._streak.clear()
            self._unauthorized.clear()
            return
        if result.reason not in REFUSALS or result.final:
            return
        self._streak.add(github_id)
        retry = fresh_token_retry(started, self._waits)
        if retry is not None and not self._has_worked:
            self._spreading_until = max(self._spreading_until, retry)
            return
        if result.reason == "auth":
            self._unauthorized.add(github_id)
            self.dead |= len(self._unauthorized) >= _STREAK
        if github_id not in self._suspects:
            self._suspects.add(github_id)
            self._suspicion += _FIRST_CHECK if result.reason == "auth" else 1

    def pauses_reads(self, now: float) -> bool:
        """While everything is refused and an answer is on its way, more reads tell nothing."""
        return len(self._streak) >= _STREAK and (self.checking or now < self._spreading_until)

    def begin_check(self) -> bool:
        """Whether to ask the API now. Its answer goes to `end_check`."""
        if self.checking or self._suspicion < self._bar:
            return False
        self.checking, self._suspicion, self._bar = True, 0, min(2 * self._bar, _RAREST_CHECK)
        return True

    def end_check(self, *, dead: bool) -> None:
        self.checking = False
        self.dead |= dead
