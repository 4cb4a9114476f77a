"""What git and requests need from the machine, settled before any request."""

import contextlib
import importlib.util
import os
import shutil
import tempfile
import threading
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from iris_batch import urls
from iris_batch.cli.console import say
from iris_batch.errors import UsageError
from iris_batch.github.login import find_login, token_of
from iris_batch.network.authorities import (
    PYTHONS_BUNDLE,
    certificates_in,
    is_usable,
    tls_context,
    write_anchor,
)
from iris_batch.network.proxy import proxy_for
from iris_batch.readers.git_store import default_store
from iris_batch.settings.load import Settings


@contextlib.contextmanager
def logged_in(organization: str, settings: Settings) -> Iterator[Settings]:
    """The settings for a cycle, with its token."""
    server, api = settings.github_url, settings.graphql_url
    # git speaks SOCKS by itself, but the API's client does not.
    if proxy_for(urls.origin(api)).startswith("socks") and not importlib.util.find_spec("socks"):
        raise UsageError(
            "a SOCKS proxy needs PySocks: run `pip install PySocks`, or use an http one."
        )
    with prepared(settings, server, api) as settings:
        login = find_login(settings, os.environ, say)
        through = "" if api == urls.graphql_url(server) else f" through {api}"
        say(f"reading {organization} on {server}{through}, with the token from {login.source}")
        if host := settings.overruled_host:
            say(f"GH_HOST is ignored, as {login.source} is set; to use it, add --github-url {host}")
        with token_of(login, organization, settings, say) as token:
            yield replace(settings, token=token)


@contextlib.contextmanager
def prepared(settings: Settings, *servers: str) -> Iterator[Settings]:
    """The settings, with one file of authorities for both clients and a place for the anchor."""
    if not shutil.which("git"):
        raise UsageError("git is not on the PATH: install it, at best version 2.46 or newer.")
    if settings.ca_bundle:
        tls_context(settings.ca_bundle)
    for url in filter(urls.is_web, servers):
        proxy_for(urls.origin(url))
    with contextlib.ExitStack() as stack:
        if any(url.startswith("https:") for url in servers):
            with contextlib.suppress(OSError):  # With nowhere to write, each client keeps its own.
                temporary = tempfile.TemporaryDirectory(
                    prefix="iris-batch-", ignore_cleanup_errors=True
                )
                folder = Path(stack.enter_context(temporary)).absolute()
                bundle = _one_bundle(settings.ca_bundle, folder / "authorities.pem")
                settings = replace(settings, ca_bundle=bundle, anchor=str(folder / "anchor.pem"))
            tls_context(settings.ca_bundle)  # Once, for the workers to inherit.
        yield settings


def _one_bundle(named: str | None, path: Path) -> str | None:
    if named and not os.path.isdir(named):
        return named
    certificates = certificates_in(named) if named else _unnamed_authorities()
    if not certificates:
        return named
    path.write_text("\n".join([*certificates, ""]))
    return str(path)


def _unnamed_authorities() -> list[str]:
    """Other programs' variables count only where they are usable. Then comes git's own store."""
    if curls := _usable_in(os.environ.get("CURL_CA_BUNDLE", "")):
        return curls
    default = certificates_in(*default_store())
    if added := _usable_in(*os.environ.get("SSL_CERT_DIR", "").split(os.pathsep)):
        return list(dict.fromkeys((default or certificates_in(PYTHONS_BUNDLE)) + added))
    return default


def _usable_in(*places: str) -> list[str]:
    return list(filter(is_usable, certificates_in(*filter(None, map(str.strip, places)))))


def look_for_anchor(settings: Settings) -> None:
    """It runs beside the first page, which takes longer. Behind a proxy, git gets the bundle."""
    url, bundle, path = settings.github_url, settings.ca_bundle, settings.anchor
    if bundle and path and url.startswith("https:") and not proxy_for(urls.origin(url)):
        arguments = (url, bundle, path, settings.timeout)
        threading.Thread(target=write_anchor, args=arguments, daemon=True).start()
