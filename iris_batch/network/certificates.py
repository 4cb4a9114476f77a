"""Decides which CA certificates are trusted, by git and by Python alike.

The decision rests on the settings and the environment alone. Temporary files only hand it to git.
"""

import contextlib
import functools
import os
import re
import ssl
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import requests

from iris_batch.errors import UsageError, explain_resource_limit

_FALLBACK_FILE = requests.utils.DEFAULT_CA_BUNDLE_PATH  # For when git does not name its store.

_PEM = re.compile(r"-----BEGIN CERTIFICATE-----[\s\w+/=]+-----END CERTIFICATE-----", re.ASCII)
# In a directory, only these names count. A certificate can be switched off by renaming it.
_CERTIFICATE_NAME = re.compile(r"[0-9a-f]{8}\.[0-9]+|.*\.(pem|crt|cer)", re.IGNORECASE)
_FILE_LIMIT = 16 * 2**20


@dataclass(frozen=True, kw_only=True, eq=False)
class Certificates:
    """The trusted CA certificates, in one of three forms.

    - One `file`, which both clients load as it is.
    - `pems` from several places, of which git needs a copy.
    - git's own store. Python gets the same `pems`, or requests' file if git does not name them.
    """

    file: str | None = None
    pems: tuple[str, ...] = ()
    git_needs_copy: bool = False

    def contains(self, pem: str) -> bool:
        pems = _read_files([Path(self.file)]) if self.file else self.pems
        return _without_spaces(pem) in map(_without_spaces, pems)


def choose_certificates(
    ca_bundle: str | None,
    environ: Mapping[str, str],
    git_store: Callable[[], list[Path]],
    *,
    uses_tls: bool,
) -> Certificates:
    """Takes the `ca_bundle` setting, or else CURL_CA_BUNDLE, or else git's store."""
    if ca_bundle:
        return _from_setting(ca_bundle, uses_tls)
    if from_curl := _from_curl_variable(environ.get("CURL_CA_BUNDLE", "").strip()):
        return from_curl
    if not uses_tls:  # Asking git for its store takes time.
        return Certificates()
    return _from_git_store(git_store(), environ.get("SSL_CERT_DIR", ""))


@functools.cache
def tls_context(certificates: Certificates) -> ssl.SSLContext:
    """Builds Python's context. It is cached because that is slow, and forked workers inherit it."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # To git, an intermediate is enough.
    if certificates.pems or certificates.git_needs_copy:
        _load_each(context, certificates.pems)
        return context
    path = certificates.file or _FALLBACK_FILE
    try:
        context.load_verify_locations(path)
    except OSError as error:
        if explain_resource_limit(error):
            raise
        raise _no_certificate(path) from None
    return context


def git_variables(ca_file: str | None) -> dict[str, str]:
    """Returns the variables under which git trusts that file alone, or its own store for None."""
    if ca_file is None:
        return {}
    # Without the empty directory, git would also trust the system's.
    return {
        "GIT_SSL_CAINFO": ca_file,
        "GIT_PROXY_SSL_CAINFO": ca_file,
        "GIT_SSL_CAPATH": os.devnull,
    }


def _from_setting(path: str, uses_tls: bool) -> Certificates:
    if not os.path.isdir(path):
        return _from_file(path)
    pems = _usable(_read_place(path))
    if uses_tls and not pems:
        raise _no_certificate(path)
    return Certificates(pems=pems, git_needs_copy=True)


def _from_file(path: str) -> Certificates:
    """Raises UsageError unless the file loads as it is."""
    certificates = Certificates(file=os.path.abspath(path))
    tls_context(certificates)
    return certificates


def _from_curl_variable(path: str) -> Certificates | None:
    """Returns None if the path holds nothing usable, since the variable is another program's."""
    found = _read_place(path)
    if found and not os.path.isdir(path):
        with contextlib.suppress(UsageError):
            return _from_file(path)
    pems = _usable(found)
    return Certificates(pems=pems, git_needs_copy=True) if pems else None


def _from_git_store(files: list[Path], ssl_cert_dir: str) -> Certificates:
    """Takes git's own store, and adds what the directories in SSL_CERT_DIR hold beyond it."""
    own = _read_files(files)
    known = set(map(_without_spaces, own))
    listed = [pem for place in ssl_cert_dir.split(os.pathsep) for pem in _read_place(place.strip())]
    added = _usable(pem for pem in listed if _without_spaces(pem) not in known)
    if not added:
        return Certificates(pems=own)
    base = own or _read_files([Path(_FALLBACK_FILE)])
    return Certificates(pems=base + added, git_needs_copy=True)


def _read_place(path: str) -> tuple[str, ...]:
    """Returns the certificates in a file or a directory that the user named."""
    if not os.path.isdir(path):
        return _read_files([Path(path)])
    files = Path(path).glob("*")
    return _read_files(file for file in files if _CERTIFICATE_NAME.fullmatch(file.name))


def _read_files(files: Iterable[Path]) -> tuple[str, ...]:
    """Returns each certificate once, and skips what cannot be read."""
    found: list[str] = []
    for file in files:
        try:
            if file.is_file() and file.stat().st_size < _FILE_LIMIT:
                found += _PEM.findall(file.read_text("latin-1"))
        except OSError as error:
            if explain_resource_limit(error):  # Skipping the file would change what is trusted.
                raise
    return tuple(dict.fromkeys(found))


def _usable(pems: Iterable[str]) -> tuple[str, ...]:
    return _load_each(ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), pems)


def _load_each(context: ssl.SSLContext, pems: Iterable[str]) -> tuple[str, ...]:
    """Loads the certificates that are not broken, and returns those."""
    loaded = []
    for pem in pems:
        with contextlib.suppress(ssl.SSLError):
            context.load_verify_locations(cadata=pem)
            loaded.append(pem)
    return tuple(loaded)


def _without_spaces(pem: str) -> str:
    return "".join(pem.split())


def _no_certificate(path: str) -> UsageError:
    return UsageError(
        f"the CA bundle {path} holds no readable certificate. "
        "Name a PEM file, or a directory of files that end in .pem, .crt or .cer."
    )
