"""Logs in, and hands out the token. An App's is renewed before it gets old, and each is revoked."""

import contextlib
import functools
import math
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

from iris_batch import waits
from iris_batch.clock import Clock
from iris_batch.errors import IrisError, ServerIsDown, UsageError
from iris_batch.github.app_token import AppToken
from iris_batch.github.connection import Connection, check_socks_support, connect
from iris_batch.github.login import ANONYMOUS
from iris_batch.output import console
from iris_batch.process.limits import Limit, RunStopped, StoppedInOutage
from iris_batch.settings.load import Settings
from iris_batch.settings.values import LOGIN

_LONGEST_LOGIN = 3300  # In seconds. The setting `deadline` is for a cycle alone.
_SECONDS_AFTER_FAILED_RENEWAL = 60
_USABLE_SHARE = 0.9  # Of its lifetime. An older token is not used even if there is no other.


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

    def was_rejected(self) -> None:
        """Arranges that the next borrower gets another, unless this one may only be too new."""
        if self.minted_by and self.age() > max(waits.WAITS.new_token_retries, default=0):
            self.renew_at_age = 0


class Tokens:
    """Any thread may borrow the current token. An old one is revoked once nobody holds it."""

    def __init__(
        self,
        organization: str,
        settings: Settings,
        budget_left: Callable[[], float],
        *,
        with_pull_requests: bool,
    ) -> None:
        """Finds the login as `snapshot` does. For an App, call `mint` next."""
        self.connection = _connect(organization, settings)
        self._current = Token(self.connection.login.token)
        self._budget_left = budget_left
        self._with_pull_requests = with_pull_requests
        self._say_once = functools.cache(console.notify)  # Each new token would repeat a warning.
        self._app_tokens: list[AppToken] = []
        self._is_closed = False
        self._lock = threading.Lock()  # For the fields above, and for each token's borrowers.
        self._renewing = threading.Lock()
        self._why_given_up = ""

    def mint(self, *, waits_out_outage: bool = True) -> None:
        """Makes a new token the current one, if the login is an App's."""
        if self.connection.login.app_key is None:
            return
        settings = self.connection.settings
        patience = min(settings.patience, self._budget_left())
        app_token = self.connection.new_app_token(
            Clock(),
            self._say_once,
            limits=replace(settings, patience=patience, deadline=_LONGEST_LOGIN),
            is_renewal=self._current.minted_by is not None,
            waits_out_outage=waits_out_outage,
        )
        with self._lock:
            if self._is_closed:
                raise RunStopped
            self._app_tokens.append(app_token)  # Before the request, whose reply may come late.
        text = app_token.mint(with_pull_requests=self._with_pull_requests)
        renew_at_age = min(waits.WAITS.token_renewal, app_token.lifetime / 2)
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
                self.mint()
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
            console.warn(f"the last token stays in use for now: {error}")
        return True

    def _revoke_if_unused(self, token: Token) -> None:
        with self._lock:
            is_unused = token is not self._current and not token.borrowers
        if is_unused and token.minted_by:
            token.minted_by.revoke()


def _connect(organization: str, settings: Settings) -> Connection:
    connection = connect(organization, settings, waits.WAITS, needs_login=False)
    login = connection.login
    if login is not ANONYMOUS:
        console.say(f"using the token from {login.source} for {settings.github_url}")
    if login.app_key:
        check_socks_support(settings.graphql_url)
        if not LOGIN.fullmatch(organization):
            raise UsageError(
                f"the snapshot's organization {organization!r} is not a login. Take a new snapshot."
            )
    return connection
