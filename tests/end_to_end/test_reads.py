"""Reads that go wrong. Both readers must behave alike."""

import contextlib
import itertools
import threading
import time

import psutil

from iris_batch.readers.pktline import packet
from tests.support.acme import on_reads
from tests.support.harness import PATIENCE, SHORT_TIMEOUT
from tests.support.standin.github import BAD_TOKEN, DISABLED, NOT_FOUND, THROTTLED
from tests.support.standin.wire import DROP, STALL, Reply

RESULT = "application/x-git-upload-pack-result"
LIMITING = Reply(200, packet(b"ERR temporarily limiting some unauthenticated downloads"), RESULT)


def test_each_kind_of_refusal_and_outage_has_its_reason(acme, reader):
    replies = {
        "r0": (BAD_TOKEN, "auth", ""),
        "r1": (DISABLED, "forbidden", "disabled by GitHub staff"),
        "r2": (Reply(403, b"Your IP allow list forbids this."), "forbidden", "IP allow list"),
        "r3": (NOT_FOUND, "not_found", "Repository not found"),
        "r4": (THROTTLED, "throttled", "429"),
        "r5": (Reply(500), "server", "500"),
        "r6": (Reply(503, b"<html>", "text/html"), "server", "503"),
        "r7": (DROP, "network", ""),
    }
    acme.fill(9).fault = lambda request: replies.get(request.repository, [None])[0]
    result = acme.snapshot(reader, "--attempts=2")
    assert result.digests == acme.right(but=replies)
    assert result.reasons == {name: reason for name, (_, reason, _) in replies.items()}
    for failure in result.last["failures"]:
        assert failure["detail"] and replies[failure["repository"]][2] in failure["detail"]


def test_errors_on_the_second_request_of_a_read_have_their_reasons_too(acme, reader):
    replies = {"r0": THROTTLED, "r1": LIMITING, "r2": Reply(502), "r3": DISABLED, "r4": NOT_FOUND}
    acme.fill(6).fault = lambda r: replies.get(r.repository) if r.method == "POST" else None
    assert acme.snapshot(reader, "--attempts=2").reasons == {
        "r0": "throttled",
        "r1": "throttled",
        "r2": "server",
        "r3": "forbidden",
        "r4": "not_found",
    }


def test_a_repositorys_name_cannot_change_the_reason(acme, git_repos):
    names = ["rate-limited", "error-429", "SAML", "timeout"]
    for name, path in zip(names, git_repos, strict=False):
        acme.add(name, path)
    acme.fault = on_reads(NOT_FOUND)
    result = acme.snapshot()
    assert (result.reasons, result.last["fell_back"]) == (dict.fromkeys(names, "not_found"), False)


def test_a_transient_failure_is_tried_again(acme, reader):
    down, dropped = on_reads(Reply(503), "r0", "r1", times=2), on_reads(DROP, "r2", "r3", times=2)
    acme.fill(4).fault = lambda request: down(request) or dropped(request)
    assert acme.snapshot(reader).digests == acme.right()


def test_a_lasting_failure_gets_exactly_its_attempts(acme, reader):
    acme.fill(2).fault = on_reads(Reply(503), "r1")
    (failure,) = acme.snapshot(reader, "--attempts=4").last["failures"]
    assert failure["attempts"] == 4 <= len(acme.reads("r1"))


def test_a_retry_that_waits_holds_no_worker(acme):
    acme.fill(3).fault = on_reads(Reply(503), "r0", times=1)
    assert list(acme.snapshot("--parallelism=1").digests) == ["r1", "r2", "r0"]


def test_stalled_and_trickling_servers_are_timeouts(acme, reader):
    def fault(request):
        if request.repository == "r1" and request.method == "POST":
            pieces = itertools.chain([b"fff0"], itertools.repeat(b"a"))
            return Reply(200, (time.sleep(0.05) or piece for piece in pieces), RESULT)
        return STALL if request.repository == "r0" else None

    acme.fill(3).fault = fault
    reasons = acme.snapshot(reader, "--timeout=2", "--attempts=1").reasons
    assert (reasons["r0"], reasons["r1"]) == ("timeout", "timeout")


def test_a_timeout_ends_gits_helpers_while_the_cycle_goes_on(acme):
    def fault(request):
        if request.repository:
            with contextlib.suppress(psutil.Error):
                helpers.append([p.name() for p in run.processes()].count("git-remote-http"))
        return stall_once(request)

    helpers, stall_once = [], on_reads(STALL, times=1)
    acme.fill(1).fault = fault
    run = acme.start("--parallelism=1", *SHORT_TIMEOUT)
    assert run.finish().check_snapshot().digests == acme.right()
    assert max(helpers) == 1


def test_an_endless_list_of_refs_is_refused_at_the_limit(acme, reader):
    refs = packet(b"%s refs/heads/%s\n" % (b"a" * 40, b"x" * 60_000)) * 16
    endless = Reply(200, itertools.repeat(refs), RESULT)
    acme.fill(2).fault = lambda r: endless if (r.repository, r.method) == ("r1", "POST") else None
    (failure,) = acme.snapshot(reader).last["failures"]
    assert (failure["repository"], failure["attempts"]) == ("r1", 1)
    assert "over the limit of 32 MiB" in failure["detail"]


def test_throttling_above_eight_falls_back_to_eight_with_no_failure(acme, reader):
    room = threading.Semaphore(8)

    def fault(request):
        if request.is_graphql or request.method == "GET":
            return None
        if not room.acquire(blocking=False):
            crowded.set()
            return THROTTLED
        crowded.wait(PATIENCE / 2)
        time.sleep(0.02)
        return room.release()

    crowded = threading.Event()
    acme.fill(20).fault = fault
    result = acme.snapshot(reader, "--parallelism=16")
    assert result.digests == acme.right()
    assert (result.last["parallelism"], result.last["fell_back"]) == (8, True)
    assert result.stderr.count("falling back from 16 to 8") == 1


def test_the_fallback_never_raises_the_parallelism(acme):
    acme.fill(2).fault = on_reads(THROTTLED, times=1)
    result = acme.snapshot("--parallelism=2")
    assert result.digests == acme.right()
    assert (result.last["parallelism"], result.last["fell_back"]) == (2, False)
