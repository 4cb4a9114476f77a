"""GitHub's GraphQL API: the query, and what a reply means. No IO.

https://docs.github.com/en/graphql/overview/rate-limits-and-query-limits-for-the-graphql-api
"""

import json
import re
from dataclasses import dataclass, replace
from typing import Any, Literal

from iris_batch import urls
from iris_batch.errors import IrisError
from iris_batch.model import Reply, Repository
from iris_batch.reasons import PROXY_HINT
from iris_batch.retry import number, retry_after, seconds_until
from iris_batch.settings import values

# Only the order of creation survives pushes and renames during paging.
QUERY = """
query($login: String!, $first: Int!, $after: String) {
  repositoryOwner(login: $login) {
    login
    repositories(
      first: $first, after: $after, ownerAffiliations: [OWNER]
      orderBy: {field: CREATED_AT, direction: ASC}
    ) {
      totalCount
      pageInfo { hasNextPage endCursor }
      nodes { id name pushedAt diskUsage isArchived isFork isEmpty }
    }
  }
}
"""

_FORBIDDEN = (
    "give the token the Metadata and Contents permissions, and authorize it and this address"
)

# heavy: a smaller page may help. unauthorized and refused: final, unless the token is fresh.
Trouble = Literal["transient", "heavy", "rate_limited", "quota", "unauthorized", "refused", "final"]


class PageError(IrisError):
    """The message may quote the server: clean it before it is shown."""

    def __init__(self, trouble: Trouble, message: str, wait: float | None = None) -> None:
        super().__init__(message)
        self.trouble = trouble
        self.wait = wait  # Seconds, when the server names them.


@dataclass(frozen=True)
class Page:
    organization: str
    expected: int
    repositories: tuple[Repository, ...]
    holes: tuple[str, ...]  # For each null node, what GitHub said of it.
    has_next: bool
    cursor: str | None
    is_public_only: bool = False  # The token is a classic one without the scope `repo`.


def interpret(reply: Reply, github_url: str) -> Page:
    """Raises PageError for anything but a usable page."""
    try:
        document = json.loads(reply.body)
    except (ValueError, RecursionError):
        document = None
    document = document if isinstance(document, dict) else {}
    errors = document.get("errors")
    errors = [e for e in errors if isinstance(e, dict)] if isinstance(errors, list) else []
    types = {str(error.get("type")) for error in errors}
    said = str(next((e["message"] for e in [*errors, document] if e.get("message")), ""))

    _raise_for_limit(reply, types, said)
    _raise_for_status(reply, types, said)
    if "RESOURCE_LIMITS_EXCEEDED" in types:  # The null nodes of such a page are not real holes.
        raise PageError("heavy", f"the page was too heavy: {said}")
    if document.get("data") == {"repositoryOwner": None} and types <= {"NOT_FOUND"}:
        raise PageError("final", "GitHub knows no such organization or user; check the spelling")
    try:
        page = _page(document["data"]["repositoryOwner"], errors, github_url)
    except (KeyError, TypeError, ValueError):
        if types & {"FORBIDDEN", "INSUFFICIENT_SCOPES"}:
            raise PageError("final", f"{_FORBIDDEN}: {said}") from None
        if said:
            raise PageError("heavy", f"GitHub gave no page: {said}") from None
        raise PageError("transient", "the reply is cut off, or is not a page of GraphQL") from None
    scopes = reply.headers.get("x-oauth-scopes", "repo")  # Other kinds of token send none.
    return replace(page, is_public_only="repo" not in scopes.replace(",", " ").split())


def _raise_for_limit(reply: Reply, types: set[str], said: str) -> None:
    # The status and the body decide: a 401 and a good page can also say that nothing remains.
    status, headers = reply.status, reply.headers
    text = said or (reply.body[:4096].decode(errors="replace") if status == 403 else "")
    if not (
        status == 429
        or (status == 403 and "retry-after" in headers)
        or (status in (200, 403) and re.search(r"rate limit|secondary rate", text, re.I))
        or types & {"RATE_LIMITED", "RATE_LIMIT"}
    ):
        return
    wait, reset = retry_after(headers), number(headers.get("x-ratelimit-reset", ""))
    if wait is None and reset is not None and headers.get("x-ratelimit-remaining") == "0":
        raise PageError("quota", "GitHub's API rate limit is spent", seconds_until(reset, headers))
    raise PageError("rate_limited", "GitHub's API rate limit is reached", wait)


def _raise_for_status(reply: Reply, types: set[str], said: str) -> None:
    status = reply.status
    what = f"HTTP {status}: {said}" if said else f"HTTP {status}"
    if status == 200:
        return
    if status == 401:
        raise PageError("unauthorized", f"GitHub rejects the token; use a valid one ({what})")
    if status in (403, 404):
        trouble: Trouble = "final" if "FORBIDDEN" in types else "refused"
        remedy = _FORBIDDEN if status == 403 else "check --github-url, --graphql-url and the token"
        raise PageError(trouble, f"{remedy} ({what})")
    if status >= 500 or status == 408:
        wait = retry_after(reply.headers)
        raise PageError("heavy" if status in (502, 504) else "transient", what, wait)
    remedy = PROXY_HINT if status == 407 else "check --github-url and --graphql-url"
    raise PageError("final", f"{remedy} ({what})")


def _page(owner: Any, errors: list[dict[str, Any]], github_url: str) -> Page:
    login, connection = _field(owner, "login", str), owner["repositories"]
    expected = _field(connection, "totalCount", int)
    nodes = _field(connection, "nodes", list)
    has_next = _field(connection["pageInfo"], "hasNextPage", bool)
    cursor = _field(connection["pageInfo"], "endCursor", str, type(None))
    if not values.LOGIN.fullmatch(login):
        raise ValueError(login)
    repositories = tuple(_repository(node, login, github_url) for node in nodes if node is not None)
    holes = tuple(_hole(index, errors) for index, node in enumerate(nodes) if node is None)
    return Page(login, expected, repositories, holes, has_next, cursor)


def _repository(node: Any, login: str, github_url: str) -> Repository:
    name = _field(node, "name", str)
    return Repository(
        github_id=_field(node, "id", str),
        name=name,
        remote_url=urls.remote_url(github_url, login, name),
        pushed_at=_field(node, "pushedAt", str, type(None)),
        disk_kb=_field(node, "diskUsage", int, type(None)),
        archived=_field(node, "isArchived", bool),
        fork=_field(node, "isFork", bool),
        empty=_field(node, "isEmpty", bool),
    )


def _field(parent: Any, key: str, *types: type) -> Any:
    if type(parent[key]) not in types:
        raise TypeError(key)
    return parent[key]


def _hole(index: int, errors: list[dict[str, Any]]) -> str:
    for error in errors:
        path = error.get("path")
        if not isinstance(path, list) or index in path:
            return f"GitHub gave a null node: {error.get('message')}"
    return "GitHub gave a null node"
