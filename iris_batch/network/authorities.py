"""The certificate authorities that both clients trust, and the one that git needs."""

import contextlib
import functools
import os
import re
import socket
import ssl
import sys
from pathlib import Path
from urllib.parse import urlsplit

import requests

from iris_batch.errors import UsageError, explain_resource_limit

PYTHONS_BUNDLE = requests.utils.DEFAULT_CA_BUNDLE_PATH  # Only if git does not name its store.

_CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----[\s\w+/=]+-----END CERTIFICATE-----", re.A)
_FILE_LIMIT = 16 * 2**20


@functools.cache
def tls_context(ca_bundle: str | None) -> ssl.SSLContext:
    """Cached because a full bundle is slow to parse; forked workers inherit the result."""
    location = ca_bundle or PYTHONS_BUNDLE
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # To git, an intermediate is enough.
    try:
        context.load_verify_locations(
            *((None, location) if os.path.isdir(location) else [location])
        )
    except OSError as error:
        if explain_resource_limit(error):
            raise
        raise UsageError(
            f"the CA bundle {location} holds no readable certificate. Name a PEM file."
        ) from None
    return context


def certificates_in(*places: str | Path) -> list[str]:
    """Each one once, from files and from the files of directories."""
    found: list[str] = []
    for place in map(Path, places):
        for path in place.glob("*") if os.path.isdir(place) else [place]:
            with contextlib.suppress(OSError):
                if path.is_file() and path.stat().st_size < _FILE_LIMIT:
                    found += _CERTIFICATE.findall(path.read_text("latin-1"))
    return list(dict.fromkeys(found))


def is_usable(certificate: str) -> bool:
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=certificate)
    except ssl.SSLError:
        return False
    return True


def write_anchor(url: str, ca_bundle: str, path: str, timeout: float) -> None:
    """Writes the one certificate of the bundle that vouches for the server, if there is one.

    git parses all that it is given in every process, and a whole store is most of a read's CPU.
    """
    parts = urlsplit(url)
    with (
        contextlib.suppress(OSError, ValueError),  # Then git gets the whole bundle.
        socket.create_connection((parts.hostname, parts.port or 443), timeout) as plain,
        tls_context(ca_bundle).wrap_socket(plain, server_hostname=parts.hostname) as secure,
    ):
        anchor = _end_of_chain(secure)
        if "".join(anchor.split()) in ("".join(c.split()) for c in certificates_in(ca_bundle)):
            Path(f"{path}.part").write_text(anchor)
            os.replace(f"{path}.part", path)


def _end_of_chain(secure: ssl.SSLSocket) -> str:
    if sys.version_info >= (3, 13):
        return ssl.DER_cert_to_PEM_cert(secure.get_verified_chain()[-1])
    # Private in 3.11 and 3.12, which no longer change.
    return str(secure._sslobj.get_verified_chain()[-1].public_bytes())  # type: ignore[attr-defined]
