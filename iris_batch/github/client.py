"""Sends the GraphQL query, with a limit on the time and on the size of the reply."""

import requests

from iris_batch.errors import explain_resource_limit
from iris_batch.github import query
from iris_batch.github.query import Page, PageError
from iris_batch.model import Reply
from iris_batch.network.session import Session, in_background
from iris_batch.reasons import hopeless, timed_out
from iris_batch.settings.load import Settings

_REPLY_LIMIT = 8 * 2**20  # A page is about 20 KiB.


class Client:
    """For one thread at a time."""

    def __init__(self, organization: str, settings: Settings) -> None:
        self._organization = organization
        self._settings = settings
        self._kept: Session | None = None

    def page(self, after: str | None, size: int, timeout: float) -> Page:
        variables = {"login": self._organization, "first": size, "after": after}
        session, self._kept = self._kept or Session(self._settings.ca_bundle), None
        try:
            reply = in_background(lambda: self._post(session, variables, timeout + 1)).result(
                timeout
            )
        except TimeoutError:
            raise PageError("heavy", timed_out(timeout).detail) from None
        page = query.interpret(reply, self._settings.github_url)
        self._kept = session  # Only now is the exchange understood.
        return page

    def _post(self, session: Session, variables: object, timeout: float) -> Reply:
        url = self._settings.graphql_url
        headers = {
            "Authorization": f"Bearer {self._settings.token}",
            "X-Github-Next-Global-ID": "1",  # Ids in one stable format, since diff joins on them.
        }
        payload = {"query": query.QUERY, "variables": variables}
        try:
            return session.fetch(
                "POST", url, _REPLY_LIMIT, json=payload, headers=headers, timeout=timeout
            )
        except (requests.RequestException, ValueError) as error:
            raise unreachable(url, error) from None


def unreachable(url: str, error: Exception) -> PageError:
    cause = _root_cause(error)
    if refused := explain_resource_limit(cause):
        return PageError("final", refused)
    if hint := hopeless(str(error)):
        return PageError("final", f"{hint} ({cause})")
    return PageError("transient", f"cannot reach {url}; check it and any proxy ({cause})")


def _root_cause(error: BaseException) -> BaseException:
    while deeper := error.__cause__ or error.__context__:
        error = deeper
    return error
