"""`make demo`: three nights of the real routine, against a small organization on loopback."""

import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.acme import on_reads
from tests.support.harness import ROOT, environment
from tests.support.standin import repos
from tests.support.standin.github import GitHub
from tests.support.standin.wire import Reply

BRANCHES = {
    "api": [b"main", b"release/1.x", b"fix-login"],
    "web": [b"main", b"redesign"],
    "placeholder": [],
}
ROUTINE = [
    "scripts/iris-cycle.sh acme > today.jsonl",
    "iris-batch diff --baseline baseline.jsonl today.jsonl --update --format table",
]


def night(story, github, folder):
    print(f"\n# {story}")
    for line in ROUTINE:
        print(f"$ {line}", flush=True)
        if status := subprocess.call(line, shell=True, env=environment(github.url), cwd=folder):
            sys.exit(f"The demo stops: that command ended with status {status}.")


def main():
    with tempfile.TemporaryDirectory() as folder, GitHub() as github:
        Path(folder, "scripts").symlink_to(ROOT / "scripts")
        for name, branches in BRANCHES.items():
            path = repos.create(Path(folder, name), branches)
            github.add(name, path, empty=not branches, disk_kb=40_000 * len(branches))
        print(f"# A stand-in for GitHub at {github.url} serves the organization acme.")
        night("Night 1. There is no baseline yet, so everything is new.", github, folder)
        github.push("api")
        github.fault = on_reads(Reply(500), "api")
        night("Night 2. Someone has pushed to api, but tonight it cannot be read.", github, folder)
        github.fault = lambda request: None
        night("Night 3. Nothing new has happened, and the hidden push is reported.", github, folder)


if __name__ == "__main__":
    main()
