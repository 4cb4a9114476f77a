"""One cycle under a random schedule of faults, checked against what every cycle promises."""

import contextlib
import random
import signal
import time
from dataclasses import dataclass, replace

import psutil

from tests.support.acme import Acme
from tests.support.harness import PATIENCE, Result, wait_for
from tests.support.standin.github import BAD_CREDENTIALS, BAD_TOKEN, DISABLED, NOT_FOUND, THROTTLED
from tests.support.standin.wire import DROP, STALL, Reply, json_reply

HTML = Reply(200, b"<html>Please sign in</html>", "text/html")
CUT_OFF = object()
READ_FAULTS = [Reply(500), Reply(503), THROTTLED, NOT_FOUND, DISABLED, DROP, HTML, CUT_OFF] * 3
READ_FAULTS += [STALL]
PAGE_FAULTS = [Reply(502), Reply(503), DROP, HTML, CUT_OFF]
PAGE_FAULTS += [json_reply({"errors": [{"type": "RATE_LIMITED"}]})]
ACCIDENTS = ["none", "worker killed", "SIGINT", "SIGTERM", "token dies", "deadline", "outage"]


@dataclass(frozen=True)
class Outcome:
    accident: str
    result: Result
    seconds_to_end: float | None  # From an accident that must end the cycle.


class Schedule:
    """The nth request for a repository or a page always meets the same fault."""

    def __init__(self, acme, seed, rate):
        self.acme, self.seed, self.rate = acme, seed, rate
        self.accident = None

    def __call__(self, request):
        if self.accident == "token dies":
            return BAD_CREDENTIALS if request.is_graphql else BAD_TOKEN
        if self.accident == "outage":
            return Reply(503)
        if self.accident == "deadline":
            return STALL
        nth = sum(earlier.repository == request.repository for earlier in self.acme.requests)
        rng = random.Random(f"{self.seed} {request.repository} {nth}")
        if rng.random() >= (0.4 if request.is_graphql else self.rate):
            return None
        fault = rng.choice(PAGE_FAULTS if request.is_graphql else READ_FAULTS)
        if fault is not CUT_OFF:
            return fault
        reply = self.acme.honest_reply(request)
        return replace(reply, body=reply.body[: rng.randrange(len(reply.body) or 1)])


def run_cycle(shelf, seed, largest):
    rng = random.Random(seed)
    accident = ACCIDENTS[seed % len(ACCIDENTS)]
    flags = [f"--reader={('git', 'http')[seed % 2]}", "--timeout=2", "--exclude=r1?"]
    deadline = 2 if accident == "deadline" else PATIENCE / 2
    with Acme(shelf) as acme:
        acme.fill(rng.randint(largest // 2, largest))
        for name in rng.sample(sorted(acme.repos), rng.randint(0, 2)):
            acme.repos[name].null_node = True
        acme.fault = schedule = Schedule(acme, seed, rate=rng.choice([0.05, 0.15, 0.3]))
        started = time.monotonic()
        run = acme.start(*flags, f"--deadline={deadline}")
        moment = rng.randint(1, len(acme.repos) // 2)
        wait_for(lambda: len(acme.requests) >= moment or run.process.poll() is not None)
        struck = started + deadline if accident == "deadline" else time.monotonic()
        schedule.accident = accident
        strike(run, accident, rng)
        result = run.finish()
        seconds = time.monotonic() - struck
    check_promises(acme, accident, result.check_snapshot())
    must_end = accident in ("SIGINT", "SIGTERM", "deadline", "token dies")
    return Outcome(accident, result, seconds if must_end and result.last["error"] else None)


def strike(run, accident, rng):
    if accident.startswith("SIG"):
        run.process.send_signal(signal.Signals[accident])
    elif accident == "worker killed":
        with contextlib.suppress(psutil.Error, IndexError):  # The cycle may be over.
            rng.choice(run.workers()).kill()


def check_promises(acme, accident, result):
    last = result.last
    assert result.digests.items() <= acme.right().items()
    visible = {name for name, repo in acme.repos.items() if not repo.null_node}
    wanted = {name for name in visible if not (len(name) == 3 and name.startswith("r1"))}
    accounted = result.digests.keys() | result.reasons.keys() - {None}
    assert accounted <= wanted
    if last["complete"]:
        assert accounted == wanted
        assert last["listed"] == last["expected"] == len(acme.repos)
    elif accident in ("none", "worker killed"):
        assert "cannot list" in last["error"]
    usual = 0 if last["complete"] and last["digested"] else 1
    signalled = {"SIGINT": 130, "SIGTERM": 143}.get(accident, usual)
    assert result.status in ((usual, signalled) if last["complete"] else (signalled,))
