"""The token reaches only git, and only for the chosen server. All of it runs over TLS."""

import os
import signal

import pytest

from tests.support import patches
from tests.support.acme import Acme, git_wrapper, on_reads, program_in
from tests.support.nightly import HANG, NAME, WAIT, Nightly, only_for
from tests.support.quick import with_patch, with_waits
from tests.support.standin import repos
from tests.support.standin.app import AppWithManyTokens
from tests.support.standin.github import BAD_TOKEN, NOT_FOUND, TOKEN, certificate, token_of
from tests.support.standin.proxy import Proxy
from tests.support.standin.wire import Reply

EVERYTHING = ["--clone", "--mirrors=mirrors"]


@pytest.fixture
def nightly(tls_acme, tmp_path):
    return Nightly(tls_acme, tmp_path)


@pytest.fixture
def trust(tls_acme):
    return {"SSL_CERT_FILE": tls_acme.ca}


@pytest.fixture
def app(tls_acme):
    tls_acme.fault = app = AppWithManyTokens(tls_acme)
    return app


def tokens_used(acme):
    return list(dict.fromkeys(token_of(request) for request in acme.reads()))


@pytest.mark.parametrize("source", ["GH_TOKEN", "GH_ENTERPRISE_TOKEN", "App"])
def test_the_token_is_sent_unasked_and_is_in_no_argument_file_or_variable(
    tls_acme, nightly, trust, source, request
):
    login = request.getfixturevalue("app").variables if source == "App" else {source: TOKEN}
    spy = git_wrapper(nightly.folder, f'echo "$@" >> {nightly.folder}/arguments')
    env = {"GH_TOKEN": None, **login, **trust, **spy}
    script = 'env > "$START_DIR/environment"; cp -R "$TMPDIR" "$START_DIR/seen-$CHANGE"'
    nightly.add("api")
    for _ in ("a clone", "a fetch"):
        tls_acme.push("api", str(len(tls_acme.requests)))
        assert nightly.night(*EVERYTHING, script=script, env=env).status == 0

    assert None not in tokens_used(tls_acme)
    header = tls_acme.reads()[0].headers["authorization"].split()[1]
    written = b"".join(path.read_bytes() for path in nightly.folder.rglob("*") if path.is_file())
    assert b"fetch" in written and b"REPOSITORY=api" in written
    assert not any(
        secret.encode() in written for secret in (TOKEN[:24], header[:48], "PRIVATE KEY")
    )


def test_a_redirect_is_followed_and_takes_the_token_to_no_other_server(
    git_repos, tls_acme, nightly, tmp_path
):
    def redirect(request):
        targets = {"r0": tls_acme.remote("moved"), "r1": other.remote("r1")}
        if request.repository not in targets:
            return None
        location = f"{targets[request.repository]}/info/refs?service=git-upload-pack"
        return Reply(301, headers={"Location": location})

    with Acme(git_repos, certificate(tmp_path / "other.pem")) as other:
        other.fill(2).tokens = {None}
        tls_acme.fill(2).fault = redirect
        nightly.snapshot()
        tls_acme.rename("r0", "moved")
        (tmp_path / "both.pem").write_text(
            tls_acme.ca.read_text() + (tmp_path / "other.pem").read_text()
        )
        result = nightly.run("--clone", "--ca-bundle=both.pem", script=NAME)
        assert (result.stdout, tokens_used(other)) == ("r0\nr1\n", [None])


def test_clones_use_the_proxy_and_a_directory_of_certificates(tls_acme, nightly, tmp_path):
    (tmp_path / "certificates").mkdir()
    (tmp_path / "certificates" / "ca.pem").write_text(tls_acme.ca.read_text())
    (tmp_path / "config.yaml").write_text("ca_bundle: certificates\nexclude: ['*']\ntimeout: 0.001")
    tls_acme.fill(1)
    with Proxy(tls_acme) as proxy:
        env = {"https_proxy": proxy.url}
        result = nightly.night("--clone", "--config=config.yaml", script=NAME, env=env)
        assert result.stdout == "r0\n" and proxy.targets


def test_an_untrusted_server_gets_no_request(tls_acme, nightly):
    tls_acme.fill(1)
    result = nightly.night("--clone", script=NAME)
    assert (result.status, tls_acme.requests) == (1, []) and "--ca-bundle" in result.stderr


def test_with_no_login_clones_go_without_a_token_and_stderr_says_so(tls_acme, nightly, trust):
    tls_acme.fill(1).tokens = {None}
    env = {"GH_TOKEN": None, **trust, **program_in(nightly.folder, "gh", "exit 1")}
    result = nightly.night("--clone", "--quiet", script=NAME, env=env)
    assert (result.status, result.stdout) == (0, "r0\n") and "without a token" in result.stderr


