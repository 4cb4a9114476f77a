"""Logs in for a `foreach`, as `snapshot` would."""

import contextlib
import functools
import os
from collections.abc import Iterator

from iris_batch.cli import console
from iris_batch.cli.connection import (
    check_socks_support,
    explained_if_slow,
    new_app_token,
    prepare_clients,
)
from iris_batch.clock import Clock
from iris_batch.errors import UsageError
from iris_batch.foreach.tokens import Tokens
from iris_batch.github.app_token import AppToken
from iris_batch.github.login import Login, NoLogin, find_login
from iris_batch.model import Say
from iris_batch.network.access import Access
from iris_batch.settings.load import Settings
from iris_batch.settings.values import LOGIN
from iris_batch.waits import Waits


@contextlib.contextmanager
def logged_in_for_run(
    organization: str, settings: Settings, waits: Waits, say: Say
) -> Iterator[tuple[Access, Tokens]]:
    """Yields the access without a token, and the tokens. What is minted is revoked afterwards."""
    certificates = prepare_clients(settings, settings.github_url, settings.graphql_url)
    login = _login_if_any(settings, waits)
    say_once = functools.cache(say)  # Each new token would repeat the same warning.

    def app_token() -> AppToken:
        assert login.app_key
        # Each has a clock of its own, since the deadline is for one login and not for the run.
        return new_app_token(
            login.app_key, organization, certificates, settings, Clock(), waits, say_once
        )

    if login.app_key:
        check_socks_support(settings.graphql_url)
        if not LOGIN.fullmatch(organization):
            raise UsageError(
                f"the snapshot's organization {organization!r} is not a login. Take a new snapshot."
            )
    tokens = Tokens(login.token, app_token if login.app_key else None, waits, say)
    with contextlib.closing(tokens):
        with explained_if_slow(settings.github_url, waits):
            tokens.mint()
        yield Access(github_url=settings.github_url, token="", certificates=certificates), tokens


def _login_if_any(settings: Settings, waits: Waits) -> Login:
    try:
        with explained_if_slow("gh", waits):
            login = find_login(settings, os.environ)
    except NoLogin as error:
        console.warn(f"going on without a token, so only public repositories can be read: {error}")
        return Login("nowhere")
    console.say(f"using the token from {login.source} for {settings.github_url}")
    return login
