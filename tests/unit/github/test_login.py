import base64
import sys

import pytest

from iris_batch.errors import IrisError, UsageError
from iris_batch.github import login
from iris_batch.github.app_token import AppToken
from iris_batch.github.login import find_login
from iris_batch.github.retry import Retrier
from iris_batch.network.certificates import Certificates
from iris_batch.settings.load import load_settings
from iris_batch.waits import Waits
from tests.support.acme import program_in
from tests.support.api import SkippingClock
from tests.support.standin.app import APP_ID, App, key
from tests.support.standin.github import TOKEN
from tests.support.standin.wire import DROP, Reply, json_reply

HOST = "git.example.invalid:8443"
ID, KEY, KEY_FILE = "IRIS_WORKER_APP_ID", "IRIS_WORKER_APP_KEY", "IRIS_WORKER_APP_KEY_FILE"
# As the real one does, it prefers the variable to its own login, whatever the host.
GH = 'echo "${GH_ENTERPRISE_TOKEN:-stored-for-$4}"'


@pytest.fixture
def find(tmp_path, monkeypatch):
    """No request is made here."""

    def with_variables(gh=GH, flags=None, **environ):
        environ |= program_in(tmp_path, "gh", gh)
        monkeypatch.setenv("PATH", environ["PATH"])
        settings = load_settings(flags or {"github_url": f"https://{HOST}"}, environ)
        return find_login(settings, environ)

    return with_variables


def test_the_first_source_that_is_there_wins(find):
    sources = {"GH_TOKEN": "token-1", "GITHUB_TOKEN": "token-2", "GH_ENTERPRISE_TOKEN": "token-3"}
    sources["GITHUB_ENTERPRISE_TOKEN"] = "token-4"
    for name, token in list(sources.items()):
        found = find(**sources, **{ID: APP_ID, KEY: key()})
        assert (found.source, found.token) == (name, token)
        del sources[name]
    assert find(**{ID: APP_ID, KEY: key()}).app_key
    assert find().token == f"stored-for-{HOST}"


@pytest.mark.parametrize(
    ("server", "gh_host", "token"),
    [
        (HOST, HOST.upper(), "enterprise"),
        (HOST, "git.example.invalid", f"stored-for-{HOST}"),
        ("github.com", "", "stored-for-github.com"),
        ("acme.ghe.com", "acme.ghe.com", "stored-for-acme.ghe.com"),
    ],
)
def test_an_enterprise_token_goes_only_to_its_server_not_even_through_gh(
    find, server, gh_host, token
):
    flags = {"github_url": f"https://{server}"}
    assert find(flags=flags, GH_HOST=gh_host, GH_ENTERPRISE_TOKEN="enterprise").token == token


def test_a_stored_login_goes_to_no_api_that_was_named_alone(find):
    api = "https://api.example.invalid/graphql"
    with pytest.raises(UsageError, match="may not go to"):
        find(GITHUB_GRAPHQL_URL=api)
    assert find(GITHUB_GRAPHQL_URL=api, GITHUB_SERVER_URL=f"https://{HOST}").source == "gh"


@pytest.mark.parametrize("gh", ["exit 1", "echo two words", "read -r answer", "exec sleep 600"])
def test_with_no_source_the_error_lists_the_three_ways(find, monkeypatch, gh):
    monkeypatch.setattr(login, "GH_SECONDS", 0.2)
    with pytest.raises(UsageError, match=f"GH_TOKEN.*gh auth login --hostname a.invalid.*{ID}"):
        find(gh, {"github_url": "https://a.invalid"})


def test_for_a_server_with_a_port_a_login_with_gh_is_not_advised(find):
    with pytest.raises(UsageError, match="set GH_TOKEN") as raised:
        find("exit 1")
    assert "gh auth login" not in str(raised.value)


