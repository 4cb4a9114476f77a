"""Runs one git command that talks to the server, with the login and the certificates."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from iris_batch.foreach.child import NoOutput
from iris_batch.foreach.git import GitFailed, GitResult, run_git
from iris_batch.foreach.limits import Limit
from iris_batch.git.environment import give_up_if_slower
from iris_batch.git.errors import ReadError
from iris_batch.git.login import login_by_header
from iris_batch.git.network import with_proxy_and_certificates
from iris_batch.git.redirects import following_redirects, redirect_target
from iris_batch.model import Failure
from iris_batch.network import tls_history
from iris_batch.network.access import Access
from iris_batch.network.root_certificate import RootSearch

# Gives git's arguments for a URL, which a redirect can change.
ArgumentsFor = Callable[[str], Sequence[str]]

_ROOT_SEARCH_SECONDS = 60
_NEXT_TO_NOTHING = 100  # In bytes a second. A server's keep-alives stay far below it.


class Remote:
    def __init__(self, access: Access, temporary_folder: str) -> None:
        """`access` has no token, since each try borrows the current one."""
        self._access = access
        self._temporary_folder = temporary_folder
        self._root_search = RootSearch(access, _ROOT_SEARCH_SECONDS)
        self._root_search.start()

    def run(
        self,
        arguments_for: ArgumentsFor,
        *,
        url: str,
        token: str,
        limit: Limit,
        longest_silence: int | None = None,
    ) -> GitResult:
        """Returns what git printed, with a trace of its packets in stderr, or raises ReadError."""
        access = replace(self._access, token=token, root_certificate=self._root_search.found)

        def run_at(url: str) -> GitResult:
            def run_with(variables: dict[str, str]) -> GitResult:
                variables |= login_by_header(url, access)
                result = _run_traced(arguments_for(url), variables, limit, longest_silence)
                if result.status:
                    error = GitFailed(result)
                    error.failure = tls_history.reconsidered(error.failure, url)
                    raise error
                tls_history.record_reply(url)
                return result

            return with_proxy_and_certificates(run_with, url, access, self._temporary_folder)

        def find_target(url: str) -> str:
            return limit.call(lambda: redirect_target(url, access))

        return following_redirects(url, run_at, find_target)


def _run_traced(
    arguments: Sequence[str], variables: dict[str, str], limit: Limit, longest_silence: int | None
) -> GitResult:
    # git's own limit on silence does not cover a TLS handshake. The trace shows the first reply.
    variables = variables | {"GIT_TRACE_PACKET": "1"}
    if longest_silence:
        variables |= give_up_if_slower(_NEXT_TO_NOTHING, longest_silence)
    try:
        return run_git(arguments, limit, variables, first_output_within=longest_silence or math.inf)
    except NoOutput:
        raise ReadError(Failure("timeout", f"no reply within {longest_silence} s")) from None
