"""Hands out the token. An App's is minted anew before it gets old, and each one is revoked."""

import contextlib
import math
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Protocol

from iris_batch.errors import IrisError
from iris_batch.foreach.limits import Limit, RunStopped, ServerIsDown, StoppedInOutage
from iris_batch.github.app_token import AppToken
from iris_batch.model import Notice, Say
from iris_batch.waits import Waits

_SECONDS_AFTER_FAILED_RENEWAL = 60
_USABLE_SHARE = 0.9  # Of its lifetime. An older token is not used even if there is no other.


class NewAppToken(Protocol):
    def __call__(self, *, waits_out_outage: bool) -> AppToken: ...


@dataclass(eq=False)
class Token:
    text: str = field(repr=False)
    minted_by: AppToken | None = None
    renew_at_age: float = math.inf
    borrowers: int = 0
    obtained_at: float = field(default_factory=time.monotonic)
    obtained_by_wall_clock: float = field(default_factory=time.time)

    def age(self) -> float:
        # The first clock stands still while the machine sleeps, and the second can be set back.
        return max(time.monotonic() - self.obtained_at, time.time() - self.obtained_by_wall_clock)


class Tokens:
    """Any thread may borrow the current token. An old one is revoked once nobody holds it."""

    def __init__(
        self, token: str, new_app_token: NewAppToken | None, waits: Waits, say: Say
    ) -> None:
        """Takes a fixed token, which may be empty, or else a way to mint one."""
        self._current = Token(token)
        self._new_app_token = new_app_token
        self._waits = waits
        self._say = say
        self._app_tokens: list[AppToken] = []
        self._is_closed = False
        self._lock = threading.Lock()  # For the fields above, and for each token's borrowers.
        self._renewing = threading.Lock()
        self._why_given_up = ""

    def mint(self, *, waits_out_outage: bool) -> None:
        """Makes a new token the current one, if the login is an App's."""
        if self._new_app_token is None:
            return
        app_token = self._new_app_token(waits_out_outage=waits_out_outage)
        with self._lock:
            if self._is_closed:
                raise RunStopped
            self._app_tokens.append(app_token)  # Before the request, whose reply may come late.
        text = app_token.mint()
        renew_at_age = min(self._waits.token_renewal, app_token.lifetime / 2)
        with self._lock:
            old, self._current = self._current, Token(text, app_token, renew_at_age)
        self._revoke_if_unused(old)

    def borrow(self, limit: Limit) -> contextlib.AbstractContextManager[Token]:
        if self._is_renewal_due():
            try:
                with limit.paused() as no_limit:  # The wait is not the repository's fault.
                    no_limit.call(self._renew)
            except RunStopped:
                raise StoppedInOutage from None
        return self.borrow_as_it_is()

    @contextlib.contextmanager
    def borrow_as_it_is(self) -> Iterator[Token]:
        with self._lock:
            token = self._current
            token.borrowers += 1
        try:
            yield token
        finally:
            with self._lock:
                token.borrowers -= 1
            self._revoke_if_unused(token)

    def replace_rejected(self, token: Token) -> bool:
        """Arranges that the next borrower gets another token. Returns False if there is none."""
        if token.minted_by:
            token.renew_at_age = 0
        return token.minted_by is not None

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            app_tokens = list(self._app_tokens)
        for app_token in app_tokens:
            app_token.revoke()  # It does nothing for one that is already revoked.

    def _is_renewal_due(self) -> bool:
        return self._current.age() >= self._current.renew_at_age

    def _renew(self) -> None:
        with self._renewing:
            if not self._is_renewal_due():  # Another job has just done it.
                return
            if self._why_given_up:
                raise ServerIsDown(self._why_given_up)
            if self._renew_or_keep(self._current):
                return
            try:
                self.mint(waits_out_outage=True)
            except IrisError as error:
                self._why_given_up = str(error)
                raise ServerIsDown(self._why_given_up) from None

    def _renew_or_keep(self, old: Token) -> bool:
        """Returns False if the old token is too old to keep, and no new one has been minted."""
        assert old.minted_by
        usable_until_age = _USABLE_SHARE * old.minted_by.lifetime
        if old.age() >= usable_until_age:
            return False
        try:
            self.mint(waits_out_outage=False)
        except IrisError as error:
            if old.age() >= usable_until_age:
                return False
            old.renew_at_age = min(old.age() + _SECONDS_AFTER_FAILED_RENEWAL, usable_until_age)
            self._say(Notice(f"the last token stays in use for now: {error}", is_warning=True))
        return True

    def _revoke_if_unused(self, token: Token) -> None:
        with self._lock:
            is_unused = token is not self._current and not token.borrowers
        if is_unused and token.minted_by:
            token.minted_by.revoke()
