"""Checks what git and requests need from the machine, and logs in."""

import contextlib
import importlib.util
import os
import shutil
import threading
from collections.abc import Iterator
from dataclasses import dataclass, replace

from iris_batch import packages, urls
from iris_batch.clock import Clock
from iris_batch.errors import UsageError
from iris_batch.git.default_store import default_store
from iris_batch.git.version import git_version
from iris_batch.github.app_token import AppToken
from iris_batch.github.login import ANONYMOUS, Login, NoLogin, find_login
from iris_batch.github.retry import Retrier
from iris_batch.model import Say
from iris_batch.network.access import Access
from iris_batch.network.certificate_copies import temporary_copy
from iris_batch.network.certificates import Certificates, choose_certificates, tls_context
from iris_batch.network.proxy import proxy_for
from iris_batch.output import console
from iris_batch.settings.load import Settings
from iris_batch.waits import Waits


@dataclass(frozen=True, kw_only=True)
class Connection:
    """The login and the certificates of a cycle, or of a run of `foreach`."""

    organization: str
    settings: Settings
    waits: Waits
    certificates: Certificates
    login: Login

    def access(self, token: str) -> Access:
        return Access(
            github_url=self.settings.github_url,
            token=token,
            certificates=self.certificates,
            is_app_token=self.login.is_app,
            has_api_worked=self.login.app_key is not None,
        )

    def new_app_token(
        self,
        clock: Clock,
        say: Say,
        *,
        limits: Settings | None = None,
        is_renewal: bool = False,
        waits_out_outage: bool = True,
    ) -> AppToken:
        """Returns a token that is still to be minted. `limits` has its patience and deadline."""
        assert self.login.app_key
        retrier = Retrier(
            activity="the App's login",
            settings=limits or self.settings,
            clock=clock,
            waits=self.waits,
            say=say,
            is_url_known_to_work=is_renewal,
            waits_out_outage=waits_out_outage,
        )
        return AppToken(self.login.app_key, self.organization, self.certificates, retrier)


def connect(
    organization: str, settings: Settings, waits: Waits, *, needs_login: bool = True
) -> Connection:
    """Checks the machine and finds the login. It makes no request."""
    certificates = prepare_clients(settings, settings.github_url, settings.graphql_url)
    try:
        with explained_if_slow("gh", waits):  # No other source can be slow to find.
            login = find_login(settings, os.environ)
    except NoLogin as error:
        if needs_login:
            raise
        console.warn(f"going on without a token, so only public repositories can be read: {error}")
        login = ANONYMOUS
    return Connection(
        organization=organization,
        settings=settings,
        waits=waits,
        certificates=certificates,
        login=login,
    )


@contextlib.contextmanager
def logged_in(
    organization: str, settings: Settings, clock: Clock, waits: Waits
) -> Iterator[Access]:
    """Yields the access for a cycle. A token that was minted for it is revoked afterwards."""
    check_socks_support(settings.graphql_url)
    connection = connect(organization, settings, waits)
    _say_who_reads(organization, settings, connection.login)
    with contextlib.ExitStack() as at_the_end:
        token = connection.login.token
        if connection.login.app_key:
            app_token = connection.new_app_token(clock, console.notify)
            at_the_end.callback(app_token.revoke)
            with explained_if_slow(settings.github_url, waits):
                token = app_token.mint()
        yield replace(connection.access(token), git_version=git_version())


def prepare_clients(settings: Settings, *servers: str) -> Certificates:
    """Returns the trusted certificates. Raises UsageError for a set-up that can never work."""
    packages.require("requests")
    packages.require("urllib3")
    if not shutil.which("git"):
        raise UsageError("git is not on the PATH: install it, in version 2.34 or newer.")
    for url in filter(urls.is_web, servers):
        proxy_for(urls.origin(url))
    uses_tls = any(url.startswith("https:") for url in servers)
    certificates = choose_certificates(
        settings.ca_bundle, os.environ, default_store, uses_tls=uses_tls
    )
    if uses_tls:
        tls_context(certificates)  # Built once here, for the workers to inherit.
        if certificates.git_needs_copy:
            with temporary_copy(certificates.pems):
                pass  # If the copy cannot be written, the user hears of it before any request.
    return certificates


def check_socks_support(api_url: str) -> None:
    # git speaks SOCKS by itself, but requests does not.
    is_socks = proxy_for(urls.origin(api_url)).startswith("socks")
    if is_socks and not importlib.util.find_spec("socks"):
        raise UsageError(
            "a SOCKS proxy needs PySocks: run `pip install PySocks`, or use an http proxy."
        )


def _say_who_reads(organization: str, settings: Settings, login: Login) -> None:
    server, api = settings.github_url, settings.graphql_url
    through = "" if api == urls.graphql_url(server) else f" through {api}"
    console.say(f"reading {organization} on {server}{through}, with the token from {login.source}")
    if host := settings.ignored_gh_host:
        console.say(
            f"GH_HOST is ignored, as {login.source} is set; to use it, add --github-url {host}"
        )


@contextlib.contextmanager
def explained_if_slow(source: str, waits: Waits) -> Iterator[None]:
    message = f"waiting for a token from {source}"
    timer = threading.Timer(waits.before_explaining, console.say, [message])
    timer.daemon = True
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
        timer.join()
