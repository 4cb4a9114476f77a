"""Logs in for a `foreach`, as `snapshot` would."""

import contextlib
import functools
import math
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from iris_batch.cli.connection import (
    check_socks_support,
    explained_if_slow,
    new_app_token,
    prepare_clients,
)
from iris_batch.clock import Clock
from iris_batch.errors import UsageError
from iris_batch.foreach.outages import Outages
from iris_batch.foreach.remote import Remote
from iris_batch.foreach.retries import Retries, read_branches
from iris_batch.foreach.tokens import Tokens
from iris_batch.github.app_token import AppToken
from iris_batch.github.login import Login, NoLogin, find_login
from iris_batch.network.access import Access
from iris_batch.output import console
from iris_batch.settings.load import Settings
from iris_batch.settings.values import LOGIN
from iris_batch.snapshot.file import Snapshot
from iris_batch.waits import Waits


@contextlib.contextmanager
def logged_in_for_run(
    new: Snapshot, settings: Settings, budget_left: Callable[[], float], waits: Waits
) -> Iterator[tuple[Access, Tokens]]:
    """Yields the access without a token, and the tokens. What is minted is revoked afterwards."""
    organization = new.organization or ""
    certificates = prepare_clients(settings, settings.github_url, settings.graphql_url)
    login = _login_if_any(settings, waits)
    say_once = functools.cache(console.notify)  # Each new token would repeat the same warning.

    def app_token(*, waits_out_outage: bool) -> AppToken:
        assert login.app_key
        patience = min(settings.patience, budget_left())
        return new_app_token(
            login.app_key,
            organization,
            certificates,
            replace(settings, patience=patience),
            Clock(),  # The deadline is for one login, and not for the run.
            waits,
            say_once,
            waits_out_outage=waits_out_outage,
        )

    if login.app_key:
        check_socks_support(settings.graphql_url)
        if not LOGIN.fullmatch(organization):
            raise UsageError(
                f"the snapshot's organization {organization!r} is not a login. Take a new snapshot."
            )
    tokens = Tokens(login.token, app_token if login.app_key else None, waits, console.notify)
    with contextlib.closing(tokens):
        with explained_if_slow(settings.github_url, waits):
            tokens.mint(waits_out_outage=len(new.digested()) > 1)
        yield Access(github_url=settings.github_url, token="", certificates=certificates), tokens


def make_retries(
    remote: Remote,
    tokens: Tokens,
    urls: Sequence[str],
    settings: Settings,
    budget_left: Callable[[], float],
    waits: Waits,
) -> Retries:
    outages = Outages(
        urls=urls,
        read_branches=functools.partial(read_branches, remote, tokens),
        timeout=math.ceil(settings.timeout),
        patience=settings.patience,
        budget_left=budget_left,
        waits=waits,
        say=console.notify,
    )
    return Retries(
        remote=remote, tokens=tokens, outages=outages, timeout=settings.timeout, waits=waits
    )


def _login_if_any(settings: Settings, waits: Waits) -> Login:
    try:
        with explained_if_slow("gh", waits):
            login = find_login(settings, os.environ)
    except NoLogin as error:
        console.warn(f"going on without a token, so only public repositories can be read: {error}")
        return Login("nowhere")
    console.say(f"using the token from {login.source} for {settings.github_url}")
    return login
