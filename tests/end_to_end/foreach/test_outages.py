"""Outages and silent connections during the clones."""

import itertools
import time
from dataclasses import replace

import pytest

from tests.support import patches
from tests.support.acme import on_reads, outage
from tests.support.chaos import HTML
from tests.support.harness import wait_for
from tests.support.nightly import NAME, WAIT, Nightly, only_for
from tests.support.quick import with_patch, with_waits
from tests.support.standin.app import AppWithManyTokens
from tests.support.standin.github import THROTTLED
from tests.support.standin.wire import DROP, STALL, Reply

DOWN = Reply(503)


def config(nightly, text):
    (nightly.folder / "config.yaml").write_text(text)
    return "--config=config.yaml"


@pytest.mark.parametrize(
    "reply",
    [DOWN, DROP, THROTTLED, replace(HTML, body=b"<html>")],
    ids=["503", "drop", "429", "HTML"],
)
def test_after_an_outage_each_repository_is_analyzed_once(acme, nightly, reply):
    acme.fill(5).fault = outage(reply, after=4, requests=20)
    result = nightly.night("--clone", "--jobs=3", script=NAME)
    assert (result.status, sorted(result.stdout.split())) == (0, sorted(acme.repos))
    assert "clones pause" in result.stderr and "clones resume" in result.stderr


def test_an_outage_costs_no_mirror(acme, nightly):
    for name in ("api", "web"):
        nightly.add(name)
    nightly.night("--mirrors=mirrors")
    acme.push("api")
    acme.fault = outage(DROP, after=0, requests=8)
    result = nightly.night("--mirrors=mirrors", "--quiet", script=NAME)
    assert (result.status, result.stdout, result.stderr) == (0, "api\n", "")


def test_a_server_that_hangs_uses_up_no_time_limit(acme, nightly):
    acme.fill(2).fault = outage(STALL, after=0, requests=2)
    env = with_waits(probe_timeout=0.2)
    assert nightly.night("--clone", "--time-limit=3", script=NAME, env=env).stdout == "r0\nr1\n"


@pytest.mark.parametrize("cause", ["patience", "budget"])
def test_a_long_outage_lets_running_commands_finish_and_blames_nobody(acme, nightly, cause):
    def fault(request):
        if request.repository == "r0" and not started.exists():
            return None
        wait_for(started.exists)
        return DOWN

    def has_given_up():
        return b"while it waited for the server" in run.process.stderr.readline()

    started = nightly.folder / "r0.started"
    budget_ends_with_r0 = with_patch(patches.count_an_hour_once_there_is, "r0.started")
    acme.fill(4).fault = fault
    if cause == "patience":
        flags, env = [config(nightly, "patience: 0.1")], {}
    else:
        flags, env = ["--budget=1h"], budget_ends_with_r0
    run = nightly.snapshot().start("--clone", "--jobs=2", *flags, script=WAIT, env=env)
    wait_for(has_given_up)
    nightly.let_go()
    result = nightly.finish(run)
    assert result.status == 1 and cause in result.stderr.splitlines()[-1]
    assert nightly.failures() == dict.fromkeys(["r1", "r2", "r3"], (0, None))
    assert nightly.night(script=NAME).stdout == "r1\nr2\nr3\n"


def test_a_signal_during_an_outage_blames_nobody(acme, nightly):
    acme.fill(2).fault = on_reads(DOWN)
    run = nightly.snapshot().start("--clone", script=NAME)
    acme.wait_for_reads("r1")
    run.process.terminate()
    assert nightly.finish(run).status == 143
    assert nightly.failures() == dict.fromkeys(acme.repos, (0, None))


def test_a_repository_that_alone_gets_errors_fails_after_three_tries_with_waits(acme, nightly):
    def fault(request):
        if request.repository == "r0":
            times.append(time.monotonic())
            return DOWN
        return None

    times = []
    acme.fill(2).fault = fault
    env = with_waits(after_error=0.3)
    result = nightly.night("--clone", script=NAME, env=env)
    assert (result.stdout, nightly.failures()) == ("r1\n", {"r0": (1, "clone failed: server")})
    first_wait, second_wait = (later - earlier for earlier, later in itertools.pairwise(times))
    assert first_wait >= 0.3 and second_wait >= 0.6


def test_sixteen_broken_repositories_are_no_outage(acme, nightly):
    acme.fill(18)
    acme.fault = on_reads(DOWN, *(name for name in acme.repos if name != "r8"))
    result = nightly.night("--clone", script=NAME)
    assert (result.status, result.stdout) == (1, "") and "16 repositories in a row" in result.stderr


