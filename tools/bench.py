"""`make bench`: measures the cycle and the offline commands. docs/speed.md has the method."""

import argparse
import os
import platform
import subprocess
import tempfile
from pathlib import Path

from tools import bench_cycle, bench_offline


def main():
    names = [*bench_cycle.SCENARIOS, "errors", "offline"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    parser.add_argument("--runs", type=int, default=3, help="how often to run each program")
    arguments = parser.parse_args()
    git = subprocess.check_output(["git", "--version"], text=True).strip()
    print(f"{git}, Python {platform.python_version()}, {os.cpu_count()} cores")
    print(f"Medians of {arguments.runs}. A git older than 2.46 loses a round trip on each read.")
    for name in arguments.only:
        with tempfile.TemporaryDirectory() as folder:
            if name == "offline":
                bench_offline.one_ack(Path(folder))
                bench_offline.largest_organization(arguments.runs, Path(folder))
            elif name == "errors":
                bench_cycle.random_errors(arguments.runs, Path(folder))
            else:
                bench_cycle.compare_programs(name, arguments.runs, Path(folder))


if __name__ == "__main__":
    main()
