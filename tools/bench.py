"""`make bench`: measures the cycle, `foreach` and the offline commands. See docs/speed.md."""

import argparse
import os
import platform
import subprocess
import tempfile
from pathlib import Path

from tools import (
    bench_action,
    bench_cycle,
    bench_earlier,
    bench_foreach,
    bench_offline,
    bench_results,
    bench_usual_night,
)

OTHER_PARTS = ["errors", "nightly", "usual", "scale", "logs", "results", "offline", "action"]


def measure_part(name, runs, folder):
    if name == "offline":
        bench_offline.one_ack(folder)
        bench_offline.largest_organization(runs, folder)
    elif name == "nightly":
        bench_foreach.beside_all_repos(runs, folder)
    elif name == "usual":
        bench_usual_night.beside_gnu_parallel(runs, folder)
    elif name == "scale":
        bench_foreach.without_clones(runs, folder)
    elif name == "logs":
        bench_foreach.beside_gnu_parallel(runs, folder)
    elif name == "results":
        bench_results.beside_gnu_parallel(runs, folder)
        bench_results.search_for_left_files(runs, folder)
    elif name == "action":
        bench_action.load_and_saves(runs, folder)
    elif name == "errors":
        bench_cycle.random_errors(runs, folder)
    else:
        bench_cycle.compare_programs(name, runs, folder)


def main():
    names = [*bench_cycle.SCENARIOS, *OTHER_PARTS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=names)
    parser.add_argument("--runs", type=int, default=3, help="how often to run each program")
    parser.add_argument("--beside", metavar="COMMIT", help="compare with an earlier commit")
    arguments = parser.parse_args()
    if arguments.beside:
        names = bench_earlier.PARTS
    if not set(arguments.only or ()) <= set(names):
        parser.error(f"--beside has only these parts: {', '.join(names)}")
    git = subprocess.check_output(["git", "--version"], text=True).strip()
    print(f"{git}, Python {platform.python_version()}, {os.cpu_count()} cores")
    print(f"Medians of {arguments.runs}.")
    for name in arguments.only or names:
        with tempfile.TemporaryDirectory() as folder:
            if arguments.beside:
                bench_earlier.compare(arguments.beside, name, arguments.runs, Path(folder))
            else:
                measure_part(name, arguments.runs, Path(folder))


if __name__ == "__main__":
    main()
