"""What each reply that GitHub documents means."""

import json
from email.utils import formatdate

import pytest

from iris_batch.github.errors import (
    ApiError,
    NoAccess,
    QuotaSpent,
    RateLimited,
    Refused,
    TemporaryError,
    TokenRejected,
    TooHeavy,
)
from iris_batch.github.query import interpret
from iris_batch.model import Reply
from tests.support.api import access_to
from tests.support.standin.api import NOT_ON_ALLOW_LIST

NOW = 1_000_000  # By the server's clock, which is far from this machine's.
SPENT = {"x-ratelimit-remaining": "0", "x-ratelimit-reset": str(NOW + 90)}
SPENT["date"] = formatdate(NOW, usegmt=True)
SECONDARY = {"message": "You have exceeded a secondary rate limit."}
NODE = {"id": "R_1", "name": "api", "pushedAt": None, "diskUsage": None}
NODE |= {"isArchived": False, "isFork": False, "isPrivate": False, "isEmpty": True}


def page(nodes):
    info = {"hasNextPage": False, "endCursor": None}
    connection = {"totalCount": 1, "pageInfo": info, "nodes": nodes}
    return {"data": {"repositoryOwner": {"login": "acme", "repositories": connection}}}


def error(kind, message="no"):
    return {"errors": [{"type": kind, "message": message}]}


def meaning(status, body, headers, token="ghp_classic"):
    body = body if isinstance(body, bytes) else json.dumps(body).encode()
    return interpret(Reply(status, headers, body), access_to("https://git.example.com", token))


@pytest.mark.parametrize(
    ("status", "body", "headers", "error_class", "wait"),
    [
        (200, error("RATE_LIMITED"), SPENT, QuotaSpent, 90),
        (429, b"", {**SPENT, "retry-after": formatdate(NOW + 5)}, RateLimited, 5),
        (200, error("RATE_LIMIT") | {"data": None}, {}, RateLimited, None),
        (200, {"errors": [SECONDARY]}, {"retry-after": "7", **SPENT}, RateLimited, 7),
        (403, SECONDARY, {**SPENT, "x-ratelimit-remaining": "12"}, RateLimited, None),
        (429, b"", {"retry-after": "soon"}, RateLimited, None),
        (401, {"message": "Bad credentials"}, SPENT, TokenRejected, None),
        (403, {"message": "Forbidden"}, {}, Refused, None),
        (502, b"<html>", {}, TooHeavy, None),
        (504, b"", {}, TooHeavy, None),
        (200, page([None]) | error("RESOURCE_LIMITS_EXCEEDED"), {}, TooHeavy, None),
        (200, error(None, "Something went wrong") | {"data": None}, {}, TooHeavy, None),
        (503, b"", {"retry-after": "3"}, TemporaryError, 3),
        (200, b"", {}, TemporaryError, None),
        (200, b"[" * 100_000, {}, TemporaryError, None),
        (200, page(None), {}, TemporaryError, None),
        (200, page([{**NODE, "name": 7}]), {}, TemporaryError, None),
        (200, error("FORBIDDEN", "SAML") | {"data": {"repositoryOwner": None}}, {}, NoAccess, None),
        (200, {"data": {"repositoryOwner": None}}, {}, NoAccess, None),
        (301, b"", {"location": "https://other.example.com"}, ApiError, None),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_reply_that_is_no_page_raises_its_error_with_its_wait(
    status, body, headers, error_class, wait
):
    with pytest.raises(ApiError) as raised:
        meaning(status, body, headers)
    assert (raised.type, getattr(raised.value, "retry_after", None)) == (error_class, wait)


def test_a_good_page_that_spends_the_last_of_the_quota_is_a_page():
    (repository,) = meaning(200, page([NODE]), SPENT).repositories
    assert repository.remote_url == "https://git.example.com/acme/api.git"


@pytest.mark.parametrize(
    ("scopes", "is_public_only"),
    [(None, False), ("gist, repo", False), ("", True), ("public_repo, repo:status", True)],
)
def test_a_classic_token_without_repo_is_noticed(scopes, is_public_only):
    headers = {} if scopes is None else {"x-oauth-scopes": scopes}
    assert meaning(200, page([NODE]), headers).is_public_only == is_public_only


@pytest.mark.parametrize("token", ["ghs_app", "github_pat_fine"])
def test_a_token_of_a_kind_without_scopes_is_not_said_to_lack_one(token):
    assert not meaning(200, page([NODE]), {"x-oauth-scopes": ""}, token).is_public_only


@pytest.mark.parametrize("kind", ["FORBIDDEN", "RESOURCE_LIMITS_EXCEEDED", None])
@pytest.mark.parametrize("may_name_private", [True, False])
def test_the_error_of_a_broken_page_is_quoted_only_if_it_may_name_a_private_repository(
    kind, may_name_private
):
    reply = Reply(200, {}, json.dumps(page(None) | error(kind, "acme/merger is locked")).encode())
    with pytest.raises(ApiError) as raised:
        interpret(reply, access_to("https://git.example.com"), may_name_private=may_name_private)
    assert ("merger" in str(raised.value)) == may_name_private


@pytest.mark.parametrize(
    ("status", "body"),
    [
        (403, {"message": NOT_ON_ALLOW_LIST}),
        (403, error("FORBIDDEN", NOT_ON_ALLOW_LIST)),
        (200, error("FORBIDDEN", NOT_ON_ALLOW_LIST) | {"data": {"repositoryOwner": None}}),
    ],
)
@pytest.mark.parametrize("may_name_private", [True, False])
def test_an_ip_allow_list_is_named_as_the_cause_and_is_final(status, body, may_name_private):
    reply = Reply(status, {}, json.dumps(body).encode())
    with pytest.raises(ApiError, match=r"^the IP allow list .* add this machine's") as raised:
        interpret(reply, access_to("https://git.example.com"), may_name_private=may_name_private)
    assert raised.type is NoAccess


def test_an_ip_allow_list_is_named_as_the_cause_of_a_null_node():
    (explanation,) = meaning(
        200, page([None]) | error("FORBIDDEN", NOT_ON_ALLOW_LIST), {}
    ).null_nodes
    assert "add this machine's address" in explanation
