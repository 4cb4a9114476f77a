"""`make demo`: the real commands, against a small organization on loopback."""

import re
import subprocess
import sys
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

from iris_batch.times import record_time
from tests.support.harness import ROOT, environment
from tests.support.snapshots import set_last_seconds
from tests.support.standin import repos
from tests.support.standin.github import GitHub

CYCLE = "scripts/iris-cycle.sh acme"
PIPE = f"""{CYCLE} --quiet | grep -c '"type":"repository"'"""
SUMMARY = "iris-batch report today.jsonl --baseline baseline.jsonl"
SNAPSHOT = "iris-batch snapshot acme --quiet > today.jsonl"
PENDING = "iris-batch diff --baseline baseline.jsonl today.jsonl --format table"
ANALYZE = (
    "iris-batch foreach --baseline baseline.jsonl today.jsonl "
    "--clone --results results -- ./analyze"
)
STATUS = "iris-batch status --baseline baseline.jsonl"

ANALYSIS = """#!/bin/sh
if [ "$REPOSITORY" = web ]; then echo "out of memory" > "$REASON_FILE"; exit 1; fi
git rev-parse --short HEAD > "${RESULT_DIR:?}/commit.txt"
"""


def hours_ago(hours):
    return record_time(datetime.now(UTC) - timedelta(hours=hours))


class Shell:
    def __init__(self, github, folder):
        self._env = environment(github.url, COLUMNS=80)
        self._folder = folder

    def run(self, command, *, expected_status=0, show=True):
        if show:
            print(f"$ {command}", flush=True)
        output = sys.stdout if show else subprocess.DEVNULL
        status = subprocess.call(
            command, shell=True, env=self._env, cwd=self._folder, stdout=output, stderr=output
        )
        if status != expected_status:
            sys.exit(f"The demo stops: `{command}` ended with status {status}.")

    def take_snapshot(self, time, *, show=True):
        """Takes a real snapshot, and dates it back so that the nights lie apart."""
        self.run(SNAPSHOT, show=show)
        file = self._folder / "today.jsonl"
        started_at = f'"started_at":"{time}"'
        file.write_text(re.sub(r'"started_at":"[^"]*"', started_at, file.read_text()))


def main():
    with tempfile.TemporaryDirectory() as name, GitHub() as github:
        folder = Path(name)
        (folder / "analyze").write_text(ANALYSIS)
        (folder / "analyze").chmod(0o755)
        (folder / "results").mkdir()
        (folder / "scripts").symlink_to(ROOT / "scripts")
        shell = Shell(github, folder)

        def add(name, mebibytes, **facts):
            github.add(name, repos.create(folder / name), disk_kb=1024 * mebibytes, **facts)

        def push(name, time):
            github.push(name, f"a new commit in {name}")
            github.repos[name].pushed_at = time

        for name, mebibytes in (("api", 120), ("web", 85), ("docs", 12), ("archive", 900)):
            add(name, mebibytes)
        shell.take_snapshot(hours_ago(78), show=False)
        shell.run(f"{PENDING} --update", show=False)
        set_last_seconds(folder / "baseline.jsonl", api=480, web=100, docs=20, archive=180)
        push("api", hours_ago(16.4))
        push("web", hours_ago(47.8))
        add("billing", 3, pushed_at=hours_ago(22.1))

        print("# The server is a local stand-in for GitHub. Dates and times are made up.")
        shell.run(CYCLE)
        print("\n# Another program can read the records from a pipe.")
        shell.run(PIPE)
        print("\n# The reusable workflow runs that script. Its summary begins with this line.")
        shell.take_snapshot(hours_ago(6), show=False)
        shell.run(f"{SUMMARY} | sed -n 1p")
        print("\n# This is what has changed since the last analysis, three days ago.")
        shell.take_snapshot(hours_ago(6))
        shell.run(PENDING)
        print("\n# The nightly job analyzes just those. One analysis is made to fail.")
        shell.run(ANALYZE, expected_status=1)
        shell.run("grep -r . results")
        print("\n# The next morning, only the failed one is still behind.")
        shell.run(STATUS, expected_status=1)


if __name__ == "__main__":
    main()
