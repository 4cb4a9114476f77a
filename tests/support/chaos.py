"""Runs a cycle under a random schedule of faults, and checks what every cycle promises."""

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
OUTAGE_REPLIES = [
    Reply(503),
    DROP,
    THROTTLED,
    replace(THROTTLED, headers={"Retry-After": "0.2"}),
    STALL,
]
SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"]
MUST_END = [*SIGNALS, "token dies", "deadline"]
# With these and no other faults, no repository may fail.
HARMLESS = ["short outage", "suspended", "stalled terminal"]
INCIDENTS = ["none", "worker killed", "endless outage", "few files", *MUST_END, *HARMLESS]


@dataclass(frozen=True)
class Outcome:
    incident: str
    result: Result
    seconds_to_end: float | None  # From an incident that must end the cycle.


class Schedule:
    """The nth request for a repository or a page always meets the same fault."""

    def __init__(self, acme, seed, rate):
        self.acme, self.seed, self.rate = acme, seed, rate
        self.override = lambda request: None
        self.has_collapsed = False

    def __call__(self, request):
        if reply := self.override(request):
            return reply
        nth = [earlier.repository for earlier in self.acme.requests].count(request.repository)
        rng = random.Random(f"{self.seed} {request.repository} {nth}")
        if not self.rate or rng.random() >= (0.4 if request.is_graphql else self.rate):
            return None
        fault = rng.choice(PAGE_FAULTS if request.is_graphql else READ_FAULTS)
        if isinstance(fault, Reply):
            return fault
        reply = self.acme.normal_reply(request)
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


def run_cycle(git_repos, seed, largest, workers):
    rng = random.Random(seed)
    incident = INCIDENTS[seed % len(INCIDENTS)]
    reader = ("git", "http")[(seed + seed // len(INCIDENTS)) % 2]
    deadline = 2 if incident == "deadline" else PATIENCE / 2
    flags = [f"--reader={reader}", "--timeout=2", "--exclude=r1?", f"--deadline={deadline}"]
    flags.append(f"--parallelism={workers}")
    if incident == "endless outage":
        flags.append("--patience=1")
    if incident == "suspended":
        flags.append("--attempts=1")
    with Acme(git_repos) as acme, contextlib.ExitStack() as stack:
        acme.fill(rng.randint(largest // 2, largest))
        rate = 0 if incident in HARMLESS else rng.choice([0.05, 0.15, 0.3])
        for name in rng.sample(sorted(acme.repos), rng.randint(0, 2) if rate else 0):
            acme.repos[name].null_node = True
        acme.fault = schedule = Schedule(acme, seed, rate)
        options = {}
        if incident == "few files":
            options["preexec_fn"] = limited(resource.RLIMIT_NOFILE, rng.randint(8, 64))
        elif incident == "stalled terminal":
            options["stderr"] = stack.enter_context(stalled_terminal())
        started = time.monotonic()
        run = acme.start(*flags, **options)
        moment = rng.randint(2, len(acme.repos) // 2)
        wait_for(lambda: len(acme.requests) >= moment or run.process.poll() is not None)
        incident_time = started + deadline if incident == "deadline" else time.monotonic()
        cause_incident(run, schedule, incident, rng)
        result = run.finish()
        seconds = time.monotonic() - incident_time
    check_promises(schedule, incident, result.check_snapshot())
    has_ended = incident in MUST_END and result.last["error"]
    return Outcome(incident, result, seconds if has_ended else None)


def cause_incident(run, schedule, incident, rng):
    if incident in SIGNALS:
        run.process.send_signal(signal.Signals[incident])
    elif incident == "worker killed":
        with contextlib.suppress(psutil.Error, IndexError):  # The cycle may be over.
            rng.choice(run.workers()).kill()
    elif incident == "suspended":
        run.freeze(2.2)
    elif incident == "short outage":
        reply, end = rng.choice(OUTAGE_REPLIES), time.monotonic() + rng.uniform(0.5, 3)
        schedule.override = lambda request: reply if time.monotonic() < end else None
    elif incident == "token dies":
        schedule.override = lambda request: BAD_CREDENTIALS if request.is_graphql else BAD_TOKEN
    elif incident in ("endless outage", "deadline"):
        schedule.override = lambda request: Reply(503) if incident == "endless outage" else STALL


def check_promises(schedule, incident, result):
    acme, last = schedule.acme, result.last
    assert result.digests.items() <= acme.right().items()
    visible = {name for name, repo in acme.repos.items() if not repo.null_node}
    wanted = {name for name in visible if not (len(name) == 3 and name.startswith("r1"))}
    accounted = result.digests.keys() | result.reasons.keys() - {None}
    assert accounted <= wanted
    if incident in HARMLESS:
        assert (result.status, result.digests.keys()) == (0, wanted)
    if last["complete"]:
        assert last["expected"] == len(acme.repos)
        assert last["listed"] == last["expected"] or schedule.has_collapsed
        looks_whole = last["listed"] == last["expected"] and None not in result.reasons
        assert accounted == wanted or not looks_whole
    elif incident in ("none", "worker killed"):
        assert "cannot list" in last["error"]
    elif incident == "few files":
        assert "open files" in last["error"] or "cannot list" in last["error"]
    usual = 0 if last["complete"] and last["digested"] else 1
    signalled = 128 + signal.Signals[incident] if incident in SIGNALS else usual
    assert result.status in ((usual, signalled) if last["complete"] else (signalled,))
