"""`make demo`: two nights of the real commands, against a small organization on loopback."""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.harness import environment
from tests.support.snapshots import set_last_seconds
from tests.support.standin import repos
from tests.support.standin.github import GitHub

SNAPSHOT = "iris-batch snapshot acme --quiet > today.jsonl"
PENDING = "iris-batch diff --baseline baseline.jsonl today.jsonl --format table"
ANALYZE = "iris-batch foreach --baseline baseline.jsonl today.jsonl --clone -- ./analyze"

ANALYSIS = """#!/bin/sh
if [ "$REPOSITORY" = web ]; then echo "analyze: web ran out of memory" >&2; exit 1; fi
echo "analyze: $REPOSITORY is at commit $(git rev-parse --short HEAD)"
"""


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

    def take_snapshot(self, day, *, show=True):
        """Takes a real snapshot, and dates it to that day so that the nights lie apart."""
        self.run(SNAPSHOT, show=show)
        file = self._folder / "today.jsonl"
        started_at = f'"started_at":"2026-12-{day}T03:00:00Z"'
        file.write_text(re.sub(r'"started_at":"[^"]*"', started_at, file.read_text()))


def main():
    with tempfile.TemporaryDirectory() as name, GitHub() as github:
        folder = Path(name)
        (folder / "analyze").write_text(ANALYSIS)
        (folder / "analyze").chmod(0o755)
        shell = Shell(github, folder)

        def add(name, mebibytes, **facts):
            github.add(name, repos.create(folder / name), disk_kb=1024 * mebibytes, **facts)

        def push(name, time):
            github.push(name)
            github.repos[name].pushed_at = time

        for name, mebibytes in (("api", 120), ("web", 85), ("docs", 12), ("archive", 900)):
            add(name, mebibytes)
        shell.take_snapshot(21, show=False)
        shell.run(f"{PENDING} --update", show=False)
        set_last_seconds(folder / "baseline.jsonl", api=480, web=100, docs=20, archive=180)
        push("api", "2026-12-23T16:40:00Z")
        push("web", "2026-12-22T09:15:00Z")
        add("billing", 3, pushed_at="2026-12-23T11:02:00Z")

        print("# Night 1. The server is a local stand-in for GitHub. Dates and times are made up.")
        shell.take_snapshot(24)
        shell.run(PENDING)
        shell.run(ANALYZE, expected_status=1)
        print("# Night 2. Nobody has pushed, and only the failed one is still pending.")
        shell.take_snapshot(25)
        shell.run(PENDING)


if __name__ == "__main__":
    main()
