"""Sends the GraphQL query, with a limit on the time and on the size of the reply."""

import queue
import threading
import time

import requests

from iris_batch.github import query
from iris_batch.github.query import Page, PageError, Reply
from iris_batch.network import session as network
from iris_batch.reasons import TLS_HINT
from iris_batch.settings.load import Settings

_REPLY_LIMIT = 8 * 2**20  # A page is about 20 KiB.
_CHECK_SECONDS = 5


class Client:
    def __init__(self, organization: str, settings: Settings) -> None:
        self._organization = organization
        self._settings = settings
        self._session = network.Session(settings.ca_bundle)

    def page(self, after: str | None, size: int, timeout: float | None = None) -> Page:
        timeout = timeout or self._settings.timeout
        variables = {"login": self._organization, "first": size, "after": after}
        # requests times each socket read alone, so a trickling server needs a limit from outside.
        answer: queue.SimpleQueue[Reply | PageError] = queue.SimpleQueue()
        threading.Thread(
            target=lambda: answer.put(self._post(variables, timeout + 1)), daemon=True
        ).start()
        try:
            reply = answer.get(timeout=timeout)
        except queue.Empty:
            raise PageError("heavy", f"no complete reply within {timeout:g} s") from None
        if isinstance(reply, PageError):
            raise reply
        return query.interpret(reply, self._settings.github_url, time.time())

    def rejects_token(self) -> bool:
        try:
            self.page(None, 1, _CHECK_SECONDS)
        except PageError as error:
            return error.trouble == "unauthorized"
        return False

    def _post(self, variables: object, timeout: float) -> Reply | PageError:
        url = self._settings.graphql_url
        headers = {
            "Authorization": f"Bearer {self._settings.token}",
            "X-Github-Next-Global-ID": "1",  # Ids in one stable format, since diff joins on them.
        }
        payload = {"query": query.QUERY, "variables": variables}
        try:
            with self._session.call(
                "POST", url, json=payload, headers=headers, timeout=timeout
            ) as response:
                body = network.read_body(response, _REPLY_LIMIT)
        except (requests.RequestException, ValueError) as error:
            if "CERTIFICATE_VERIFY_FAILED" in str(error):
                return PageError("final", f"{TLS_HINT} ({_root_cause(error)})")
            return PageError(
                "transient", f"cannot reach {url}; check it and any proxy ({_root_cause(error)})"
            )
        return Reply(response.status_code, response.headers, body)


def _root_cause(error: BaseException) -> BaseException:
    while deeper := error.__cause__ or error.__context__:
        error = deeper
    return error
