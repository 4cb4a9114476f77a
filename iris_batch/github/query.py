"""The GraphQL query for one page of repositories, and what its reply means. No IO."""

from dataclasses import dataclass, replace
from typing import Any

from iris_batch import urls
from iris_batch.github.errors import (
    ALLOW_LIST_REMEDY,
    ALLOW_LIST_WORDS,
    ApiError,
    Body,
    NoAccess,
    Refused,
    TemporaryError,
    TokenRejected,
    TooHeavy,
    describe,
    is_about_allow_list,
    parse_body,
    raise_if_address_refused,
    raise_if_temporary,
)
from iris_batch.model import Reply, Repository
from iris_batch.network.access import Access
from iris_batch.reasons import PROXY_REFUSAL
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
      nodes {
        id name pushedAt diskUsage isArchived isFork isPrivate isEmpty defaultBranchRef { name }
      }
    }
  }
}
"""

_GIVE_PERMISSIONS = (
    "give the token the Metadata and Contents permissions, and check SAML and the IP allow list"
)
_NOT_QUOTED = "its message may name a private repository; run without --no-private to see it"
_TOKENS_WITH_SCOPES = ("ghp_", "gho_")  # Classic and OAuth tokens.


@dataclass(frozen=True, kw_only=True)
class Page:
    organization: str
    expected: int  # GitHub's count of all the organization's repositories.
    repositories: tuple[Repository, ...]
    null_nodes: tuple[str, ...] = ()  # For each, what GitHub said about it.
    has_next: bool = False
    cursor: str | None = None
    is_public_only: bool = False  # The token has scopes, and `repo` is not among them.


def interpret(reply: Reply, access: Access, *, may_name_private: bool = True) -> Page:
    """Returns the page in the reply, or raises ApiError."""
    body = parse_body(reply)
    raise_if_temporary(reply, body)
    if not may_name_private:
        body = _without_words_about_repositories(body)
    _raise_for_status(reply, body, access)
    if "RESOURCE_LIMITS_EXCEEDED" in body.error_types:  # Its null nodes are not real ones.
        raise TooHeavy(f"the page was too heavy: {body.message}")
    if body.document.get("data") == {"repositoryOwner": None} and body.error_types <= {"NOT_FOUND"}:
        raise NoAccess("GitHub knows no such organization or user; check the spelling")
    try:
        return _page(reply, body, access)
    except ValueError as problem:
        raise_if_address_refused(reply, body)
        if body.error_types & {"FORBIDDEN", "INSUFFICIENT_SCOPES"}:
            raise NoAccess(f"{_GIVE_PERMISSIONS}: {body.message}") from None
        if body.message:
            raise TooHeavy(f"GitHub gave no page: {body.message}") from None
        raise TemporaryError(
            f"the reply is cut off or is not a page of GraphQL: {problem}"
        ) from None


def _without_words_about_repositories(body: Body) -> Body:
    """Replaces the messages of the errors that came with data, as they may name a repository."""
    if not body.document.get("data"):
        return body
    errors = [
        error | {"message": ALLOW_LIST_WORDS if is_about_allow_list(error) else _NOT_QUOTED}
        for error in body.errors
    ]
    return replace(body, errors=errors)


def _raise_for_status(reply: Reply, body: Body, access: Access) -> None:
    if reply.status == 200:
        return
    raise_if_address_refused(reply, body)
    what = describe(reply, body)
    if reply.status == 401:
        raise TokenRejected(f"{access.rejected_token_message()} ({what})")
    if reply.status == 403 and "FORBIDDEN" in body.error_types:
        raise NoAccess(f"{_GIVE_PERMISSIONS} ({what})")
    if reply.status == 403:
        raise Refused(f"{_GIVE_PERMISSIONS} ({what})")
    if reply.status == 404:
        raise Refused(f"check --github-url, --graphql-url and the token ({what})")
    if reply.status == 407:
        raise ApiError(f"{PROXY_REFUSAL.remedy} ({what})")
    raise ApiError(f"check --github-url and --graphql-url ({what})")


def _page(reply: Reply, body: Body, access: Access) -> Page:
    owner = _field(_field(body.document, "data", dict), "repositoryOwner", dict)
    login = _field(owner, "login", str)
    if not values.LOGIN.fullmatch(login):
        raise ValueError("its login is malformed")
    connection = _field(owner, "repositories", dict)
    page_info = _field(connection, "pageInfo", dict)
    repositories, null_nodes = [], []
    for index, node in enumerate(_field(connection, "nodes", list)):
        if node is None:
            null_nodes.append(_explain_null_node(index, body))
        else:
            repositories.append(_repository(node, login, access.github_url))
    return Page(
        organization=login,
        expected=_field(connection, "totalCount", int),
        repositories=tuple(repositories),
        null_nodes=tuple(null_nodes),
        has_next=_field(page_info, "hasNextPage", bool),
        cursor=_field(page_info, "endCursor", str, type(None)),
        is_public_only=_lacks_repo_scope(reply, access.token),
    )


def _repository(node: Any, login: str, github_url: str) -> Repository:
    name = _field(node, "name", str)
    # It is null for an empty repository, and for a token that is refused this one field.
    default_ref = node.get("defaultBranchRef")
    return Repository(
        github_id=_field(node, "id", str),
        name=name,
        remote_url=urls.remote_url(github_url, login, name),
        pushed_at=_field(node, "pushedAt", str, type(None)),
        disk_kb=_field(node, "diskUsage", int, type(None)),
        default_branch=None if default_ref is None else _field(default_ref, "name", str),
        archived=_field(node, "isArchived", bool),
        fork=_field(node, "isFork", bool),
        private=_field(node, "isPrivate", bool),
        empty=_field(node, "isEmpty", bool),
    )


def _field(parent: Any, key: str, *types: type) -> Any:
    if not isinstance(parent, dict) or key not in parent or type(parent[key]) not in types:
        raise ValueError(f"its {key} is missing or has the wrong type")
    return parent[key]


def _explain_null_node(index: int, body: Body) -> str:
    for error in body.errors:
        path = error.get("path")
        if not isinstance(path, list) or index in path:
            cause = ALLOW_LIST_REMEDY if is_about_allow_list(error) else error.get("message")
            return f"GitHub gave a null node: {cause}"
    return "GitHub gave a null node"


def _lacks_repo_scope(reply: Reply, token: str) -> bool:
    header = reply.headers.get("x-oauth-scopes")
    if header is None:
        return False
    scopes = header.replace(",", " ").split()
    if not scopes:  # The header can also be empty for a kind of token that has no scopes.
        return token.startswith(_TOKENS_WITH_SCOPES)
    return "repo" not in scopes
