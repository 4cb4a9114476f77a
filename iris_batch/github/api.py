"""Sends requests to GitHub's API, with limits on their time and on the size of the reply."""

import socket
import ssl
from collections.abc import Callable, Mapping
from concurrent.futures import Future, wait
from dataclasses import dataclass, field
from typing import TypeVar

import requests

from iris_batch.errors import explain_resource_limit
from iris_batch.github.errors import ApiError, MayBeWrongUrl, TemporaryError, TimedOut
from iris_batch.model import Reply, timed_out
from iris_batch.network.certificates import Certificates
from iris_batch.network.session import Session
from iris_batch.process.limits import start_call
from iris_batch.reasons import connection_cause

_REPLY_LIMIT = 8 * 2**20  # A page of the listing is about 20 KiB.
# A UnicodeError is for a name that cannot even be looked up, such as one with two dots in a row.
_SIGNS_OF_A_WRONG_URL = (socket.gaierror, UnicodeError, ConnectionRefusedError, ssl.SSLError)

Result = TypeVar("Result")


@dataclass(frozen=True)
class Request:
    """One request. It cannot be sent twice."""

    method: str
    url: str
    bearer: str = field(repr=False)
    payload: object = None
    headers: Mapping[str, str] = field(default_factory=dict)
    # The reply arrives here, even if the caller has stopped waiting for it.
    reply: Future[Reply] = field(default_factory=Future)


class Api:
    """Keeps one connection open between requests. Only one thread may use it at a time."""

    def __init__(self, certificates: Certificates) -> None:
        self._certificates = certificates
        self._idle_session: Session | None = None

    def call(
        self, request: Request, interpret: Callable[[Reply], Result], timeout: float
    ) -> Result:
        """Sends the request once, and returns what `interpret` makes of the reply."""
        session = self._idle_session or Session(self._certificates)
        self._idle_session = None
        # requests times each read of the socket alone, so a server that sends a byte now and then
        # needs a limit from outside. A daemon thread can be left behind when that limit passes.
        start_call(lambda: _send(session, request, timeout + 1), request.reply)
        if not wait([request.reply], timeout).done:
            raise TimedOut(timed_out(timeout).detail)
        result = interpret(request.reply.result())
        self._idle_session = session  # Only after a reply that was understood: see Session.
        return result


def _send(session: Session, request: Request, timeout: float) -> Reply:
    headers = {"Authorization": f"Bearer {request.bearer}", **request.headers}
    try:
        return session.fetch(
            request.method,
            request.url,
            _REPLY_LIMIT,
            json=request.payload,
            headers=headers,
            timeout=timeout,
        )
    except (requests.RequestException, ValueError) as error:
        raise _unreachable(request.url, error) from None


def _unreachable(url: str, error: Exception) -> ApiError:
    innermost = _innermost(error)
    if message := explain_resource_limit(innermost):
        return ApiError(message)
    if cause := connection_cause(str(error)):
        message = f"{cause.remedy} ({innermost})"
        return ApiError(message) if cause.is_final else MayBeWrongUrl(message)
    message = f"cannot reach {url}; check it and any proxy ({innermost})"
    if isinstance(innermost, _SIGNS_OF_A_WRONG_URL):
        return MayBeWrongUrl(message)
    return TemporaryError(message)


def _innermost(error: BaseException) -> BaseException:
    while inner := error.__cause__ or error.__context__:
        error = inner
    return error
