"""Runs a git command that talks to the server, with the login, the certificates and retries."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace

from iris_batch.foreach.git import GitResult, run_git
from iris_batch.foreach.limits import Limit
from iris_batch.foreach.tokens import Token, Tokens
from iris_batch.git.errors import ReadError, git_error
from iris_batch.git.login import login_by_header
from iris_batch.git.network import with_proxy_and_certificates
from iris_batch.git.redirects import following_redirects, redirect_target
from iris_batch.model import Failure
from iris_batch.network import tls_history
from iris_batch.network.access import Access
from iris_batch.network.root_certificate import RootSearch
from iris_batch.waits import Waits, backoff, new_token_retry_time

_TRIES = 3
_ROOT_SEARCH_SECONDS = 60


class GitFailed(ReadError):
    def __init__(self, result: GitResult) -> None:
        error = git_error(result.stderr, result.status)
        super().__init__(error.failure, error.http_status)
        lines = result.stderr.splitlines()
        self.own_words = "\n".join(line for line in lines if not line.startswith("remote:"))


class Remote:
    def __init__(self, access: Access, tokens: Tokens, waits: Waits, temporary_folder: str) -> None:
        """`access` has no token, since each try borrows the current one."""
        self._access = access
        self._tokens = tokens
        self._waits = waits
        self._temporary_folder = temporary_folder
        self._root_search = RootSearch(access, _ROOT_SEARCH_SECONDS)
        self._root_search.start()

    def run(
        self,
        arguments_for: Callable[[str], Sequence[str]],
        url: str,
        limit: Limit,
        *,
        trace: bool = False,
        is_worth_retrying: Callable[[ReadError], bool] = lambda _: True,
    ) -> GitResult:
        """Returns what git printed, or raises ReadError. A redirect changes the URL to use."""
        tries = 0
        while True:
            tries += 1
            with self._tokens.borrow(limit) as token:
                began = time.monotonic()
                try:
                    return self._try(arguments_for, url, token, limit, trace)
                except ReadError as error:
                    if tries == _TRIES or not is_worth_retrying(error):
                        raise
                    wait = self._wait_after(error.failure, token, began, tries)
                    if wait is None or wait >= limit.seconds_left():
                        raise
            limit.sleep(wait)

    def _try(
        self,
        arguments_for: Callable[[str], Sequence[str]],
        first_url: str,
        token: Token,
        limit: Limit,
        trace: bool,
    ) -> GitResult:
        access = replace(self._access, token=token.text, root_certificate=self._root_search.found)

        def run_at(url: str) -> GitResult:
            def run_with(variables: dict[str, str]) -> GitResult:
                variables |= login_by_header(url, access)
                if trace:
                    variables["GIT_TRACE_PACKET"] = "1"
                result = run_git(arguments_for(url), limit, variables)
                if result.status:
                    error = GitFailed(result)
                    error.failure = tls_history.reconsidered(error.failure, url)
                    raise error
                tls_history.record_reply(url)
                return result

            return with_proxy_and_certificates(run_with, url, access, self._temporary_folder)

        def find_target(url: str) -> str:
            return limit.call(lambda: redirect_target(url, access))

        return following_redirects(first_url, run_at, find_target)

    def _wait_after(self, failure: Failure, token: Token, began: float, tries: int) -> float | None:
        """Returns the seconds until the next try, or None if another try cannot help."""
        if failure.is_final:
            return None
        if not failure.is_refusal:
            is_throttled = failure.reason == "throttled"
            first = self._waits.after_throttle if is_throttled else self._waits.after_error
            return backoff(first, tries)
        login_time = token.obtained_at if token.text else None
        if retry_time := new_token_retry_time(began, login_time, self._waits):
            return retry_time - time.monotonic()
        if failure.reason == "auth" and self._tokens.replace_rejected(token):
            return 0
        return None
