"""What git and requests need from the machine, settled before any request."""

import contextlib
import os
import shutil
import tempfile
import threading
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from iris_batch import urls
from iris_batch.errors import UsageError
from iris_batch.network.authorities import certificates_in, tls_context, write_anchor
from iris_batch.network.proxy import proxy_for
from iris_batch.readers.git_store import default_store
from iris_batch.settings.load import Settings


@contextlib.contextmanager
def prepared(settings: Settings, *servers: str) -> Iterator[Settings]:
    """The settings, with one file of authorities for both clients and a place for the anchor."""
    if not shutil.which("git"):
        raise UsageError("git is not on the PATH: install it, at best version 2.46 or newer.")
    if settings.ca_bundle:
        tls_context(settings.ca_bundle)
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
    certificates = certificates_in(named) if named else certificates_in(*default_store())
    if not certificates:
        return named
    path.write_text("\n".join([*certificates, ""]))
    return str(path)


def look_for_anchor(settings: Settings) -> None:
    """It runs beside the first page, which takes longer. Behind a proxy, git gets the bundle."""
    url, bundle, path = settings.github_url, settings.ca_bundle, settings.anchor
    if bundle and path and url.startswith("https:") and not proxy_for(urls.origin(url)):
        arguments = (url, bundle, path, settings.timeout)
        threading.Thread(target=write_anchor, args=arguments, daemon=True).start()