def test_a_healthy_night_sends_no_probe(acme, nightly):
    acme.fill(2)
    assert nightly.night("--clone", script="true").status == 0
    assert [request.method for request in acme.reads()] == ["GET", "POST", "POST"] * 2


def keep_alives():
    while True:
        yield b"0005\x01"
        time.sleep(0.2)


@pytest.mark.parametrize("silence", ["no reply", "only keep-alives"])
def test_a_silent_connection_is_tried_again(acme, nightly, silence):
    def fault(request):
        if b"command=fetch" not in request.body or not next(is_first, False):
            return None
        if silence == "no reply":
            return STALL
        body = itertools.chain([b"000dpackfile\n"], keep_alives())
        return replace(acme.normal_reply(request), body=body)

    is_first = iter([True])
    acme.fill(1).fault = fault
    assert nightly.night("--clone", config(nightly, "timeout: 1"), script=NAME).stdout == "r0\n"


def test_a_silent_handshake_is_tried_again(tls_acme, tmp_path):
    nightly = Nightly(tls_acme, tmp_path)
    tls_acme.fill(1).silent_handshakes = 2  # One is for the search of the root certificate.
    flags = [f"--ca-bundle={tls_acme.ca}", config(nightly, "timeout: 1")]
    assert nightly.night("--clone", *flags, script=NAME).stdout == "r0\n"


def test_a_server_that_is_slow_to_begin_gets_the_whole_time_limit_on_the_last_try(acme, nightly):
    acme.fill(1).fault = lambda request: time.sleep(1.5) if request.method == "GET" else None
    flags = [config(nightly, "timeout: 1")]
    assert nightly.night("--clone", *flags, script=NAME).stdout == "r0\n"


@pytest.mark.parametrize("moment", ["the first login", "a renewal"])
def test_an_apps_login_waits_for_an_outage_too(acme, nightly, moment):
    def fault(request):
        is_due = moment == "the first login" or (nightly.folder / "r0.started").exists()
        return DOWN if is_due and next(errors) < 8 else app(request)

    app, errors = AppWithManyTokens(acme), itertools.count()
    acme.fill(2).fault = fault
    first_token_expires = with_patch(patches.age_each_token_that_is_in, "tokens", 3600)
    (nightly.folder / "tokens").touch()
    script = only_for("r0", 'cd "$START_DIR"; echo "$GH_TOKEN" > tokens; touch r0.started')
    env = app.variables | first_token_expires
    result = nightly.night("--clone", "--pass-token", script=script, env=env)
    assert (result.status, nightly.pending(), acme.tokens) == (0, {}, set())


def test_an_apps_first_login_waits_even_for_a_snapshot_of_one_repository(acme, nightly):
    app, errors = AppWithManyTokens(acme), itertools.count()
    acme.fill(1).fault = lambda request: DOWN if next(errors) < 8 else app(request)
    env = app.variables | with_waits(after_error=0.001)
    assert nightly.night("--clone", script=NAME, env=env).stdout == "r0\n"


def test_an_apps_first_login_ends_after_six_tls_errors(tls_acme, tmp_path):
    tls_acme.fill(2).plain_answers = 1000
    env = AppWithManyTokens(tls_acme).variables | with_waits(after_error=0.001)
    result = Nightly(tls_acme, tmp_path).night("--clone", script=NAME, env=env)
    assert result.status == 1 and "after 6 tries" in result.stderr


def test_a_renewal_does_not_wait_for_an_outage_while_the_last_token_is_good(acme, nightly):
    def fault(request):
        is_renewal = app.minted and request.target.endswith("/installation")
        return DOWN if is_renewal else app(request)

    app = AppWithManyTokens(acme)
    acme.fill(1).fault = fault
    env = app.variables | with_waits(token_renewal=0, after_error=0.001)
    result = nightly.night("--clone", script=NAME, env=env)
    assert result.status == 0 and "stays in use" in result.stderr


def test_an_outage_that_is_over_excuses_no_later_failure(acme, nightly):
    down, broken = outage(DOWN, after=0, requests=6), on_reads(DOWN, "r2")
    acme.fill(3).fault = lambda request: down(request) or broken(request)
    run = nightly.snapshot().start("--clone", script=only_for("r1", WAIT))
    nightly.wait_until_started("r1")
    before = len(acme.reads("r2"))
    nightly.let_go()
    assert "clones resume" in nightly.finish(run).stderr and len(acme.reads("r2")) - before == 3


def test_the_time_of_a_silent_connection_is_given_back(acme, nightly):
    env = with_patch(patches.keep_the_first_clone_silent_for_an_hour)
    acme.fill(1)
    result = nightly.night("--clone", "--time-limit=30m", script=NAME, env=env)
    assert (result.status, result.stdout) == (0, "r0\n")
