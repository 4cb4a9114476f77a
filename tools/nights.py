"""`make nights`: plays the action, with its real install, and the worker under act.

It needs Linux, act, jq and ip. act looks for a route to the outside as it starts, so the nights
are played in a network namespace that has only loopback.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support import fourteen_nights
from tests.support.acme import on_reads
from tests.support.harness import ROOT
from tests.support.standin import repos
from tests.support.standin.caller import REF, CallerRepository
from tests.support.standin.github import GitHub
from tests.support.standin.wire import Reply
from tools.act import Act


def play_analysis(act, github, stage):
    def run(env, form):
        dies_at = stage / "mishaps.started" if "OUTLIVES_THE_RUNNER" in env else None
        outcome = act.run("analysis.yml", env, form, dies_at=dies_at)
        return outcome.is_green, outcome.errors

    print("examples/analysis.yml")
    fourteen_nights.play(github, stage, run)


def play_caller(act, github, stage):
    def night(story, changes, errors=0, **options):
        outcome = act.run("caller.yml", **options)
        seen = (outcome.is_green, outcome.changes, len(outcome.errors))
        print(f"{story}: {seen}", flush=True)
        assert seen == (not errors, changes, errors)
        return outcome

    print("examples/caller.yml")
    for name in ("api", "web"):
        github.add(name, repos.create(stage / "server" / f"callers-{name}"))
    night("The first night", {"api": "added", "web": "added"})
    github.push("api")
    github.fault = on_reads(Reply(404), "web")
    changes = {"api": "changed", "web": "unknown"}
    night("A red worker that sees a push", changes, errors=1, config="max_failures: 0")
    github.fault = lambda request: None
    night("The night after it", {"api": "changed"})
    github.add("secret", repos.create(stage / "server" / "secret"), private=True)
    public = night("In a public repository", {}, is_private=False)
    assert "secret.git" not in public.log and "secret" not in github.caller.read("baseline.jsonl")
    assert github.caller.paths(REF) == ["baseline.jsonl"]


def play_all(stage):
    for play in (play_analysis, play_caller):
        folder = stage / play.__name__
        folder.mkdir()
        (folder / "wheels").symlink_to(stage / "wheels")
        with GitHub() as github:
            github.caller = CallerRepository(folder / "caller")
            try:
                play(Act(folder, github.url), github, folder)
            except AssertionError:
                print((folder / "log").read_text())
                raise
    print("Every night went as it should.")


def main():
    if sys.argv[1:]:  # This is the second start, inside the namespace.
        subprocess.check_call(["ip", "link", "set", "lo", "up"])
        play_all(Path(sys.argv[1]))
        return
    if missing := [name for name in ("act", "jq", "ip", "unshare") if not shutil.which(name)]:
        sys.exit(f"Install {' and '.join(missing)} first.")
    with tempfile.TemporaryDirectory() as stage:
        download = [sys.executable, "-m", "pip", "download", "--quiet", "--dest", f"{stage}/wheels"]
        subprocess.check_call([*download, "-r", ROOT / "requirements" / "worker.txt"])
        isolated = ["unshare", "--net", "--map-root-user", sys.executable, "-m", "tools.nights"]
        sys.exit(subprocess.call([*isolated, stage]))


if __name__ == "__main__":
    main()
