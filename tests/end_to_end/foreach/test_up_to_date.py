"""Whenever nothing is pending, each result is that of the repository as it is now."""

import contextlib
import os
import signal

import pytest

from tests.support import patches
from tests.support.acme import on_reads
from tests.support.nightly import NAME, WAIT
from tests.support.quick import with_patch
from tests.support.snapshots import failure
from tests.support.standin.github import NOT_FOUND

# It stores its result by name, and then fails if the file `fail` exists.
STORE = """
git log -1 --format=%s > "$START_DIR/$REPOSITORY.result"
[ ! -e "$START_DIR/fail" ]
"""
PLACES = pytest.mark.parametrize("place", ["--clone", "--mirrors=mirrors"])


def result_of(nightly, name):
    return (nightly.folder / f"{name}.result").read_text().strip()


def take_real_snapshot(nightly):
    (nightly.folder / "new").write_text(nightly.acme.snapshot().stdout)
    return nightly


def kinds(nightly):
    return {name: record["change"] for name, record in nightly.snapshot().pending().items()}


@PLACES
def test_a_switch_of_the_default_branch_is_analyzed(acme, nightly, place):
    nightly.add("api")
    acme.push("api", "on next", branch="next")
    take_real_snapshot(nightly).run(place, script=STORE)
    acme.git("api", "symbolic-ref", "HEAD", "refs/heads/next")
    assert take_real_snapshot(nightly).run(place, script=STORE).status == 0
    assert (result_of(nightly, "api"), nightly.pending()) == ("on next", {})


def test_a_token_that_is_refused_the_default_branch_still_gets_a_whole_snapshot(acme, nightly):
    nightly.add("api")
    take_real_snapshot(nightly).run(script="true")
    acme.repos["api"].refuses_default_branch = True
    assert acme.snapshot().records[0]["default_branch"] is None
    result = take_real_snapshot(nightly).run(script=NAME)
    assert (result.status, result.stdout) == (0, "")


@PLACES
def test_a_result_that_a_failed_job_stored_is_replaced_after_the_push_is_undone(
    acme, nightly, place
):
    nightly.add("api")
    nightly.night(place, script=STORE)
    first = acme.git("api", "rev-parse", "main").decode()
    acme.push("api", "withdrawn")
    (nightly.folder / "fail").touch()
    nightly.night(place, script=STORE)
    (nightly.folder / "fail").unlink()
    acme.git("api", "update-ref", "refs/heads/main", first)
    assert nightly.snapshot().failures() == {"api": (1, "status 1")}
    assert nightly.run(place, script=STORE).status == 0
    assert (result_of(nightly, "api"), nightly.pending()) == ("0api", {})


def test_a_repository_that_returns_after_its_removal_failed_is_changed(acme, nightly):
    acme.fill(2)
    nightly.night(script="true")
    gone = acme.repos.pop("r1")
    nightly.night("--all-changes", script="false")
    acme.repos["r1"] = gone
    assert kinds(nightly) == {"r1": "changed"}


def test_a_failed_rename_stays_a_rename_but_a_failed_analysis_is_more_than_that(acme, nightly):
    acme.fill(2)
    nightly.night(script="true")
    acme.rename("r0", "zero")
    first = acme.repos["r1"].path
    acme.repos["r1"].path = acme.repos["zero"].path
    nightly.night("--all-changes", script="false")
    acme.repos["r1"].path = first
    acme.rename("r1", "one")
    assert kinds(nightly) == {"one": "changed", "zero": "renamed"}
    acme.rename("zero", "r0")
    assert kinds(nightly) == {"one": "changed", "r0": "changed"}


def test_a_missing_mirror_that_cannot_be_fetched_makes_nothing_pending(acme, nightly):
    acme.fill(1)
    nightly.night(script="true")
    acme.fault = on_reads(NOT_FOUND)
    assert nightly.night("--mirrors=mirrors").status == 1 and kinds(nightly) == {}


@PLACES
def test_a_renamed_repository_gets_a_result_under_its_new_name(acme, nightly, place):
    nightly.add("api")
    nightly.night(place, script=STORE)
    acme.rename("api", "service")
    assert kinds(nightly) == {"service": "renamed"}
    assert nightly.run(place, script=f'echo "$CHANGE"; {STORE}').stdout == "changed\n"
    assert (result_of(nightly, "service"), nightly.pending()) == ("0api", {})


