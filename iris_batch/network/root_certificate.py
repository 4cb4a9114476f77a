"""Finds the one trusted CA certificate that the server's chain ends in.

git parses every certificate that it is given, in every process, and a whole store takes most of a
read's CPU time. So git gets only this one, for as long as it works.
"""

import contextlib
import socket
import ssl
import sys
import threading
from typing import Any
from urllib.parse import urlsplit

from iris_batch import urls
from iris_batch.network.access import Access
from iris_batch.network.certificates import tls_context
from iris_batch.network.proxy import proxy_for


class RootSearch:
    def __init__(self, access: Access, timeout: float) -> None:
        self.found: str | None = None
        self._url = access.github_url
        self._certificates = access.certificates
        self._timeout = timeout

    def start(self) -> None:
        """Searches in the background. Behind a proxy there is no search."""
        if self._url.startswith("https:") and not proxy_for(urls.origin(self._url)):
            threading.Thread(target=self._search, daemon=True).start()

    def _search(self) -> None:
        server, context = urlsplit(self._url), tls_context(self._certificates)
        with (
            contextlib.suppress(OSError, ValueError),  # Then git gets all trusted certificates.
            socket.create_connection((server.hostname, server.port or 443), self._timeout) as plain,
            context.wrap_socket(plain, server_hostname=server.hostname) as secure,
        ):
            # A chain can go on past the trusted certificate, with others that the server sent.
            root = _end_of_chain(secure)
            if self._certificates.contains(root):
                self.found = root


def _end_of_chain(secure: Any) -> str:
    if sys.version_info >= (3, 13):
        return ssl.DER_cert_to_PEM_cert(secure.get_verified_chain()[-1])
    # This is private in Python 3.11 and 3.12, which no longer change.
    return str(secure._sslobj.get_verified_chain()[-1].public_bytes())
