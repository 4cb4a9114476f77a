"""The errors of GitHub's API, and the replies that mean the same for every request. No IO.

https://docs.github.com/en/graphql/overview/rate-limits-and-query-limits-for-the-graphql-api
"""

import json
import re
from dataclasses import dataclass
from typing import Any

from iris_batch.errors import IrisError
from iris_batch.model import Reply
from iris_batch.network.headers import retry_after, seconds_until_reset

ALLOW_LIST_WORDS = "IP allow list"  # GitHub's, in the REST API and in GraphQL alike.
ALLOW_LIST_REMEDY = (
    "the IP allow list of the organization or its enterprise refuses this machine; have an owner "
    "add this machine's address, or run on a machine that is on the list"
)


class ApiError(IrisError):
    """A request failed. It is not retried, unless a subclass says so.

    The message may quote the server, so clean it before showing it.
    """


class NoAccess(ApiError):
    """The token may not see the organization."""

    kind = "access"


class Refused(NoAccess):
    """The server said no. It is retried while the token is new."""


class TokenRejected(Refused):
    """The server answered 401. It is retried once even if the token is not new."""


class TemporaryError(ApiError):
    """It is retried after a wait."""

    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after  # In seconds, if the server names them.


class MayBeWrongUrl(TemporaryError):
    """The name does not resolve, the connection is refused, or TLS fails."""


class TooHeavy(TemporaryError):
    """The server could not finish the request, so a smaller one may help."""


class TimedOut(TooHeavy):
    """No complete reply came within the time limit."""


class RateLimited(TemporaryError):
    pass


class QuotaSpent(RateLimited):
    """The hourly rate limit is used up. Its end is known, so --patience does not apply."""


@dataclass(frozen=True)
class Body:
    """The JSON body of a reply. A body that is not a JSON object counts as an empty one."""

    document: dict[str, Any]
    errors: list[dict[str, Any]]  # GraphQL's.

    @property
    def error_types(self) -> set[str]:
        return {str(error.get("type")) for error in self.errors}

    @property
    def message(self) -> str:
        messages = [part.get("message") for part in (*self.errors, self.document)]
        return str(next(filter(None, messages), ""))


def parse_body(reply: Reply) -> Body:
    try:
        document = json.loads(reply.body)
    except (ValueError, RecursionError):
        document = None
    if not isinstance(document, dict):
        return Body({}, [])
    errors = document.get("errors")
    if not isinstance(errors, list):
        return Body(document, [])
    return Body(document, [error for error in errors if isinstance(error, dict)])


def describe(reply: Reply, body: Body) -> str:
    return f"HTTP {reply.status}: {body.message}" if body.message else f"HTTP {reply.status}"


def raise_if_temporary(reply: Reply, body: Body) -> None:
    """Raises for a rate limit and for a server's error."""
    wait = retry_after(reply.headers)
    if _is_rate_limit(reply, body):
        until_reset = seconds_until_reset(reply.headers)
        if wait is None and until_reset is not None:
            raise QuotaSpent("GitHub's hourly API rate limit is used up", until_reset)
        raise RateLimited("GitHub's API rate limit is reached", wait)
    if reply.status in (502, 504):
        raise TooHeavy(describe(reply, body), wait)
    if reply.status >= 500 or reply.status == 408:
        raise TemporaryError(describe(reply, body), wait)


def raise_if_address_refused(reply: Reply, body: Body) -> None:
    """Raises if the cause of a failed request is an IP allow list, and so not the login."""
    if any(map(is_about_allow_list, (*body.errors, body.document))):
        raise NoAccess(f"{ALLOW_LIST_REMEDY} ({describe(reply, body)})")


def is_about_allow_list(error: dict[str, Any]) -> bool:
    return ALLOW_LIST_WORDS in str(error.get("message"))


def _is_rate_limit(reply: Reply, body: Body) -> bool:
    # The x-ratelimit headers prove nothing: a 401 and a good page can also say that 0 remain.
    if reply.status == 429 or body.error_types & {"RATE_LIMITED", "RATE_LIMIT"}:
        return True
    words = re.compile(r"rate limit|secondary rate", re.IGNORECASE)
    if reply.status == 403:
        text = body.message or reply.body[:4096].decode(errors="replace")
        return "retry-after" in reply.headers or bool(words.search(text))
    return reply.status == 200 and bool(words.search(body.message))
