"""Measures both readers and the formula under xargs, against a stand-in with a network's delays."""

import contextlib
import json
import math
import random
import statistics
import time
from dataclasses import dataclass
from pathlib import Path

import certifi

from tests.support.harness import ROOT, SCRIPT, environment
from tests.support.standin import repos
from tests.support.standin.github import GitHub, certificate
from tests.support.standin.wire import Reply
from tools.measure import measure, median

COMMANDS = {
    "formula": [str(ROOT / "tools" / "formula.sh")],
    "git": [*SCRIPT, "acme", "--reader", "git"],
    "http": [*SCRIPT, "acme", "--reader", "http"],
}


@dataclass(frozen=True)
class Scenario:
    size: int
    round_trip: float
    page_delay: float
    programs: tuple[str, ...] = ("formula", "git", "http")

    @property
    def shortest_possible(self):
        """Returns the seconds for one new connection, plus the longer of listing and reading."""
        listing = math.ceil(self.size / 100) * (self.round_trip + self.page_delay)
        return 2 * self.round_trip + max(listing, math.ceil(self.size / 16) * self.round_trip)


SCENARIOS = {
    "far": Scenario(608, 0.15, 0.5),
    "near": Scenario(608, 0.02, 0),
    "tenfold": Scenario(6080, 0.15, 0.5, ("git", "http")),
    "largest": Scenario(100_000, 0, 0, ("http",)),
}


@contextlib.contextmanager
def organization(scenario, programs, folder):
    """Yields the stand-in, the environment for a program, and the formula's digest of each name."""
    bundle = folder / "bundle.pem"
    tls = certificate(bundle)
    bundle.write_text(Path(certifi.where()).read_text() + bundle.read_text())
    branches = [b"main", *(b"feature/topic-%d" % number for number in range(31))]
    paths = [repos.create(folder / str(count), branches[:count]) for count in range(1, 33)]
    formulas = {path: repos.formula(path) for path in paths}
    with GitHub(tls=tls) as github:
        env = environment(github.url, GIT_SSL_CAINFO=bundle)
        for number in range(scenario.size):
            github.add(f"repo-{number}", paths[number % len(paths)])
            if number + 1 == len(paths):  # Fills the server's cache of git's replies.
                for program in programs:
                    measure(COMMANDS[program], env)
        github.round_trip, github.page_delay = scenario.round_trip, scenario.page_delay
        yield github, env, {name: formulas[repo.path] for name, repo in github.repos.items()}


def digests_in(program, stdout):
    lines = stdout.splitlines()
    if program == "formula":
        return dict(line.split() for line in lines)
    return {record["repository"]: record["digest"] for record in map(json.loads, lines[:-1])}


def compare_programs(name, runs, folder):
    scenario = SCENARIOS[name]
    samples = {program: [] for program in scenario.programs}
    with organization(scenario, scenario.programs, folder) as (github, env, right):
        for _ in range(runs):  # They take turns, so that a drift of the machine touches all alike.
            for program in scenario.programs:
                cost, stdout = measure(COMMANDS[program], env)
                if digests_in(program, stdout) != right:
                    raise SystemExit(f"{program} did not give the formula's digests")
                samples[program].append(cost)
                github.requests.clear()

    print(
        f"\n{name}: {scenario.size} repositories, {scenario.round_trip * 1000:g} ms, "
        f"{scenario.page_delay:g} s a page, at least {scenario.shortest_possible:.2f} s"
    )
    costs = {program: median(each) for program, each in samples.items()}
    for program, cost in costs.items():
        remark = ""
        if "formula" in costs:
            remark = f"{costs['formula'].seconds / cost.seconds:.2f}x the formula's speed"
        elif name == "tenfold":
            remark = f"100,000 would take {cost.seconds / scenario.size * 1e5 / 60:.0f} min"
        print(
            f"  {program:8} {cost.seconds:7.2f} s  CPU {cost.cpu:6.1f} s  "
            f"server {cost.server_cpu:5.1f} s  memory {cost.mebibytes:4.0f} MiB  {remark}",
            flush=True,
        )


class RandomErrors:
    """Answers a share of the reads with 503, at their last request."""

    def __init__(self, share, seed):
        self._share = share
        self._random = random.Random(seed)
        self._began = None
        self._answered_at = {}
        self._have_failed = set()

    def __call__(self, request):
        self._began = self._began or time.monotonic()
        if not request.repository or request.method != "POST":
            return None
        if self._random.random() < self._share:
            self._have_failed.add(request.repository)
            return Reply(503)
        self._answered_at[request.repository] = time.monotonic()
        return None

    def healthy_seconds(self):
        """Returns the time from the first request to the last repository that met no error."""
        times = [at for name, at in self._answered_at.items() if name not in self._have_failed]
        return max(times) - self._began


def random_errors(runs, folder):
    readers = ("git", "http")
    print("\nerrors: the scenario `far`, with a 503 for a share of the reads")
    with organization(SCENARIOS["far"], readers, folder) as (github, env, right):
        for reader in readers:
            healthy = {}
            for share in (0, 0.1, 0.3):
                samples = []
                for seed in range(runs):
                    github.fault = errors = RandomErrors(share, seed)
                    cost, stdout = measure(COMMANDS[reader], env)
                    digests = digests_in(reader, stdout)
                    if not digests.items() <= right.items():
                        raise SystemExit(f"{reader} did not give the formula's digests")
                    samples.append(
                        (errors.healthy_seconds(), cost.seconds, len(right) - len(digests))
                    )
                healthy[share], seconds, lost = map(statistics.median, zip(*samples, strict=True))
                print(
                    f"  {reader:4} {share:4.0%}  healthy ones {healthy[share]:6.2f} s "
                    f"({healthy[share] / healthy[0]:.2f}x)  all {seconds:6.2f} s  lost {lost:g}",
                    flush=True,
                )
