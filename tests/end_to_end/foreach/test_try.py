"""`--try`."""

import os
from pathlib import Path

import pytest

from tests.support.acme import on_reads
from tests.support.nightly import HANG, NAME, WAIT, only_for
from tests.support.snapshots import failure
from tests.support.standin import repos
from tests.support.standin.github import NOT_FOUND

MODES = {
    "a working copy": ["--clone"],
    "a mirror": ["--mirrors=mirrors"],
    "both": ["--clone", "--mirrors=mirrors"],
}


@pytest.mark.parametrize("mode", MODES)
def test_the_command_sees_what_it_would_see_on_a_real_night_and_nothing_is_written(nightly, mode):
    script = """
        echo "$CHANGE $REPOSITORY $REPOSITORY_ID $REPOSITORY_URL $START_DIR ${PWD##*/}"
        git rev-parse --is-bare-repository; git log --format=%s; git remote get-url origin
    """
    nightly.add("-x")
    tried = nightly.night(*MODES[mode], "--logs=logs", "--try=-X", script=script)
    assert sorted(os.listdir(nightly.folder)) == ["new", "server", "tmp"]
    assert (tried.status, tried.stdout) == (0, nightly.run(*MODES[mode], script=script).stdout)


def test_it_takes_an_id_or_a_url_although_nothing_is_pending_and_new_is_old(acme, nightly):
    acme.fill(2)
    nightly.night(script="true")
    nightly.snapshot(started_at="2020-01-01T00:00:00Z")
    for word in (acme.repos["r1"].id, acme.remote("r1")):
        result = nightly.run(
            "--try", word, "--budget=0", script='echo "$CHANGE $REPOSITORY"; false'
        )
        assert (result.status, result.stdout) == (1, "changed r1\n") and "kept" not in result.stderr
    assert list(nightly.pending()) == ["r1"]


def test_it_works_during_a_run(acme, nightly):
    acme.fill(1)
    run = nightly.snapshot().start("--mirrors=mirrors", script=only_for("r0", WAIT))
    nightly.wait_until_started("r0")
    tried = nightly.start("--mirrors=mirrors", "--try=r0", script='echo "$CHANGE"').finish()
    assert (tried.status, tried.stdout) == (0, "added\n")
    nightly.let_go()
    assert nightly.finish(run).status == 0


@pytest.mark.parametrize("mode", MODES)
def test_after_a_failure_only_the_commands_folder_is_kept(acme, nightly, mode):
    acme.fill(1)
    flags = [*MODES[mode], "--try=r0", "--quiet"]
    result = nightly.snapshot().start(*flags, script='echo "$PWD"; touch clue; exit 3').finish()
    kept = Path(result.stdout.strip())
    assert result.status == 1 and "status 3" in result.stderr and str(kept) in result.stderr
    assert nightly.leftovers() == [kept.parent] and list(kept.parent.iterdir()) == [kept]
    assert (kept / "clue").exists() and repos.git(kept, "log", "--oneline")


@pytest.mark.parametrize("number", [15, 9])
def test_a_signal_leaves_nothing_behind(acme, nightly, number):
    acme.fill(1)
    run = nightly.snapshot().start("--clone", "--try=r0", script=HANG)
    nightly.wait_until_started("r0")
    run.process.send_signal(number)
    assert nightly.finish(run).status in (128 + number, -number)


def test_a_failed_clone_is_status_1_and_keeps_nothing(acme, nightly):
    acme.fill(1).fault = on_reads(NOT_FOUND)
    assert nightly.night("--clone", "--try=r0", script=NAME).status == 1


def test_a_repository_with_no_branch_runs_the_command_only_with_all_changes(nightly):
    nightly.add("empty", [])
    result = nightly.night("--clone", "--try=empty", "--quiet", script=NAME)
    assert (result.status, result.stdout) == (0, "") and "--all-changes" in result.stderr
    assert nightly.run("--clone", "--try=empty", "--all-changes", script=NAME).stdout == "empty\n"


@pytest.mark.parametrize(
    ("words", "named"),
    [
        ("--try r1 -- true", "A removal cannot be tried"),
        ("--try unread -- true", "no digest"),
        ("--try r0 --mirrors mirrors", "-- COMMAND"),
    ],
)
def test_what_cannot_be_tried_is_status_2(acme, nightly, words, named):
    acme.fill(2)
    nightly.night(script="true")
    del acme.repos["r1"]
    result = nightly.snapshot(failures=[failure("unread")]).run(*words.split())
    assert result.status == 2 and named in result.stderr