def test_a_try_makes_the_repository_pending_before_its_command_runs(acme, nightly):
    acme.fill(2)
    nightly.night(script="true")
    tried = nightly.run("--try=r1", script="iris-batch diff --baseline baseline new")
    assert [(record["repository"], record["redo"]) for record in tried.records] == [("r1", True)]
    assert nightly.night(script=NAME).stdout == "r1\n"


def test_a_try_whose_clone_fails_marks_nothing(acme, nightly):
    acme.fill(1)
    nightly.night(script="true")
    acme.fault = on_reads(NOT_FOUND)
    assert nightly.run("--clone", "--try=r0", script=NAME).status == 1 and nightly.pending() == {}


def test_a_try_that_cannot_write_its_mark_warns_and_runs(acme, nightly):
    acme.fill(1)
    result = nightly.night("--baseline=new", "--try=r0", "--quiet", script=NAME)
    assert (result.status, result.stdout) == (0, "r0\n") and "iris-batch redo" in result.stderr


def test_commands_that_exit_with_0_when_every_process_is_signalled_stay_pending(acme, nightly):
    # Without the long tick, `foreach` would usually notice its own signal first.
    slow_to_notice = with_patch(patches.notice_signals_late_in_foreach)
    script = """trap 'exit 0' TERM; sleep 600 & : > "$REPOSITORY.started"; wait"""
    acme.fill(4)
    run = nightly.snapshot().start("--jobs=4", script=script, env=slow_to_notice)
    nightly.wait_until_started(*acme.repos)
    for pid in [run.process.pid, *(process.pid for process in run.processes())]:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGTERM)
    assert nightly.finish(run).status == 143 and nightly.pending().keys() == acme.repos.keys()


@pytest.mark.parametrize("event", ["push", "rename", "removal"])
def test_a_change_that_is_undone_after_a_kill_that_lost_its_start_is_changed(acme, nightly, event):
    nightly.add("api")
    nightly.add("web")
    nightly.night(script="true")
    repo, first = acme.repos["api"], acme.git("api", "rev-parse", "main").decode()
    if event == "push":
        acme.push("api")
    elif event == "rename":
        acme.rename("api", "service")
    else:
        del acme.repos["api"]
    env = with_patch(patches.save_only_when_forced)
    nightly.snapshot().start("--all-changes", script="kill -9 $PPID", env=env).finish()
    assert "unfinished" not in nightly.baseline.read_text()

    repo.name = "api"
    acme.repos = {"api": repo, "web": acme.repos["web"]}
    acme.git("api", "update-ref", "refs/heads/main", first)
    assert kinds(nightly) == {"api": "changed"}


@pytest.mark.parametrize("is_read_in_between", [True, False])
def test_a_recorded_rename_stays_a_rename_until_the_name_changes_again(
    acme, nightly, is_read_in_between
):
    acme.fill(2)
    nightly.night(script="true")
    acme.rename("r0", "second")
    nightly.night("--budget=0", script="true")
    assert kinds(nightly) == {"second": "renamed"}
    acme.rename("second", "third")
    if not is_read_in_between:
        repo = acme.repos.pop("third")
        nightly.snapshot(failures=[failure("third") | {"github_id": repo.id}]).run(script="true")
        acme.repos["third"] = repo
    assert kinds(nightly) == {"third": "changed"}


@PLACES
@pytest.mark.parametrize("is_switched_back", [True, False])
def test_the_default_branch_that_was_cloned_is_recorded(acme, nightly, place, is_switched_back):
    nightly.add("api")
    nightly.night(place, script=STORE)
    acme.push("api", "on next", branch="next")
    nightly.snapshot()
    acme.git("api", "symbolic-ref", "HEAD", "refs/heads/next")
    nightly.run(place, script=STORE)
    assert result_of(nightly, "api") == "on next"
    if is_switched_back:
        acme.git("api", "symbolic-ref", "HEAD", "refs/heads/main")
    assert kinds(nightly) == ({"api": "changed"} if is_switched_back else {})


@pytest.mark.parametrize(
    ("ending", "is_new"), [(None, False), (None, True), (signal.SIGTERM, False), (9, True)]
)
def test_a_try_that_outlasts_a_nightly_run_leaves_the_repository_pending(
    acme, nightly, ending, is_new
):
    acme.fill(1)
    if not is_new:
        nightly.night(script="true")
    tried = nightly.snapshot().start("--try=r0", script=WAIT)
    nightly.wait_until_started("r0")
    night = nightly.start(script=NAME).finish()
    assert (night.stdout, nightly.pending()) == ("r0\n", {})
    if ending:
        tried.process.send_signal(ending)
    else:
        nightly.let_go()
    nightly.finish(tried)
    assert kinds(nightly) == {"r0": "changed"}
