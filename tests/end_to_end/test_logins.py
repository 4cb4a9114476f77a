"""A cycle with no token to paste. The unit tests have the sources' order, and the refusals."""

import pytest

from tests.support.acme import Acme, on_reads, program_in
from tests.support.harness import wait_for
from tests.support.quick import with_waits
from tests.support.standin.api import NOT_ON_ALLOW_LIST
from tests.support.standin.app import App, key
from tests.support.standin.github import TOKEN
from tests.support.standin.wire import STALL, json_reply


@pytest.fixture
def app(acme):
    acme.fault = App(acme)
    return acme.fault


def test_ghs_login_is_enough_and_the_first_line_says_so(acme, tmp_path):
    env = program_in(tmp_path, "gh", f"echo {TOKEN}") | {"GH_TOKEN": None}
    result = acme.fill(1).snapshot(env=env)
    assert result.digests == acme.right()
    assert result.stderr.startswith(
        f"iris-batch: reading acme on {acme.url}, with the token from gh\n"
    )


def test_the_deadline_ends_a_gh_that_hangs(acme, tmp_path):
    env = program_in(tmp_path, "gh", "exec sleep 600") | {"GH_TOKEN": None}
    result = acme.snapshot("--deadline=1", env=env)
    assert result.status == 1 and "deadline" in result.last["error"]


def test_the_apps_key_is_enough_and_its_token_is_revoked_last(acme, app):
    result = acme.fill(2).snapshot(env=app.variables)
    assert (result.status, result.digests) == (0, acme.right())
    assert (app.minted, app.revoked) == ([{"permissions": {"contents": "read"}}], 1)
    assert acme.requests[-1].method == "DELETE"


@pytest.mark.parametrize("moment", ["a read", "the minting"])
def test_the_apps_token_is_revoked_after_a_signal(acme, app, moment):
    def fault(request):
        if request.repository if moment == "a read" else request.target.endswith("access_tokens"):
            run.process.terminate()
        return app(request) or on_reads(STALL)(request)

    acme.fill(1).fault = fault
    run = acme.start(env=app.variables)
    assert (run.finish().check_snapshot().status, app.revoked) == (143, 1)


def test_a_key_that_the_server_refuses_gives_a_last_record_and_shows_no_secret(acme, app):
    result = acme.snapshot(env=app.variables | {"IRIS_WORKER_APP_KEY": key("another")})
    assert result.status == 1 and "not this App's" in result.last["error"]
    signed = acme.requests[0].headers["authorization"].split(".")[-1]
    assert signed[:20] not in result.stdout + result.stderr


def test_the_runners_api_gets_no_request_for_another_server(acme, git_repos):
    with Acme(git_repos) as other:
        env = {"GITHUB_GRAPHQL_URL": f"{acme.url}/api/graphql"}
        result = acme.snapshot("--github-url", other.fill(1).url, env=env)
    assert (result.digests, acme.requests) == (other.right(), [])


def test_a_signal_during_a_slow_minting_warns_that_a_token_may_be_live(acme, app):
    acme.fault = lambda request: STALL if request.method == "POST" else app(request)
    env = app.variables | with_waits(before_explaining=0.05)
    run = acme.start(env=env, bufsize=0)
    wait_for(lambda: f"token from {acme.url}".encode() in run.process.stderr.readline())
    wait_for(lambda: len(acme.requests) == 2)
    run.process.terminate()
    result = run.finish().check_snapshot()
    assert result.status == 143 and "may be live for an hour" in result.stderr


@pytest.mark.parametrize("refused", ["/installation", "/access_tokens", "/graphql"])
def test_an_ip_allow_list_is_named_as_the_cause_and_not_the_apps_key(acme, app, refused):
    refusal = json_reply({"message": NOT_ON_ALLOW_LIST}, 403)
    acme.fault = lambda request: refusal if request.target.endswith(refused) else app(request)
    result = acme.snapshot(env=app.variables)
    assert result.status == 1 and "add this machine's address" in result.last["error"]
    assert "IP allow list of the organization" in result.stderr and "key" not in result.stderr
