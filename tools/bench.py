"""`make bench`: the shell loop and both readers, side by side. docs/speed.md has the method."""

import argparse
import json
import math
import os
import platform
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import certifi

from tests.support.harness import REAL, ROOT, SCRIPT, environment
from tests.support.snapshots import last_record, repository_record, write_snapshot
from tests.support.standin import repos
from tests.support.standin.github import GitHub, certificate
from tools.measure import measure, median

COMMANDS = {
    "baseline": [str(ROOT / "tools" / "baseline.sh")],
    "git": [*SCRIPT, "acme", "--reader", "git"],
    "http": [*SCRIPT, "acme", "--reader", "http"],
}


@dataclass(frozen=True)
class Scenario:
    size: int
    round_trip: float
    page_delay: float
    contenders: tuple[str, ...] = ("baseline", "git", "http")

    @property
    def floor(self):
        """The later of the listing and the reads, each with its new connection."""
        listing = math.ceil(self.size / 100) * (self.round_trip + self.page_delay)
        return 2 * self.round_trip + max(listing, math.ceil(self.size / 16) * self.round_trip)


SCENARIOS = {
    "far": Scenario(608, 0.15, 0.5),
    "near": Scenario(608, 0.02, 0),
    "tenfold": Scenario(6080, 0.15, 0.5, ("git", "http")),
    "largest": Scenario(100_000, 0, 0, ("http",)),
}


def digests_in(contender, stdout):
    lines = stdout.splitlines()
    if contender == "baseline":
        return dict(line.split() for line in lines)
    return {record["repository"]: record["digest"] for record in map(json.loads, lines[:-1])}


def race(scenario, runs, folder):
    """The median cost of each contender. They take turns, so that drift touches all alike."""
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
                for contender in scenario.contenders:
                    measure(COMMANDS[contender], env)
        github.round_trip, github.page_delay = scenario.round_trip, scenario.page_delay
        right = {name: formulas[repo.path] for name, repo in github.repos.items()}
        costs = {contender: [] for contender in scenario.contenders}
        for contender in scenario.contenders * runs:
            cost, stdout = measure(COMMANDS[contender], env)
            if digests_in(contender, stdout) != right:
                raise SystemExit(f"{contender} did not give the formula's digests")
            costs[contender].append(cost)
            github.requests.clear()
    return {contender: median(each) for contender, each in costs.items()}


def print_race(name, costs, far):
    scenario = SCENARIOS[name]
    print(
        f"\n{name}: {scenario.size} repositories, {scenario.round_trip * 1000:g} ms, "
        f"{scenario.page_delay:g} s a page, floor {scenario.floor:.2f} s; digests right"
    )
    for contender, cost in costs.items():
        ratios = []
        if "baseline" in costs and contender != "baseline":
            ratios.append(f"{costs['baseline'].seconds / cost.seconds:.2f}x the baseline's speed")
        if scenario.floor:
            ratios.append(f"{cost.seconds / scenario.floor:.2f}x the floor")
        if name == "tenfold" and far:
            ratios.append(f"{cost.seconds / far[contender].seconds:.2f}x the time of 608")
        if name == "tenfold":
            ratios.append(f"100,000 would take {cost.seconds / scenario.size * 1e5 / 60:.0f} min")
        print(
            f"  {contender:8} {cost.seconds:7.2f} s  CPU {cost.cpu:6.1f} s  "
            f"server {cost.server_cpu:5.1f} s  PSS {cost.mebibytes:4.0f} MiB  {', '.join(ratios)}",
            flush=True,
        )


def time_diff(runs, folder, size=100_000):
    for name, commit in (("old", 1), ("new", 2)):
        records = [repository_record(f"repo-{number}", commit=commit) for number in range(size)]
        write_snapshot(folder / name, *records, last_record(size))

    def diff(*words, change="changed"):
        command = [*REAL, "diff", *words]
        cost, stdout = measure(command, environment(None), interval=0.1)
        if stdout.count(f'"change":"{change}"') != size:
            raise SystemExit("diff did not find every change")
        return cost

    old, new, known = folder / "old", folder / "new", folder / "baseline"
    diff("--baseline", known, old, "--update", change="added")
    plain = median([diff(old, new) for _ in range(runs)])
    update = median([diff("--baseline", known, (new, old)[n % 2], "--update") for n in range(runs)])
    print(f"\ndiff: {size} records, all changed")
    for name, cost in (("OLD NEW", plain), ("--update", update)):
        print(f"  {name:8} {cost.seconds:7.2f} s  PSS {cost.mebibytes:4.0f} MiB", flush=True)


def main():
    names = [*SCENARIOS, "diff"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    parser.add_argument("--runs", type=int, default=3, help="of each contender")
    arguments = parser.parse_args()
    git = subprocess.check_output(["git", "--version"], text=True).strip()
    print(f"{git}, Python {platform.python_version()}, {os.cpu_count()} cores")
    print(f"Medians of {arguments.runs}. A git older than 2.46 loses a round trip on each read.")
    results = {}
    for name in arguments.only:
        with tempfile.TemporaryDirectory() as folder:
            if name == "diff":
                time_diff(arguments.runs, Path(folder))
            else:
                results[name] = race(SCENARIOS[name], arguments.runs, Path(folder))
                print_race(name, results[name], results.get("far"))


if __name__ == "__main__":
    main()
