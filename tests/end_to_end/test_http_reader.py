"""`--reader http` hashes only what it understands, and only while git agrees."""

import re
from dataclasses import replace

import pytest

from tests.support.acme import on_reads
from tests.support.standin import repos
from tests.support.standin.github import NOT_FOUND
from tests.support.standin.wire import DROP, Reply

HTTP = "--reader=http"


def on_http_reader(acme, answer, *names):
    """Only the http reader's requests, for the named repositories or all, get `answer`."""

    def fault(request):
        chosen = request.repository in (names or acme.repos)
        return answer(request) if chosen and not request.by_git else None

    acme.fault = fault


def test_each_repository_costs_one_post_on_a_kept_connection(acme):
    result = acme.fill(30).snapshot(HTTP, "--parallelism=2")
    posts = [request for request in acme.reads() if not request.by_git]
    assert result.digests == acme.right()
    assert [request.method for request in posts] == ["POST"] * 30
    assert len({request.connection for request in posts}) <= 2
    assert len({request.repository for request in acme.reads() if request.by_git}) == 3
    assert (result.last["reader"], result.last["readers"]) == ("http", {"git": 3, "http": 27})


def test_a_server_that_tells_the_http_reader_something_else_gets_no_digest_printed(acme):
    def wrong(request):
        reply = acme.normal_reply(request)
        return replace(reply, body=re.sub(rb"[0-9a-f]{40} ", b"0" * 40 + b" ", reply.body))

    on_http_reader(acme.fill(20), wrong)
    result = acme.snapshot(HTTP)
    assert result.digests == acme.right()
    assert (result.last["reader"], result.last["readers"]) == ("git", {"git": 20, "http": 0})
    assert result.stderr.count("warning: the http reader and git disagree") == 1


def test_a_push_between_the_two_reads_is_no_mismatch(acme, tmp_path):
    def fault(request):
        if request.by_git and len(acme.reads("busy")) == 2 and request.repository == "busy":
            acme.push("busy")

    acme.add("busy", repos.create(tmp_path / "busy"))
    acme.fill(6).fault = fault
    result = acme.snapshot(HTTP, "--parallelism=1")
    assert result.digests == acme.right()
    assert (result.last["reader"], result.last["reader_fallback"]) == ("http", None)
    assert len([read for read in acme.reads("busy") if not read.by_git]) == 2


@pytest.mark.parametrize(
    "reply",
    [Reply(400), Reply(401), Reply(200, b"<html>", "text/html"), DROP],
    ids=["400", "401", "html", "dropped"],
)
def test_a_server_that_refuses_the_http_reader_is_read_by_git_and_that_is_said_once(acme, reply):
    on_http_reader(acme.fill(8), lambda request: reply)
    result = acme.snapshot(HTTP, "--parallelism=2")
    assert (result.digests, result.last["reader"]) == (acme.right(), "git")
    assert result.stderr.count("the cycle goes on with git") == 1
    assert not all(any(not read.by_git for read in acme.reads(name)) for name in acme.repos)


def test_one_odd_reply_sends_only_that_repository_to_git(acme):
    def cut_off(request):
        reply = acme.normal_reply(request)
        return replace(reply, body=reply.body[:-4])

    on_http_reader(acme.fill(8), cut_off, "r6")
    result = acme.snapshot(HTTP, "--parallelism=1")
    assert result.digests == acme.right()
    assert (result.last["reader"], result.last["readers"]) == ("http", {"git": 4, "http": 4})


def test_the_reply_behind_an_interim_one_is_never_another_repositorys(acme):
    on_http_reader(acme.fill(9), lambda r: replace(acme.normal_reply(r), interim=True), "r5")
    result = acme.snapshot(HTTP, "--parallelism=1")
    assert result.digests == acme.right()
    spoiled = acme.reads("r5")[0].connection
    assert [r.repository for r in acme.reads() if r.connection == spoiled][-1] == "r5"


def test_a_server_that_speaks_only_protocol_0_is_read_by_git(acme):
    acme.fill(4).fault = lambda request: request.headers.pop("git-protocol", None) and None
    result = acme.snapshot(HTTP)
    assert (result.digests, result.last["readers"]) == (acme.right(), {"git": 4, "http": 0})


def test_a_sample_that_git_cannot_read_holds_nothing_up(acme):
    refusing = on_reads(NOT_FOUND, "r0")
    acme.fill(6).fault = lambda request: refusing(request) if request.by_git else None
    result = acme.snapshot(HTTP, "--parallelism=1")
    assert (result.reasons, result.digests) == ({"r0": "not_found"}, acme.right(but=["r0"]))


def test_no_digest_is_printed_while_git_agrees_on_none(acme):
    acme.fill(5).fault = lambda request: Reply(503) if request.by_git else None
    result = acme.snapshot(HTTP, "--attempts=1", "--patience=1")
    assert (result.status, result.digests) == (1, {})


def test_the_connection_is_kept_after_an_overloaded_servers_whole_reply(acme):
    acme.fill(6).fault = on_reads(Reply(503, b"busy"), "r4", times=1)
    assert acme.snapshot(HTTP, "--parallelism=1").digests == acme.right()
    assert len({request.connection for request in acme.reads() if not request.by_git}) == 1
