"""`make soak`: runs many cycles under random faults, outages and signals. Stops at a bug."""

import argparse
import tempfile
from collections import Counter
from pathlib import Path

from tests.support.acme import create_git_repos
from tests.support.chaos import run_cycle

KEYS = ("complete", "digested", "failed", "paused_seconds")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cycles", type=int, default=72)
    parser.add_argument("--first-seed", type=int, default=100)
    arguments = parser.parse_args()
    totals, slowest = Counter(), {}
    with tempfile.TemporaryDirectory() as folder:
        git_repos = create_git_repos(Path(folder))
        for seed in range(arguments.first_seed, arguments.first_seed + arguments.cycles):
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
        f"\n{arguments.cycles} cycles kept every promise: {totals['complete']:d} complete, "
        f"{totals['digested']} right digests, {totals['failed']} failures accounted for, "
        f"{totals['paused_seconds']:.0f} s of pauses."
    )
    for incident, seconds in slowest.items():
        print(f"Slowest end after {incident}: {seconds:.2f} s")


if __name__ == "__main__":
    main()
