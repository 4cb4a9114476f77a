"""Downloads a repository, and tries again as long as that can help."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import replace

from iris_batch import waits
from iris_batch.errors import JobFailed
from iris_batch.foreach.clone import one_try
from iris_batch.foreach.clone.outages import Outages
from iris_batch.foreach.clone.tokens import Token, Tokens
from iris_batch.git.errors import ReadError, refuse_if_not_git
from iris_batch.git.remote import Remote
from iris_batch.model import Cloned, Failure
from iris_batch.network.certificate_copies import CopyError
from iris_batch.network.root_certificate import RootSearch
from iris_batch.process.limits import Limit, TimeIsUp
from iris_batch.reasons import advice
from iris_batch.settings.load import Settings

MANY_CLONES = 100

_TRIES = 3
_ROOT_SEARCH_SECONDS = 60


class Server:
    """Any thread may use it."""

    def __init__(
        self,
        settings: Settings,
        tokens: Tokens,
        *,
        urls_to_probe: Sequence[str],
        clone_count: int,
        temporary_folder: str,
        budget_left: Callable[[], float],
    ) -> None:
        self._tokens = tokens
        self._timeout = math.ceil(settings.timeout)
        self._temporary_folder = temporary_folder
        # Protocol 0 saves one of a clone's five round trips, but lists every pull request's ref.
        # So it suits a whole organization, which is mostly small repositories, but not the
        # few busy ones of a usual night.
        self._protocol = 0 if clone_count >= MANY_CLONES else 2
        self._access = tokens.connection.access(token="")
        self._root_search = RootSearch(self._access, _ROOT_SEARCH_SECONDS)
        self._root_search.start()
        self._outages = Outages(
            urls=urls_to_probe,
            read_branches=self._read_branches,
            timeout=self._timeout,
            patience=settings.patience,
            budget_left=budget_left,
        )

    def download(self, url: str, path: str, limit: Limit, *, is_update: bool = False) -> Cloned:
        """Makes a bare clone at the path, or updates the one that is there. Raises JobFailed."""
        try:
            return self._download_with_retries(url, path, limit, is_update)
        except CopyError as error:
            raise JobFailed("clone failed: unknown", str(error), may_be_local=True) from None
        except ReadError as error:
            failure = error.failure
            # The advice for other reasons names flags that only `snapshot` has.
            remedy = f" - {advice(failure.reason, failure.detail)}" if failure.is_refusal else ""
            has_remote_cause = error.http_status or failure.is_refusal or failure.cause
            raise JobFailed(
                f"clone failed: {failure.reason}",
                failure.detail + remedy,
                may_be_local=not has_remote_cause
                and failure.reason not in ("timeout", "throttled"),
            ) from None

    def _download_with_retries(self, url: str, path: str, limit: Limit, is_update: bool) -> Cloned:
        tries = uncounted_tries = 0
        previous: Failure | None = None
        while True:
            error: ReadError | TimeIsUp
            with self._tokens.borrow(limit) as token:
                began, used_before = time.monotonic(), limit.seconds_used()
                # The last try may stall, since a server can be slow to begin a large clone.
                silence = None if tries == _TRIES - 1 else self._timeout
                remote = self._remote(url, token, limit, silence)
                try:
                    if is_update:
                        cloned = one_try.fetch(remote, path, limit)
                    else:
                        cloned = one_try.clone(remote, path, self._protocol, limit)
                    self._outages.has_worked(url)
                    return cloned
                except (ReadError, TimeIsUp) as raised:
                    error = raised

            may_be_outage = isinstance(error, TimeIsUp) or error.failure.may_be_an_outage
            may_go_uncounted = may_be_outage and uncounted_tries < waits.MOST_UNCOUNTED_FAILURES
            if may_go_uncounted and self._outages.wait_if_down(url, began, limit):
                uncounted_tries += 1
                limit.set_back_to(used_before)
                continue

            tries += 1
            if isinstance(error, TimeIsUp) or tries == _TRIES:
                raise error
            if error.failure.reason == "timeout":  # The connection was silent.
                limit.set_back_to(used_before)
            wait = _wait_after(error.failure, previous, token, began, tries)
            if wait is None or wait >= limit.seconds_left():
                raise error
            previous = error.failure
            limit.sleep(wait)

    def _read_branches(self, url: str, limit: Limit) -> None:
        """Is the probe for an outage. It needs no new token, since a refusal is an answer too."""
        with self._tokens.borrow_as_it_is() as token:
            refs, trace = self._remote(url, token, limit, None).run(["ls-remote", "--heads"])
        refuse_if_not_git(bool(refs), trace)

    def _remote(self, url: str, token: Token, limit: Limit, silence: int | None) -> Remote:
        access = replace(self._access, token=token.text, root_certificate=self._root_search.found)
        return Remote(url, access, silence, limit, is_traced=True, folder=self._temporary_folder)


def _wait_after(
    failure: Failure, previous: Failure | None, token: Token, began: float, tries: int
) -> float | None:
    """Returns the seconds until the next try, or None if another try cannot help."""
    if failure.reason == "auth":
        token.was_rejected()
    now = time.monotonic()
    next_try = waits.retry_time(
        failure,
        previous,
        attempts=tries,
        started=began,
        ended=now,
        login_time=token.obtained_at if token.text else None,
        waits=waits.WAITS,
    )
    return None if next_try is None else next_try - now
