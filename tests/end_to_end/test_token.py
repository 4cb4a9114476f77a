"""The token's life: new, dead, and never anywhere but at its server."""

import base64

import pytest

from tests.support.acme import Acme, on_reads
from tests.support.harness import NOT_PRELOADED
from tests.support.quick import with_waits
from tests.support.standin.github import BAD_CREDENTIALS, BAD_TOKEN, NOT_FOUND, TOKEN
from tests.support.standin.wire import STALL, Reply, Server, json_reply


def test_a_new_token_that_is_refused_at_first_causes_no_failure(acme):
    def fault(request):
        if request.is_graphql:
            return BAD_CREDENTIALS if len(acme.requests) == 1 else None
        return refuse_once(request)

    refuse_once = on_reads(NOT_FOUND, times=1)
    acme.fill(20).fault = fault
    # The token stays new for the whole test, however slow the machine.
    env = with_waits(new_token_retries=[tenths / 10 for tenths in range(600)])
    result = acme.snapshot(env=env)
    assert (result.status, result.digests) == (0, acme.right())


def test_one_stray_401_on_a_read_is_no_failure(acme):
    def fault(request):
        is_first_post = request.repository == "r1" and request.method == "POST" and not refused
        if is_first_post or (refused and request.connection == refused[0]):
            refused.append(request.connection)
            return BAD_TOKEN
        return None

    refused = []
    acme.fill(2).fault = fault
    result = acme.snapshot(env=with_waits(new_token_retries=()))
    assert refused and (result.status, result.digests) == (0, acme.right())


def test_a_refusal_after_the_first_seconds_is_not_tried_again(acme):
    acme.page_delay = 0.2
    acme.fill(2).fault = on_reads(Reply(403), "r1")
    (failure,) = acme.snapshot().last["failures"]
    assert (failure["reason"], failure["attempts"]) == ("forbidden", 1)


@pytest.mark.parametrize(
    ("reader", "refusal"),
    [("--reader=http", BAD_TOKEN), ("--reader=git", NOT_FOUND)],
    ids=["401", "404"],
)
def test_a_token_that_dies_ends_the_cycle_early_and_keeps_what_is_done(acme, reader, refusal):
    def fault(request):
        if len(acme.requests) < 20:
            return None
        return BAD_CREDENTIALS if request.is_graphql else refusal

    acme.fill(100).fault = fault
    # With one worker, git has checked the http reader's first digests before the token dies.
    result = acme.snapshot(reader, "--parallelism=1")
    assert (result.status, result.last["complete"]) == (1, False)
    assert "rejects the token; an App's token lasts an hour" in result.last["error"]
    assert result.digests and result.digests.items() < acme.right().items()
    assert "unfinished" in result.reasons.values()
    assert len({request.repository for request in acme.requests[20:]}) < 50


def test_many_repositories_out_of_reach_are_not_a_dead_token(acme):
    acme.fill(22).fault = on_reads(NOT_FOUND, *(f"r{number}" for number in range(20)))
    result = acme.snapshot("--attempts=1")
    assert (result.status, result.last["failed"], result.last["digested"]) == (0, 20, 2)


def test_a_pasted_token_is_trimmed(acme):
    env = {"GH_TOKEN": " ", "GITHUB_TOKEN": f"{TOKEN}\r\n"}
    assert acme.fill(1).snapshot(env=env).digests == acme.right()


def test_the_token_is_in_no_argument_and_no_url(acme):
    acme.fill(1).fault = on_reads(STALL)
    run = acme.start("snapshot", "--parallelism=1", program=NOT_PRELOADED)
    acme.wait_for_reads("r0")
    commands = [" ".join(process.cmdline()) for process in run.processes()]
    assert any("ls-remote --heads" in command for command in commands)
    assert not any(TOKEN[:24] in text for text in commands + [r.target for r in acme.requests])


def test_a_servers_text_is_redacted_bounded_and_inert(acme, reader):
    basic = base64.b64encode(f"x-access-token:{TOKEN}".encode()).decode()
    text = f"\x1b[2Jhi\x07\r\n::error::a ##[error]b {TOKEN} {basic} {TOKEN[40:90]} {'long ' * 9000}"

    def fault(request):
        if request.is_graphql and len(acme.pages()) == 1:
            return json_reply({"message": text}, 503)
        return Reply(503, text.encode()) if request.repository == "r0" else None

    acme.fill(2).fault = fault
    result = acme.snapshot(reader, "--attempts=1")
    detail = result.last["failures"][0]["detail"]
    assert "hi" in detail and len(detail) <= 300 and detail.isprintable()
    assert result.stderr.count("***") >= 3 and detail.count("***") >= 3
    for line in (result.stdout + result.stderr).split("\n"):
        assert line.isprintable() and len(line) < 1200
        assert not line.lstrip().startswith("::") and "##[" not in line
        assert basic[20:50] not in line and TOKEN[45:75] not in line


@pytest.mark.parametrize(("reader", "status"), [("--reader=git", 301), ("--reader=http", 307)])
def test_the_token_does_not_follow_a_redirect_to_another_host(acme, git_repos, reader, status):
    def moved(request):
        return Reply(status, headers={"Location": other.url + request.target})

    with Acme(git_repos) as other:
        other.fill(2).fault = lambda r: (
            other.refs_reply(r, other.repos["r0"].path) if r.repository == "r0" else None
        )
        acme.fill(2).fault = lambda request: moved(request) if request.repository else None
        result = acme.snapshot(reader)
    assert (result.digests, result.reasons) == (acme.right(but=["r1"]), {"r1": "auth"})
    assert not any("authorization" in request.headers for request in other.requests)


def test_the_api_is_not_followed_to_another_host(acme):
    seen = []
    with Server(lambda request: seen.append(request) or NOT_FOUND) as other:
        acme.fault = lambda request: Reply(307, headers={"Location": other.url + request.target})
        assert acme.snapshot().status == 1
    assert not seen


def test_a_repository_that_is_renamed_after_its_page_is_followed(acme, reader):
    def fault(request):
        if request.repository != "r1":
            return None
        acme.repos["moved"] = acme.repos["r1"]
        return Reply(301, headers={"Location": request.target.replace("r1.git", "moved.git")})

    acme.fill(2).fault = fault
    assert acme.snapshot(reader).digests == acme.right(but=["moved"])


def test_a_loop_of_redirects_is_a_failure(acme, reader):
    acme.fill(2).fault = lambda r: (
        Reply(302, headers={"Location": r.target}) if r.repository == "r1" else None
    )
    assert acme.snapshot(reader, "--attempts=1").reasons == {"r1": "server"}
