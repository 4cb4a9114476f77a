"""An outage costs no repository. The unit tests of the pause have the long ones, and the limits."""

from dataclasses import replace

import pytest

from tests.support.acme import on_reads, outage
from tests.support.harness import QUICK, wait_for
from tests.support.quick import with_waits
from tests.support.standin.app import App
from tests.support.standin.github import THROTTLED
from tests.support.standin.wire import DROP, STALL, Reply


@pytest.mark.parametrize(
    ("reader", "reply"),
    [("--reader=git", Reply(503)), ("--reader=http", DROP), ("--reader=http", THROTTLED)],
    ids=["503", "dropped", "429"],
)
def test_an_outage_with_an_end_is_announced_and_fails_nothing(acme, reader, reply):
    acme.fill(12).fault = outage(reply, after=7, requests=32)
    result = acme.snapshot(reader, "--parallelism=3", "--attempts=1")
    assert (result.status, result.digests) == (0, acme.right())
    assert "all reads pause" in result.stderr and "reads resume" in result.stderr


def test_a_retry_after_past_the_deadline_ends_the_cycle_at_once(acme):
    acme.fill(5).fault = on_reads(replace(THROTTLED, headers={"Retry-After": 7200}))
    result = acme.snapshot("--reader=http", "--parallelism=1")
    assert (result.status, set(result.reasons.values())) == (1, {"unfinished"})
    assert len(acme.reads()) <= 8
    assert "would pass the deadline" in result.last["error"]


def test_an_outage_past_the_patience_leaves_the_rest_unfinished(acme):
    acme.fill(3).fault = on_reads(Reply(503))
    result = acme.snapshot("--patience=0.5")
    assert (result.status, set(result.reasons.values())) == (1, {"unfinished"})
    assert "--patience" in result.last["error"] and result.last["paused_seconds"] >= 0.5


def test_the_bar_shows_the_pause_and_a_signal_ends_it(acme):
    acme.fill(3).fault = on_reads(Reply(503))
    run, shown = acme.start("--progress", bufsize=0), bytearray()
    wait_for(lambda: shown.extend(run.process.stderr.read(4096)) or b"0 failed, paused" in shown)
    run.process.terminate()
    assert run.finish().check_snapshot().status == 143


def test_digest_never_pauses(acme):
    acme.fill(1).fault = on_reads(Reply(503))
    result = acme.start(acme.remote("r0"), program=[*QUICK, "digest"]).finish()
    assert result.status == 1 and "cannot read" in result.stderr and "pause" not in result.stderr


def test_a_read_that_times_out_while_the_machine_sleeps_is_not_counted(acme):
    acme.fill(1).fault = on_reads(STALL, times=1)
    soon = with_waits(suspension=0.5)
    run = acme.start("--timeout=1.5", "--attempts=1", "--reader=http", env=soon)
    acme.wait_for_reads("r0")
    run.freeze(1.6)
    assert run.finish().check_snapshot().digests == acme.right()


@pytest.mark.parametrize("status", [403, 429, 500])
def test_the_http_reader_sees_retry_after_on_any_error(acme, status):
    acme.fill(2).fault = on_reads(Reply(status, headers={"Retry-After": 7200}), "r1")
    result = acme.snapshot("--reader=http", "--parallelism=1")
    assert (result.status, result.digests.keys(), len(acme.reads("r1"))) == (0, {"r0"}, 1)


@pytest.mark.parametrize("after", ["the first page", "the first read"])
def test_plain_text_from_a_port_that_spoke_tls_is_an_outage(tls_acme, reader, after):
    def begin_outage(request):
        if not began and request.is_graphql == (after == "the first page"):
            began.append(request)
            tls_acme.plain_answers = 20
            return replace(tls_acme.normal_reply(request), headers={"Connection": "close"})
        return None

    began = []
    tls_acme.fill(110 if after == "the first page" else 8).fault = begin_outage
    flags = [reader, "--ca-bundle", tls_acme.ca, "--include=r?", "--attempts=20"]
    result = tls_acme.snapshot(*flags)
    assert (result.status, result.reasons) == (0, {}) and tls_acme.plain_answers <= 0


def test_plain_text_from_the_start_is_a_clear_error(tls_acme, acme):
    flags = ["--ca-bundle", tls_acme.ca, f"--github-url={acme.url.replace('http', 'https')}"]
    acme.plain_answers = 1000
    assert "does not speak TLS" in tls_acme.fill(1).snapshot(*flags).last["error"]
    elsewhere = tls_acme.snapshot(
        *flags, f"--graphql-url={tls_acme.url}/api/graphql", "--patience=0.1"
    )
    (failure,) = elsewhere.last["failures"]
    assert "does not speak TLS" in failure["detail"]


def test_once_an_app_has_its_token_a_tls_error_at_the_first_page_is_an_outage(tls_acme):
    def begin_outage(request):
        if request.target.endswith("/access_tokens"):
            tls_acme.plain_answers = 8
        return app(request)

    app = App(tls_acme)
    tls_acme.fill(1).fault = begin_outage
    result = tls_acme.snapshot(
        "--ca-bundle", tls_acme.ca, env=app.variables | with_waits(after_error=0.001)
    )
    assert (result.status, result.digests) == (0, tls_acme.right())
