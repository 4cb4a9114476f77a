"""One cycle under a random schedule of faults, checked against what every cycle promises."""

import contextlib
import json
import random
import resource
import signal
import time
from dataclasses import dataclass, replace

import psutil

from tests.support.acme import Acme
from tests.support.harness import PATIENCE, Result, limited, stalled_terminal, wait_for
from tests.support.standin.github import BAD_CREDENTIALS, BAD_TOKEN, DISABLED, NOT_FOUND, THROTTLED
from tests.support.standin.wire import DROP, STALL, Reply, json_reply

HTML = Reply(200, b"<html>Please sign in</html>", "text/html")
CUT_OFF, INTERIM, NULL_NODE, COLLAPSE = "cut off", "interim", "null node", "collapse"
READ_FAULTS = [Reply(500), Reply(503), THROTTLED, NOT_FOUND, DISABLED, DROP, HTML, CUT_OFF] * 3
READ_FAULTS += [STALL, *[INTERIM] * 6]
PAGE_FAULTS = [Reply(502), Reply(503), DROP, HTML, CUT_OFF, INTERIM, NULL_NODE, NULL_NODE, COLLAPSE]
PAGE_FAULTS += [json_reply({"errors": [{"type": "RATE_LIMITED"}]})]
STORMS = [Reply(503), DROP, THROTTLED, replace(THROTTLED, headers={"Retry-After": "0.2"}), STALL]
SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"]
MUST_END = [*SIGNALS, "token dies", "deadline"]
# With these and no other faults, no repository may fail.
HARMLESS = ["storm", "suspended", "stalled terminal"]
ACCIDENTS = ["none", "worker killed", "outage", "few files", *MUST_END, *HARMLESS]


@dataclass(frozen=True)
class Outcome:
    accident: str
    result: Result
    seconds_to_end: float | None  # From an accident that must end the cycle.


class Schedule:
    """The nth request for a repository or a page always meets the same fault."""

    def __init__(self, acme, seed, rate):
        self.acme, self.seed, self.rate = acme, seed, rate
        self.overruled = lambda request: None
        self.has_collapsed = False

    def __call__(self, request):
        if reply := self.overruled(request):
            return reply
        nth = sum(earlier.repository == request.repository for earlier in self.acme.requests)
        rng = random.Random(f"{self.seed} {request.repository} {nth}")
        if not self.rate or rng.random() >= (0.4 if request.is_graphql else self.rate):
            return None
        fault = rng.choice(PAGE_FAULTS if request.is_graphql else READ_FAULTS)
        if isinstance(fault, Reply):
            return fault
        reply = self.acme.honest_reply(request)
        if fault == CUT_OFF:
            return replace(reply, body=reply.body[: rng.randrange(len(reply.body) or 1)])
        if fault == INTERIM:
            return replace(reply, interim=not request.by_git)
        document = json.loads(reply.body)
        page = document["data"]["repositoryOwner"]["repositories"]
        if fault == NULL_NODE and page["nodes"]:
            page["nodes"][0] = None
        elif fault == COLLAPSE and request.variables["after"]:
            self.has_collapsed = True
            page.update(totalCount=0, nodes=[], pageInfo={"hasNextPage": False, "endCursor": None})
        return json_reply(document)


def run_cycle(shelf, seed, largest):
    rng = random.Random(seed)
    accident = ACCIDENTS[seed % len(ACCIDENTS)]
    reader = ("git", "http")[(seed + seed // len(ACCIDENTS)) % 2]
    deadline = 2 if accident == "deadline" else PATIENCE / 2
    flags = [f"--reader={reader}", "--timeout=2", "--exclude=r1?", f"--deadline={deadline}"]
    flags += ["--patience=1"] * (accident == "outage") + ["--attempts=1"] * (
        accident == "suspended"
    )
    with Acme(shelf) as acme, contextlib.ExitStack() as stack:
        acme.fill(rng.randint(largest // 2, largest))
        rate = 0 if accident in HARMLESS else rng.choice([0.05, 0.15, 0.3])
        for name in rng.sample(sorted(acme.repos), rng.randint(0, 2) if rate else 0):
            acme.repos[name].null_node = True
        acme.fault = schedule = Schedule(acme, seed, rate)
        options = {}
        if accident == "few files":
            options["preexec_fn"] = limited(resource.RLIMIT_NOFILE, rng.randint(8, 64))
        elif accident == "stalled terminal":
            options["stderr"] = stack.enter_context(stalled_terminal())
        started = time.monotonic()
        run = acme.start(*flags, **options)
        moment = rng.randint(2, len(acme.repos) // 2)
        wait_for(lambda: len(acme.requests) >= moment or run.process.poll() is not None)
        struck = started + deadline if accident == "deadline" else time.monotonic()
        strike(run, schedule, accident, rng)
        result = run.finish()
        seconds = time.monotonic() - struck
    check_promises(schedule, accident, result.check_snapshot())
    has_ended = accident in MUST_END and result.last["error"]
    return Outcome(accident, result, seconds if has_ended else None)


def strike(run, schedule, accident, rng):
    if accident in SIGNALS:
        run.process.send_signal(signal.Signals[accident])
    elif accident == "worker killed":
        with contextlib.suppress(psutil.Error, IndexError):  # The cycle may be over.
            rng.choice(run.workers()).kill()
    elif accident == "suspended":
        run.freeze(2.2)
    elif accident == "storm":
        reply, end = rng.choice(STORMS), time.monotonic() + rng.uniform(0.5, 3)
        schedule.overruled = lambda request: reply if time.monotonic() < end else None
    elif accident == "token dies":
        schedule.overruled = lambda request: BAD_CREDENTIALS if request.is_graphql else BAD_TOKEN
    elif accident in ("outage", "deadline"):
        schedule.overruled = lambda request: Reply(503) if accident == "outage" else STALL


def check_promises(schedule, accident, result):
    acme, last = schedule.acme, result.last
    assert result.digests.items() <= acme.right().items()
    visible = {name for name, repo in acme.repos.items() if not repo.null_node}
    wanted = {name for name in visible if not (len(name) == 3 and name.startswith("r1"))}
    accounted = result.digests.keys() | result.reasons.keys() - {None}
    assert accounted <= wanted
    if accident in HARMLESS:
        assert (result.status, result.digests.keys()) == (0, wanted)
    if last["complete"]:
        assert last["expected"] == len(acme.repos)
        assert last["listed"] == last["expected"] or schedule.has_collapsed
        looks_whole = last["listed"] == last["expected"] and None not in result.reasons
        assert accounted == wanted or not looks_whole
    elif accident in ("none", "worker killed"):
        assert "cannot list" in last["error"]
    elif accident == "few files":
        assert "open files" in last["error"] or "cannot list" in last["error"]
    usual = 0 if last["complete"] and last["digested"] else 1
    signalled = 128 + signal.Signals[accident] if accident in SIGNALS else usual
    assert result.status in ((usual, signalled) if last["complete"] else (signalled,))
