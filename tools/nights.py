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

SINCE_SAVED = "since the caller last saved a baseline"
NONE_SAVED = "because the caller has saved no baseline"
SINCE_EARLIER_RELEASE = "since an earlier release saved a baseline"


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
        summary=["2 repositories to clone", NONE_SAVED],
        annotations=[],
        second_job=[("2 to clone, 2048 KiB, 0 unknown", "the")],
        saved=True,
    )
    github.push("api")
    github.fault = on_reads(Reply(500), "api")
    expect(
        act,
        "A push, and a failure that hides it",
        act.run("caller.yml", config="attempts: 1"),
        green=True,
        changes={"api": "unknown"},
        summary=["Nothing known", SINCE_SAVED],
        annotations=["warning"],
        second_job=[("0 to clone, 0 KiB, 1 unknown", "20")],
        saved=True,
    )
    github.push("web")
    expect(
        act,
        "A red night that sees another push",
        act.run("caller.yml", config="{attempts: 1, max_failures: 0}"),
        green=False,
        changes={"api": "unknown", "web": "changed"},
        summary=["1 repository to clone", SINCE_SAVED],
        annotations=["warning", "error"],
        second_job=[],
        saved=False,
    )
    github.fault = lambda request: None
    both = {"api": "changed", "web": "changed"}
    failed = act.run("caller.yml", WORK_FAILS=1)
    expect(act, "A second job that fails", failed, green=False, changes=both, saved=False)
    expect(
        act,
        "The night after it",
        act.run("caller.yml"),
        green=True,
        changes=both,
        summary=["2 repositories to clone", SINCE_SAVED],
        annotations=[],
        second_job=[("2 to clone, 2048 KiB, 0 unknown", "20")],
        saved=True,
    )
    github.push("web", "another commit")
    web = {"web": "changed"}
    failed = act.run("caller.yml", WORK_FAILS=1)
    expect(act, "Another second job that fails", failed, green=False, changes=web, saved=False)
    again = act.run_all_jobs_again("caller.yml")
    expect(act, '"Re-run all jobs"', again, green=True, changes=web, saved=True)
    again = act.run_all_jobs_again("caller.yml")
    expect(act, '"Re-run all jobs" after that success', again, green=True, changes={}, saved=True)
    for spelling in ("Acme", "acme"):
        expect(
            act,
            f"The organization is now spelled {spelling}",
            act.run("caller.yml", organization=spelling),
            green=True,
            changes={},
            summary=["Nothing to clone", SINCE_SAVED],
            saved_for=[spelling],
        )
    expect(
        act,
        "The worker's restore fails",
        act.run("caller.yml", RESTORE_FAILS="first"),
        green=False,
        annotations=["error"],
        second_job=[],
        saved=False,
    )


def play_upgrade(act, github, stage):
    print("examples/caller.yml, after the `run` mode of 0.5.0")
    # The stored baseline has api, which is deleted by now, web with other commits, and this one.
    github.add("placeholder", repos.create(stage / "placeholder", []), empty=True)
    stored = ROOT / "tests" / "stored" / "v1.baseline.jsonl"
    act.replace_cache("iris-v2/run/acme/caller.yml/0-1", stored)
    expect(
        act,
        "The first night",
        act.run("caller.yml"),
        green=True,
        changes={"api": "removed", "web": "changed"},
        summary=["1 repository to clone", SINCE_EARLIER_RELEASE],
        saved=True,
    )
    expect(
        act,
        "The second night",
        act.run("caller.yml"),
        green=True,
        changes={},
        summary=["Nothing to clone", SINCE_SAVED],
    )


def play_analysis(act, github):
    def run(**options):
        return act.run("analysis.yml", **options)

    def expect_look(story, changes, title, note=SINCE_SAVED, failing=()):
        expected = {"summary": [title, note], "failing": list(failing)}
        expect(act, story, run(), green=True, changes=changes, analyzed=[], saved=False, **expected)

    print("examples/analysis.yml")
    expect_look("A look", {"api": "added", "web": "added"}, "2 repositories to clone", NONE_SAVED)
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
    for story in ("A look at the failure", "A second look in a row"):
        expect_look(
            story, {"api": "added"}, "1 repository to clone", failing=["1 failing analysis"]
        )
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
        run(event="schedule", RESTORE_FAILS="second"),
        green=False,
        analyzed=[],
        annotations=["error"],
        saved=False,
    )
    last = run(event="schedule")
    changes = {"api": "removed", "web": "changed"}
    expect(act, "The next night", last, green=True, changes=changes, analyzed=["web"], saved=True)


def play_all(stage):
    with GitHub() as github:
        for name in ("api", "web"):
            github.add(name, repos.create(stage / name))
        act = Act(stage, github.url)
        play_simple_caller(act, github)
        play_analysis(act, github)
        play_upgrade(act, github, stage)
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