@pytest.mark.parametrize(
    ("new_until", "reply", "times", "status"),
    [
        ((0.5, 30), NOT_FOUND, 1, 0),
        ((), NOT_FOUND, 1, 1),
        ((), BAD_TOKEN, 1, 0),
        ((), BAD_TOKEN, 2, 1),
    ],
    ids=["404 for a new token", "404", "one 401", "two 401s"],
)
def test_a_refusal_is_tried_again_while_the_token_is_new_and_a_401_once_later(
    tls_acme, nightly, trust, new_until, reply, times, status
):
    tls_acme.fill(1).fault = on_reads(reply, times=times)
    env = with_waits(new_token_retries=new_until) | trust
    assert nightly.night("--clone", script=NAME, env=env).status == status


@pytest.mark.parametrize(
    "url",
    [b"../library.git", b"git@127.0.0.1:acme/library.git", b"ssh://git@127.0.0.1/acme/library.git"],
)
def test_with_pass_token_the_commands_git_gets_a_submodule_and_stores_no_token(
    tls_acme, nightly, url
):
    library = nightly.add("library")
    tls_acme.push("library", files={"README": b"of the library\n"})
    api = nightly.add("api")
    modules = b'[submodule "library"]\npath = library\nurl = %s\n' % url
    listing = b"100644 blob %s\t.gitmodules\n160000 commit %s\tlibrary\n" % (
        repos.git(api.path, "hash-object", "-w", "--stdin", stdin=modules),
        repos.git(library.path, "rev-parse", "main"),
    )
    tree = repos.git(api.path, "mktree", stdin=listing).decode()
    author = ["-c", "user.name=a", "-c", "user.email=a@example.invalid"]
    commit = tls_acme.git("api", *author, "commit-tree", "-m", "a submodule", tree).decode()
    tls_acme.git("api", "update-ref", "refs/heads/main", commit)
    (nightly.folder / ".gitconfig").write_text("[credential]\nhelper = store\n")
    env = {"GIT_SSL_CAINFO": tls_acme.ca, "HOME": nightly.folder}
    script = only_for(
        "api", 'git submodule -q update --init && cat library/README && cp -R . "$START_DIR/seen"'
    )
    assert nightly.night("--clone", script=script, env=env).status == 1
    assert (
        nightly.run("--clone", "--pass-token", script=script, env=env).stdout == "of the library\n"
    )
    written = b"".join(path.read_bytes() for path in nightly.folder.rglob("*") if path.is_file())
    assert TOKEN[:24].encode() not in written


def test_pass_token_runs_no_git_of_the_clone_even_with_a_dot_in_the_path(tls_acme, nightly, trust):
    tls_acme.fill(1)
    flags = ["--mirrors=mirrors", "--pass-token"]
    leave_a_git = """printf '#!/bin/sh\\n: > "$START_DIR/ran"\\n' > git; chmod +x git"""
    assert nightly.night(*flags, script=leave_a_git, env=trust).status == 0
    nightly.iris("redo", "--all")
    env = trust | {"PATH": f".:{os.environ['PATH']}"}
    assert nightly.night(*flags, script="test -x git", env=env).status == 0
    assert not (nightly.folder / "ran").exists()


@pytest.mark.parametrize("case", ["a push", "no token"])
def test_a_push_and_a_run_without_a_token_still_use_ssh(tls_acme, nightly, case):
    tls_acme.fill(1).tokens.add(None)
    env = {"SSL_CERT_FILE": tls_acme.ca, **program_in(nightly.folder, "gh", "exit 1")}
    env["GIT_SSH_COMMAND"] = 'echo "$@" >> "$START_DIR/asked"; false'
    url = "git@127.0.0.1:acme/r0.git"
    if case == "a push":
        script, service = f"git push {url} HEAD", "git-receive-pack"
    else:
        script, service, env["GH_TOKEN"] = f"git fetch {url}", "git-upload-pack", None
    assert nightly.night("--clone", "--pass-token", script=script, env=env).status == 1
    assert f"git@127.0.0.1 {service} 'acme/r0.git'" in (nightly.folder / "asked").read_text()


@pytest.mark.parametrize("way", ["directly", "by a redirect", "by a redirect after the login"])
def test_the_commands_git_offers_the_token_to_no_other_server(git_repos, acme, tmp_path, way):
    def redirect(request):
        if way == "by a redirect" or acme.has_token(request):
            location = f"{other.remote('r0')}/info/refs?service=git-upload-pack"
            return Reply(301, headers={"Location": location})
        return None

    with Acme(git_repos) as other:
        other.fill(1)
        acme.fill(1).fault = redirect
        url = (other if way == "directly" else acme).remote("r0")
        (tmp_path / "job").mkdir()
        result = Nightly(acme, tmp_path / "job").night(
            "--pass-token", script=f"git ls-remote {url}"
        )
        assert result.status == 1 and TOKEN not in tokens_used(other)
        assert (other if way == "directly" else acme).reads()


