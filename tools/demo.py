"""`make demo`: the real script against a small organization on loopback."""

import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.harness import REAL, SCRIPT, environment
from tests.support.standin import repos
from tests.support.standin.github import DISABLED, GitHub

BRANCHES = {
    "api": [b"main", b"release/1.x", b"fix-login"],
    "web": [b"main", b"redesign"],
    "placeholder": [],
    "legacy": [b"main"],
}


def show(typed, command, env, folder, save_as=None):
    print(f"\n$ {typed}", flush=True)
    done = subprocess.run(command, env=env, cwd=folder, stdout=subprocess.PIPE, text=True)
    print(done.stdout, end="", flush=True)
    if done.returncode:
        sys.exit(f"The demo stops: that command ended with status {done.returncode}.")
    if save_as:
        Path(folder, save_as).write_text(done.stdout)


def main():
    with tempfile.TemporaryDirectory() as folder, GitHub() as github:
        for name, branches in BRANCHES.items():
            path = repos.create(Path(folder, name), branches)
            github.add(name, path, empty=not branches, disk_kb=40_000 * len(branches))
        github.fault = lambda request: DISABLED if request.repository == "legacy" else None
        env = environment(github.url, PYTHONPATH=Path(__file__).parent.parent)

        def snapshot(file):
            # One attempt: a refusal is otherwise retried for ten seconds, for a fresh token's sake.
            arguments = ["acme", "--attempts", "1"]
            typed = f"scripts/iris-cycle.sh {' '.join(arguments)} | tee {file}"
            show(typed, [*SCRIPT, *arguments], env, folder, file)

        print(f"# A stand-in for GitHub at {github.url} serves acme. Its legacy is disabled.")
        snapshot("before.jsonl")
        print("\n# Someone pushes to api.")
        github.push("api")
        snapshot("after.jsonl")
        print("\n# What changed, and how much is there to clone?")
        arguments = ["diff", "before.jsonl", "after.jsonl"]
        show(f"iris-batch {' '.join(arguments)}", [*REAL, *arguments], env, folder)


if __name__ == "__main__":
    main()
