"""`make soak`: runs many cycles, and many nights of `foreach`, under random faults and kills."""

import argparse
import os
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from tests.support.acme import Acme, create_git_repos
from tests.support.chaos import run_cycle
from tests.support.cron_nights import check_mails
from tests.support.foreach_chaos import run_random_nights
from tests.support.harness import ROOT

KEYS = ("complete", "digested", "failed", "paused_seconds")
SIMULATED_NIGHTS = ["test_random_nights.py", "test_every_job_is_reached.py"]


def soak_cycles(seeds):
    totals, slowest = Counter(), {}
    with tempfile.TemporaryDirectory() as folder:
        git_repos = create_git_repos(Path(folder))
        for seed in seeds:
            print(f"seed {seed}: ", end="", flush=True)
            outcome = run_cycle(git_repos, seed, largest=250, workers=16)
            print(
                f"{outcome.incident}: {(outcome.result.stderr.splitlines() or ['(no stderr)'])[-1]}"
            )
            totals.update({k: outcome.result.last[k] for k in KEYS})
            if outcome.seconds_to_end is not None:
                slowest[outcome.incident] = max(
                    slowest.get(outcome.incident, 0), outcome.seconds_to_end
                )
    print(
        f"\n{len(seeds)} cycles kept every promise: {totals['complete']:d} complete, "
        f"{totals['digested']} right digests, {totals['failed']} failures accounted for, "
        f"{totals['paused_seconds']:.0f} s of pauses."
    )
    for incident, seconds in slowest.items():
        print(f"Slowest end after {incident}: {seconds:.2f} s")


def soak_foreach(seeds):
    totals = Counter()
    for seed in seeds:
        print(f"foreach, seed {seed}: ", end="", flush=True)
        with tempfile.TemporaryDirectory() as folder:
            counts = run_random_nights(Path(folder), seed, size=24, bad_nights=15)
        print(dict(counts))
        totals.update(counts)
    print(
        f"\n{totals['nights']} nights of foreach kept every promise, with {totals['kills']} kills, "
        f"{totals['requests in outages']} requests in outages and {totals['analyses']} analyses."
    )


def soak_crontab(nights=60):
    with tempfile.TemporaryDirectory() as folder, Acme({}) as acme:
        mails = check_mails(acme, Path(folder), nights)
    print(f"\n{nights} nights of the README's crontab sent the {len(mails)} mails that were due.")


def soak_simulations(seeds):
    """Runs the simulations of which `make test` has only the first four seeds."""
    print(f"\nThe simulated nights, with {seeds} seeds:", flush=True)
    command = [sys.executable, "-m", "pytest", "-q"]
    command += [f"tests/unit/foreach/{name}" for name in SIMULATED_NIGHTS]
    if status := subprocess.call(command, cwd=ROOT, env=os.environ | {"NIGHT_SEEDS": str(seeds)}):
        sys.exit(status)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cycles", type=int, default=72)
    parser.add_argument("--organizations", type=int, default=9, help="each gets 16 nights")
    parser.add_argument("--first-seed", type=int, default=100)
    night_seeds = os.environ.get("NIGHT_SEEDS", "40")
    parser.add_argument("--night-seeds", type=int, default=night_seeds, help="for the simulations")
    arguments = parser.parse_args()
    first = arguments.first_seed
    soak_cycles(range(first, first + arguments.cycles))
    soak_foreach(range(first, first + arguments.organizations))
    soak_crontab()
    soak_simulations(arguments.night_seeds)


if __name__ == "__main__":
    main()
