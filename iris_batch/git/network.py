"""Gives a git that talks to a server the proxy and the certificates, for a read or a clone."""

import os
from collections.abc import Callable, Sequence
from typing import TypeVar

from iris_batch import urls
from iris_batch.git.errors import ReadError
from iris_batch.network.access import Access
from iris_batch.network.certificate_copies import CopyError, temporary_copy
from iris_batch.network.certificates import git_variables
from iris_batch.network.proxy import proxy_for
from iris_batch.reasons import UNTRUSTED_CERTIFICATE

_TRIES_WITH_COPY = 3

# Root certificates that did not work in this process, because the server's certificate changed.
_outdated_roots: set[str] = set()

Result = TypeVar("Result")


def with_proxy_and_certificates(
    run_git: Callable[[dict[str, str]], Result], url: str, access: Access, folder: str | None = None
) -> Result:
    """Calls `run_git` with the variables to add. Copies of certificates go to the folder."""
    if not urls.is_web(url):
        return run_git({})
    proxy = proxy_for(urls.origin(url))

    def run_with(ca_file: str | None) -> Result:
        return run_git(git_variables(ca_file) | ({"all_proxy": proxy} if proxy else {}))

    root = access.root_certificate
    if root and root not in _outdated_roots and access.token_for(url):
        try:
            return _run_with_copy(run_with, [root], folder)
        except CopyError:
            pass  # The root certificate only saves time.
        except ReadError as error:
            if error.failure.cause is not UNTRUSTED_CERTIFICATE:
                raise
            _outdated_roots.add(root)
    if access.certificates.git_needs_copy:
        return _run_with_copy(run_with, access.certificates.pems, folder)
    return run_with(access.certificates.file)


def _run_with_copy(
    run_with: Callable[[str], Result], pems: Sequence[str], folder: str | None
) -> Result:
    """Runs git with exactly these certificates, and again if their file was deleted under it."""
    for _ in range(_TRIES_WITH_COPY):
        with temporary_copy(pems, folder) as path:
            try:
                return run_with(path)
            except ReadError as error:
                if error.failure.cause is not UNTRUSTED_CERTIFICATE or os.path.exists(path):
                    raise
    raise CopyError("something deletes it at once")