@pytest.mark.parametrize(
    ("flags", "granted", "asked_for"),
    [
        (["--pass-token"], {"pull_requests": "write"}, {"pull_requests": "read"}),
        (["--pass-token"], {"issues": "read"}, {}),
        ([], {"pull_requests": "read"}, {}),
    ],
)
def test_an_apps_token_may_read_pull_requests_only_if_it_is_passed_on(
    tls_acme, nightly, trust, app, flags, granted, asked_for
):
    app.other_permissions = granted
    tls_acme.fill(1)
    assert nightly.night("--clone", *flags, script=NAME, env=app.variables | trust).status == 0
    assert app.minted == [{"permissions": {"contents": "read", **asked_for}}]


@pytest.mark.parametrize("cause", ["its age", "its expires_at"])
def test_an_apps_token_is_minted_anew_in_mid_run_and_each_is_revoked(
    tls_acme, nightly, trust, app, cause
):
    env = app.variables | trust
    if cause == "its age":
        env |= with_waits(token_renewal=0)
    else:  # Each command takes 90 s, on the clock of the tokens.
        app.lifetime = 120
        env |= with_patch(patches.age_each_token_that_is_in, "tokens", 90)
    (nightly.folder / "tokens").touch()
    tls_acme.fill(3)
    script = 'echo "$GH_TOKEN" >> "$START_DIR/tokens"'
    assert nightly.night("--clone", "--pass-token", script=script, env=env).status == 0
    assert (
        len(tokens_used(tls_acme)) == len(set((nightly.folder / "tokens").read_text().split())) == 3
    )
    assert tls_acme.tokens == set() and app.revoked == len(app.minted)


def test_an_old_token_stays_valid_while_a_command_holds_it(tls_acme, nightly, trust, app):
    def clone_r1_last(request):
        if request.repository == "r1":
            nightly.wait_until_started("r0")
        return app(request)

    tls_acme.fill(2).fault = clone_r1_last
    env = app.variables | trust | with_waits(token_renewal=0)
    script = f'printf %s "$GH_TOKEN" > "$START_DIR/$REPOSITORY.token"; {WAIT}'
    run = nightly.snapshot().start("--clone", "--pass-token", "--jobs=2", script=script, env=env)
    nightly.wait_until_started("r0", "r1")
    held = {path.read_text() for path in nightly.folder.glob("*.token")}
    assert len(held) == 2 and held <= tls_acme.tokens
    nightly.let_go()
    assert (nightly.finish(run).status, tls_acme.tokens) == (0, set())


def test_an_apps_token_that_is_rejected_in_mid_run_is_replaced(tls_acme, nightly, trust, app):
    def revoke_before_r1(request):
        if request.repository == "r1" and len(app.minted) == 1:
            tls_acme.tokens.clear()
        return app(request)

    tls_acme.fill(2).fault = revoke_before_r1
    env = app.variables | trust | with_waits(new_token_retries=())
    assert nightly.night("--clone", script=NAME, env=env).stdout == "r0\nr1\n"


def test_a_renewal_that_fails_leaves_the_last_token_in_use(tls_acme, nightly, trust, app):
    def refuse_second_token(request):
        app.has_contents = not app.minted
        return app(request)

    tls_acme.fill(1).fault = refuse_second_token
    env = app.variables | trust | with_waits(token_renewal=0)
    result = nightly.night("--clone", script=NAME, env=env)
    assert (result.status, tls_acme.tokens) == (0, set()) and "stays in use" in result.stderr


def test_an_app_that_cannot_log_in_blames_no_repository(tls_acme, nightly, trust, app):
    tls_acme.fill(1)
    app.owner = "another"
    result = nightly.night("--clone", script=NAME, env=app.variables | trust)
    assert result.status == 1 and "not installed" in result.stderr and not nightly.baseline.exists()


def test_a_signal_leaves_no_live_token(tls_acme, nightly, trust, app):
    tls_acme.fill(1)
    run = nightly.snapshot().start("--clone", script=HANG, env=app.variables | trust)
    nightly.wait_until_started("r0")
    assert len(tls_acme.tokens) == 1
    run.process.send_signal(signal.SIGINT)
    assert (nightly.finish(run).status, tls_acme.tokens) == (130, set())


def test_plain_text_from_a_server_that_spoke_tls_is_tried_again(tls_acme, nightly, trust):
    def after_first_clone(request):
        if request.repository == "r0" and b"command=fetch" in request.body:
            tls_acme.plain_answers = 2

    tls_acme.fill(2).fault = after_first_clone
    assert nightly.night("--clone", script=NAME, env=trust).stdout == "r0\nr1\n"
