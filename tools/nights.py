"""`make nights`: plays both example callers for several nights under act, against the stand-in.

It needs Linux, act, jq and ip. act looks for a route to the outside as it starts, so the nights
are played in a network namespace that has only loopback.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.acme import on_reads
from tests.support.harness import ROOT
from tests.support.standin import repos
from tests.support.standin.github import GitHub
from tests.support.standin.wire import Reply
from tools.act import Act


def expect(act, story, got, **expected):
    seen = {key: got[key] for key in expected}
    print(f"{story}: {seen}", flush=True)
    if seen != expected:
        sys.exit(f"{act.log()}\nExpected: {expected}")


def play_simple_caller(act, github):
    print("examples/caller.yml")
    expect(
        act,
        "The first night",
        act.run("caller.yml"),
        green=True,
        changes={"api": "added", "web": "added"},
        summary=["2 repositories to clone", "the last green run"],
        annotations=[],
        second_job=[("2 to clone, 2048 KiB, 0 unknown", "the")],
    )
    github.push("api")
    github.fault = on_reads(Reply(500), "api")
    expect(
        act,
        "A push, and a failure that hides it",
        act.run("caller.yml", config="attempts: 1"),
        green=True,
        changes={"api": "unknown"},
        summary=["Nothing known", "the last green run"],
        annotations=["warning"],
        second_job=[],
    )
    github.push("web")
    expect(
        act,
        "A red night that sees another push",
        act.run("caller.yml", config="{attempts: 1, max_failures: 0}"),
        green=False,
        changes={"api": "unknown", "web": "changed"},
        summary=["1 repository to clone", "the last green run"],
        annotations=["warning", "error"],
        second_job=[],
    )
    github.fault = lambda request: None
    expect(
        act,
        "The next night",
        act.run("caller.yml"),
        green=True,
        changes={"api": "changed", "web": "changed"},
        summary=["2 repositories to clone", "the last green run"],
        annotations=[],
        second_job=[("2 to clone, 2048 KiB, 0 unknown", "20")],
    )


def play_analysis(act, github):
    def run(**options):
        return act.run("analysis.yml", since="analysis", **options)

    def expect_look(story, changes, title, failing=()):
        expected = {"summary": [title, "the last analysis"], "failing": list(failing)}
        expect(act, story, run(), green=True, changes=changes, analyzed=[], saved=False, **expected)

    print("examples/analysis.yml")
    expect_look("A look", {"api": "added", "web": "added"}, "2 repositories to clone")
    expect(
        act,
        "A scheduled analysis whose upload fails",
        run(event="schedule", UPLOAD_FAILS=1),
        green=False,
        analyzed=["api", "web"],
        annotations=["error"],
        saved=False,
    )
    expect(
        act,
        "A scheduled analysis that fails for api",
        run(event="schedule", FAILING="api"),
        green=False,
        analyzed=["web"],
        uploaded=["web"],
        annotations=["error"],
        saved=True,
    )
    for story in ("A second look", "A third look"):
        expect_look(story, {"api": "added"}, "1 repository to clone", ["1 failing analysis"])
    retry = run(checkbox="analyze")
    expect(act, "The retry, by the checkbox", retry, green=True, analyzed=["api"], annotations=[])
    expect_look("A look at nothing", {}, "Nothing to clone")
    quiet = run(event="schedule")
    expect(act, "A night with no results", quiet, green=True, uploaded=[], saved=True)
    expect(
        act,
        "Everything again, by the second checkbox, with a cancel during web",
        run(checkbox="redo", CANCELLED="web"),
        green=False,
        uploaded=["api"],
        annotations=["error"],  # web was among the run's first jobs, so it counts as failed.
        saved=True,
    )
    del github.repos["api"]
    expect(
        act,
        "api is deleted, and the second job's restore fails",
        run(event="schedule", SECOND_RESTORE_FAILS=1),
        green=False,
        analyzed=[],
        annotations=["error"],
        saved=False,
    )
    last = run(event="schedule")
    expect(act, "The next night", last, green=True, removed=["api"], analyzed=["web"])


def play_all(stage):
    with GitHub() as github:
        for name in ("api", "web"):
            github.add(name, repos.create(stage / name))
        act = Act(stage, github.url)
        play_simple_caller(act, github)
        play_analysis(act, github)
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
