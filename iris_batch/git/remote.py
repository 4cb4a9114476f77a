"""Runs a git command that talks to a server, with the login, the proxy and the certificates."""

import functools
import math
import os
from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import urljoin

import requests

from iris_batch import urls
from iris_batch.git.errors import ReadError, reply_error, unusable_reply
from iris_batch.git.login import header_settings, helper_settings, read_settings
from iris_batch.git.run import GitResult, run_git
from iris_batch.model import Failure
from iris_batch.network.access import Access
from iris_batch.network.certificate_copies import CopyError, temporary_copy
from iris_batch.network.certificates import git_variables
from iris_batch.network.proxy import proxy_for
from iris_batch.network.session import Session
from iris_batch.process.limits import Limit
from iris_batch.reasons import UNTRUSTED_CERTIFICATE
from iris_batch.secrets import git_headers

_MAX_REDIRECTS = 3
_REDIRECT_STATUSES = (301, 302, 303, 307, 308)
_DISCOVERY = "/info/refs?service=git-upload-pack"
_NEXT_TO_NOTHING = 100  # In bytes a second. A server's keep-alives stay far below it.
_TRIES_WITH_COPY = 3

# Root certificates that did not work in this process, because the server's certificate changed.
_outdated_roots: set[str] = set()


@dataclass(frozen=True)
class Remote:
    """One repository on a server, for one try."""

    url: str
    access: Access
    longest_silence: int | None  # In seconds.
    limit: Limit | None = None  # None for a read, as for `run_git`.
    is_traced: bool = False  # Then stderr shows each packet, and so whether git has answered.
    folder: str | None = None  # For copies of certificates.
    may_push: bool = False  # Then only the credential helper has the token.

    def run(self, command: Sequence[str], *operands: str) -> GitResult:
        """Runs `git COMMAND -- URL OPERANDS`, or raises ReadError.

        It follows redirects in place of git, which would take the token along.
        """
        url = self.url
        for _ in range(_MAX_REDIRECTS + 1):
            try:
                return self._run_with_certificates([*command, "--", url, *operands], url)
            except ReadError as error:
                if error.http_status not in _REDIRECT_STATUSES:
                    raise
            ask = functools.partial(_redirect_target, url, self.access)
            url = self.limit.call(ask) if self.limit else ask()
        raise unusable_reply(f"more than {_MAX_REDIRECTS} redirects; check --github-url")

    def _run_with_certificates(self, arguments: list[str], url: str) -> GitResult:
        root, certificates = self.access.root_certificate, self.access.certificates
        if root and root not in _outdated_roots and self.access.token_for(url):
            try:
                return self._run_with_copy(arguments, url, [root])
            except CopyError:
                pass  # The root certificate only saves time.
            except ReadError as error:
                if error.failure.cause is not UNTRUSTED_CERTIFICATE:
                    raise
                _outdated_roots.add(root)
        if certificates.git_needs_copy and urls.is_web(url):
            return self._run_with_copy(arguments, url, certificates.pems)
        return self._run(arguments, url, certificates.file)

    def _run_with_copy(self, arguments: list[str], url: str, pems: Sequence[str]) -> GitResult:
        """Runs git with exactly these certificates, and again if their file is deleted under it."""
        for _ in range(_TRIES_WITH_COPY):
            with temporary_copy(pems, self.folder) as path:
                try:
                    return self._run(arguments, url, path)
                except ReadError as error:
                    if error.failure.cause is not UNTRUSTED_CERTIFICATE or os.path.exists(path):
                        raise
        raise CopyError("something deletes it at once")

    def _run(self, arguments: list[str], url: str, ca_file: str | None) -> GitResult:
        variables, settings = git_variables(ca_file), []
        if urls.is_web(url) and (proxy := proxy_for(urls.origin(url))):
            variables["all_proxy"] = proxy
        if self.is_traced:
            variables["GIT_TRACE_PACKET"] = "1"
        if self.longest_silence:
            variables["GIT_HTTP_LOW_SPEED_LIMIT"] = str(_NEXT_TO_NOTHING)
            variables["GIT_HTTP_LOW_SPEED_TIME"] = str(self.longest_silence)
        token = self.access.token_for(url)
        if token and self.may_push:
            variables["IRIS_GIT_TOKEN"] = token
            settings = helper_settings(url, "IRIS_GIT_TOKEN")
        elif token and self.limit:  # Of the others, only a clone has a limit.
            settings = header_settings(url, token)
        elif token:
            variables["IRIS_GIT_TOKEN"] = token
            settings = read_settings(url, token, "IRIS_GIT_TOKEN", self.access.git_version)
        # git's own limit does not cover a silent TLS handshake. The trace shows the first reply.
        seconds = self.longest_silence if self.is_traced and self.longest_silence else math.inf
        return run_git(
            arguments, self.limit, settings=settings, variables=variables, reply_within=seconds
        )


def _redirect_target(url: str, access: Access) -> str:
    """Asks the server where it redirects to, since git does not say."""
    headers = git_headers(access.token_for(url))
    try:
        with Session(access.certificates) as session:
            reply = session.fetch("GET", url + _DISCOVERY, 0, headers=headers)
        if reply.status >= 400:
            raise reply_error(reply)
        target = urljoin(url + _DISCOVERY, reply.headers.get("location", ""))
        if target.endswith(_DISCOVERY):
            return urls.web_url(target.removesuffix(_DISCOVERY))
    except requests.RequestException as error:
        raise ReadError(Failure("network", f"cannot follow a redirect: {error}")) from None
    except ValueError:
        pass
    raise unusable_reply("redirected to something that is not a git remote over https")
