"""Runs `git ls-remote` with the token, the proxy and the certificates of the cycle."""

import os
from collections.abc import Sequence

from iris_batch import urls
from iris_batch.git_environment import git_environment
from iris_batch.network.access import Access
from iris_batch.network.certificate_copies import CopyError, temporary_copy
from iris_batch.network.certificates import git_variables
from iris_batch.network.proxy import proxy_for
from iris_batch.readers.errors import ReadError
from iris_batch.readers.git_process import GitOutput, run_git
from iris_batch.reasons import UNTRUSTED_CERTIFICATE

# git appends the action to this command, and the comment sign drops it.
_CREDENTIAL_HELPER = r"""!printf 'username=x-access-token\npassword=%s\n' "$IRIS_GIT_TOKEN" #"""
_TRIES_WITH_COPY = 3

# Root certificates that did not work in this worker, because the server's certificate changed.
_outdated_roots: set[str] = set()


def ls_remote(
    url: str, access: Access, timeout: float, *options: str, trace: bool = False
) -> GitOutput:
    """Returns what git printed, or raises ReadError. The caller enforces the timeout."""
    command = ["git", *_config_options(url, access, timeout), "ls-remote", *options, "--", url]
    env = git_environment() | {"IRIS_GIT_TOKEN": access.token_for(url)}
    if trace:
        env["GIT_TRACE_PACKET"] = "1"
    if not urls.is_web(url):
        return run_git(command, env)
    if proxy := proxy_for(urls.origin(url)):
        env["all_proxy"] = proxy

    root = access.root_certificate
    if root and root not in _outdated_roots and access.token_for(url):
        try:
            return _run_with_copy(command, env, [root])
        except CopyError:
            pass  # The root certificate only saves time.
        except ReadError as error:
            if error.failure.cause is not UNTRUSTED_CERTIFICATE:
                raise
            _outdated_roots.add(root)
    if access.certificates.git_needs_copy:
        return _run_with_copy(command, env, access.certificates.pems)
    return run_git(command, env | git_variables(access.certificates.file))


def _run_with_copy(command: list[str], env: dict[str, str], pems: Sequence[str]) -> GitOutput:
    """Runs git with exactly these certificates, and again if their file was deleted under it."""
    for _ in range(_TRIES_WITH_COPY):
        with temporary_copy(pems) as path:
            try:
                return run_git(command, env | git_variables(path))
            except ReadError as error:
                if error.failure.cause is not UNTRUSTED_CERTIFICATE or os.path.exists(path):
                    raise
    raise CopyError("something deletes it at once")


def _config_options(url: str, access: Access, timeout: float) -> list[str]:
    config = ["credential.helper="]  # Resets the list, so that no other helper stores the token.
    if access.token_for(url):
        config += [
            f"credential.{urls.origin(url)}.helper={_CREDENTIAL_HELPER}",
            "http.proactiveAuth=basic",  # Saves the round trip of a 401, from git 2.46.
            "http.followRedirects=false",  # git would send the token on to the new host.
        ]
    # Ends a stalled git even if its worker and the main process are killed together.
    config += ["http.lowSpeedLimit=1", f"http.lowSpeedTime={int(timeout) + 2}"]
    return [word for entry in config for word in ("-c", entry)]
