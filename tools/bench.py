"""`make bench`: measures the cycle, `foreach` and the offline commands. See docs/speed.md."""

import argparse
import os
import platform
import subprocess
import tempfile
from pathlib import Path

from tools import bench_cycle, bench_earlier, bench_foreach, bench_offline, bench_usual_night


def main():
    names = [*bench_cycle.SCENARIOS, "errors", "nightly", "usual", "scale", "offline"]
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
            elif name == "offline":
                bench_offline.one_ack(Path(folder))
                bench_offline.largest_organization(arguments.runs, Path(folder))
            elif name == "nightly":
                bench_foreach.beside_all_repos(arguments.runs, Path(folder))
            elif name == "usual":
                bench_usual_night.beside_gnu_parallel(arguments.runs, Path(folder))
            elif name == "scale":
                bench_foreach.without_clones(arguments.runs, Path(folder))
                bench_foreach.beside_gnu_parallel(arguments.runs, Path(folder))
            elif name == "errors":
                bench_cycle.random_errors(arguments.runs, Path(folder))
            else:
                bench_cycle.compare_programs(name, arguments.runs, Path(folder))


if __name__ == "__main__":
    main()