@pytest.mark.parametrize(
    ("variables", "remedy"),
    [
        ({ID: APP_ID}, "half set up"),
        ({KEY_FILE: "key.pem"}, "half set up"),
        ({ID: APP_ID, KEY_FILE: "-----BEGIN hunter2"}, "cannot read the file"),
        ({ID: APP_ID, KEY_FILE: "/dev/zero"}, "no RSA private key"),
        ({ID: APP_ID, KEY: "-----BEGIN hunter2"}, "no RSA private key"),
        ({ID: "-----BEGIN hunter2", KEY: "1"}, "client ID"),
        ({ID: APP_ID, KEY: base64.b64encode(b"RSA PRIVATE KEY----- hunter2").decode()}, "base64"),
        ({ID: f"'{APP_ID}'", KEY: "hunter2"}, "in quotes"),
        ({"GH_TOKEN": '"hunter2"'}, "GH_TOKEN is in quotes"),
    ],
)
def test_a_broken_login_is_refused_without_its_values_and_gh_is_not_tried(find, variables, remedy):
    with pytest.raises(UsageError, match=remedy) as raised:
        find(**variables)
    assert "hunter2" not in str(raised.value)


def test_a_missing_extra_is_named(find, monkeypatch):
    monkeypatch.setitem(sys.modules, "jwt", None)
    with pytest.raises(UsageError, match=r"iris-batch\[app]"):
        find(**{ID: APP_ID, KEY: key()})


def test_a_key_is_taken_as_people_save_it(find, tmp_path):
    (tmp_path / "key.pem").write_bytes(key().replace("\n", "\r\n").encode("utf-8-sig"))
    assert find(**{ID: APP_ID, KEY_FILE: str(tmp_path / "key.pem")}).app_key
    assert find(**{ID: APP_ID, KEY: key().replace("\n", "\\n")}).app_key


def mint(acme, clock=None):
    """Mints a token and revokes it. Returns what was said."""
    environ, said = {"GITHUB_SERVER_URL": acme.url, ID: APP_ID, KEY: key()}, []
    settings = load_settings({}, environ)
    retrier = Retrier(
        activity="login",
        settings=settings,
        clock=clock or SkippingClock(),
        waits=Waits(),
        say=lambda notice: said.append(notice.text),
    )
    token = AppToken(find_login(settings, environ).app_key, "acme", Certificates(), retrier)
    assert token.mint() == TOKEN
    token.revoke()
    return " ".join(said)


@pytest.mark.parametrize(
    ("fact", "remedy"),
    [
        ({"clock_error": 3600}, "clock is wrong"),
        ({"owner": "other"}, "not installed on acme"),
        ({"has_contents": False}, "Contents: read"),
    ],
)
def test_each_refusal_of_the_app_has_its_remedy(acme, fact, remedy):
    acme.fault = App(acme)
    vars(acme.fault).update(fact)
    with pytest.raises(IrisError, match=remedy) as raised:
        mint(acme)
    assert raised.value.status == 1


def test_a_passing_fault_a_partial_installation_and_a_failed_revocation_are_only_said(acme):
    app = App(acme)
    app.selection = "selected"
    acme.fault = lambda r: Reply(503) if len(acme.requests) == 1 or r.method == "DELETE" else app(r)
    said = mint(acme)
    assert "again" in said and "selected repositories" in said and "not be revoked" in said


def test_a_rate_limit_is_waited_out_as_for_the_listing(acme):
    app, clock = App(acme), SkippingClock()
    limit = json_reply({"message": "API rate limit exceeded"}, 403, {"Retry-After": 90})
    acme.fault = lambda request: limit if len(acme.requests) in (1, 3) else app(request)
    assert mint(acme, clock).count("rate limit") == 2 and 180 <= clock.now() < 183


def test_a_token_that_may_have_been_minted_without_a_reply_gets_a_warning(acme):
    app = App(acme)
    acme.fault = lambda request: DROP if len(acme.requests) == 2 else app(request)
    assert "live for an hour" in mint(acme) and app.revoked == 1


def test_an_outage_before_the_first_token_is_waited_out(acme):
    app, clock = App(acme), SkippingClock()
    acme.fault = lambda request: Reply(503) if clock.now() < 300 else app(request)
    assert "HTTP 503" in mint(acme, clock) and len(app.minted) == 1
