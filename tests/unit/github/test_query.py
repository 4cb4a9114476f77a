"""What each reply that GitHub documents means."""

import json
from email.utils import formatdate

import pytest

from iris_batch.github.query import PageError, interpret
from iris_batch.model import Reply

NOW = 1_000_000  # By the server's clock, which is far from this machine's.
SPENT = {"x-ratelimit-remaining": "0", "x-ratelimit-reset": str(NOW + 90)}
SPENT["date"] = formatdate(NOW, usegmt=True)
SECONDARY = {"message": "You have exceeded a secondary rate limit."}
NODE = {"id": "R_1", "name": "api", "pushedAt": None, "diskUsage": None}
NODE |= {"isArchived": False, "isFork": False, "isEmpty": True}


def page(nodes):
    info = {"hasNextPage": False, "endCursor": None}
    connection = {"totalCount": 1, "pageInfo": info, "nodes": nodes}
    return {"data": {"repositoryOwner": {"login": "acme", "repositories": connection}}}


def error(kind, message="no"):
    return {"errors": [{"type": kind, "message": message}]}


def meaning(status, body, headers):
    body = body if isinstance(body, bytes) else json.dumps(body).encode()
    return interpret(Reply(status, headers, body), "https://git.example.com")


@pytest.mark.parametrize(
    ("status", "body", "headers", "trouble", "wait"),
    [
        (200, error("RATE_LIMITED"), SPENT, "quota", 90),
        (429, b"", {**SPENT, "retry-after": formatdate(NOW + 5)}, "rate_limited", 5),
        (200, error("RATE_LIMIT") | {"data": None}, {}, "rate_limited", None),
        (200, {"errors": [SECONDARY]}, {"retry-after": "7", **SPENT}, "rate_limited", 7),
        (403, SECONDARY, {**SPENT, "x-ratelimit-remaining": "12"}, "rate_limited", None),
        (429, b"", {"retry-after": "soon"}, "rate_limited", None),
        (401, {"message": "Bad credentials"}, SPENT, "unauthorized", None),
        (403, {"message": "Forbidden"}, {}, "refused", None),
        (502, b"<html>", {}, "heavy", None),
        (504, b"", {}, "heavy", None),
        (200, page([None]) | error("RESOURCE_LIMITS_EXCEEDED"), {}, "heavy", None),
        (200, error(None, "Something went wrong") | {"data": None}, {}, "heavy", None),
        (503, b"", {"retry-after": "3"}, "transient", 3),
        (200, b"", {}, "transient", None),
        (200, b"[" * 100_000, {}, "transient", None),
        (200, page(None), {}, "transient", None),
        (200, page([{**NODE, "name": 7}]), {}, "transient", None),
        (200, error("FORBIDDEN", "SAML") | {"data": {"repositoryOwner": None}}, {}, "final", None),
        (200, {"data": {"repositoryOwner": None}}, {}, "final", None),
        (301, b"", {"location": "https://other.example.com"}, "final", None),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_reply_that_is_no_page_names_its_trouble_and_its_wait(
    status, body, headers, trouble, wait
):
    with pytest.raises(PageError) as raised:
        meaning(status, body, headers)
    assert (raised.value.trouble, raised.value.wait) == (trouble, wait)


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
