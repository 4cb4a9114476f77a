"""`--results`."""

import os
import signal
from pathlib import Path

import pytest

from tests.support import patches
from tests.support.harness import linux_only
from tests.support.nightly import HANG, WAIT, only_for
from tests.support.quick import with_patch
from tests.support.standin import repos

RESULTS = "--results=results"
SUBJECT = 'git log -1 --format=%s > "$RESULT_DIR/r"'


def write(text):
    return f'echo {text} > "$RESULT_DIR/r"'


def entries(nightly, folder="results"):
    return sorted(os.listdir(nightly.folder / folder))


@pytest.fixture
def two_results(acme, nightly):
    """r0 and r1 each have the result `old`, and are pending again."""
    acme.fill(2)
    nightly.night(RESULTS, script=write("old"))
    nightly.iris("redo", "--all")
    return nightly.snapshot()


def test_the_folder_replaces_the_earlier_result_as_a_whole(acme, nightly):
    api = nightly.add("api")
    first = f'ls -A "$RESULT_DIR"; {SUBJECT}; touch "$RESULT_DIR/only-at-first"'
    result = nightly.night("--clone", RESULTS, "--quiet", script=first)
    assert (result.status, result.stdout, result.stderr) == (0, "", "")
    acme.push("api", "second")
    assert nightly.night("--clone", RESULTS, script=SUBJECT).status == 0
    assert (entries(nightly), nightly.results()) == ([f"api@{api.id}"], {"api": "second"})
    assert entries(nightly, f"results/api@{api.id}") == ["r"]
    assert (nightly.folder / "results").stat().st_mode & 0o777 == 0o700


def test_the_word_in_an_argument_is_replaced_unless_it_is_for_a_shell(acme, nightly):
    acme.fill(1)
    script = 'printf "%s %s" "$1" "$2" | sed "s|${RESULT_DIR:?}|HERE|g" > "${RESULT_DIR}/r"'
    words = ["--", "sh", "-c", script, "sh", "-o={RESULT_DIR}/a:{RESULT_DIR}", "${RESULT_DIR}"]
    assert nightly.night("--results=a 1 b", *words).status == 0
    assert nightly.results("a 1 b") == {"r0": "-o=HERE/a:HERE ${RESULT_DIR}"}


def test_without_results_the_variable_is_not_set(acme, nightly):
    acme.fill(1)
    assert nightly.night(script='echo "${RESULT_DIR-unset}"').stdout == "unset\n"


@pytest.mark.parametrize(
    ("words", "named"),
    [
        ("-- scan -o {RESULT_DIR}/x", "Add --results"),
        ("--results results --mirrors mirrors", "-- COMMAND"),
        ("--results same --mirrors ./same -- scan", "--results and --mirrors"),
        ("--results same --logs same/ -- scan", "--results and --logs"),
        ("--results new -- scan", "not a folder"),
        ("--results= -- scan", "not a folder"),
        ("--results new/results -- scan", "cannot write new/results"),
    ],
)
def test_what_can_never_work_is_refused_before_the_run(acme, nightly, words, named):
    acme.fill(1)
    result = nightly.night(*words.replace("scan", "echo").split())
    assert (result.status, result.stdout, nightly.baseline.exists()) == (2, "", False)
    assert named in result.stderr


def test_a_failed_job_stores_nothing_and_an_empty_folder_sets_the_result_aside(acme, two_results):
    script = only_for("r0", f"{write('half')}; exit 1")
    assert two_results.run(RESULTS, script=script).status == 1
    assert (two_results.results(), list(two_results.pending())) == ({"r0": "old"}, ["r0"])
    assert two_results.results("results/.set-aside") == {"r1": "old"}


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL], ids=["stopped", "killed"])
def test_a_job_that_is_ended_stores_nothing_even_if_it_exits_with_0(two_results, number):
    run = two_results.start(RESULTS, script=f"trap 'exit 0' TERM; {write('half')}; {HANG}")
    two_results.wait_until_started("r0")
    run.process.send_signal(number)
    run.finish()
    assert two_results.results() == {"r0": "old", "r1": "old"} and len(two_results.pending()) == 2
    assert [path for path in two_results.leftovers() if path.is_dir()] == []


def test_a_command_that_ends_with_0_on_a_service_managers_signal_stores_nothing(two_results):
    env = with_patch(patches.notice_signals_late_in_foreach)
    script = f"{write('half')}; kill -TERM $PPID; sleep 0.1"
    assert two_results.finish(two_results.start(RESULTS, script=script, env=env)).status == 143
    assert two_results.results() == {"r0": "old", "r1": "old"}


@pytest.mark.parametrize("number", [1, 2, 3])
@pytest.mark.parametrize("how", ["kill", "full disk"])
def test_a_mishap_at_any_step_of_a_replacement_leaves_a_whole_result(two_results, how, number):
    env = with_patch(patches.fail_at_rename, number, how)
    two_results.start(RESULTS, script=write("new"), env=env).finish()
    is_done = (how, number) == ("full disk", 3)  # Only the earlier one could not be deleted.
    assert ("r0" in two_results.pending()) != is_done
    if how == "full disk" and not is_done:
        assert two_results.failures() == {"r0": (1, "result not stored")}
    two_results.run(RESULTS, "--budget=0", script="false")
    assert two_results.results()["r0"] == ("new" if number == 3 else "old")
    assert len(two_results.results()) == 2


def test_the_next_run_removes_what_a_power_cut_has_left_half_written(two_results):
    (two_results.folder / "results" / f".iris-batch-tmp-{'0' * 16}" / "half").mkdir(parents=True)
    two_results.run(RESULTS, "--budget=0", script="false")
    assert len(entries(two_results)) == 2


@linux_only
def test_a_result_is_on_disk_before_the_baseline_says_so(acme, nightly):
    acme.fill(1)
    env = with_patch(patches.note_each_step_to_the_disk_in, "steps")
    nightly.night(RESULTS, script=f'mkdir "$RESULT_DIR/d"; {write("x")}', env=env)
    steps = (nightly.folder / "steps").read_text().splitlines()
    stored = steps.index(f"rename r0@{acme.repos['r0'].id}")
    assert {"fsync r", "fsync d"} <= set(steps[:stored])
    assert steps[stored + 1 : stored + 4] == [
        "fsync results",
        "fsync .baseline.draft",
        "rename baseline",
    ]


@linux_only
@pytest.mark.parametrize(("name", "status"), [("r", 1), ("results", 2)])
def test_what_the_disk_does_not_take_is_not_done(two_results, name, status):
    env = with_patch(patches.refuse_to_flush, name)
    result = two_results.run(RESULTS, script=write("new"), env=env)
    assert (result.status, len(two_results.pending())) == (status, 2)
    assert "No space left" in result.stderr


@pytest.mark.parametrize("flags", [[], ["--all-changes"]])
def test_a_result_follows_a_swap_and_is_set_aside_when_nothing_is_left(acme, nightly, flags):
    script = '{ git log -1 --format=%s || echo ignored; } > "$RESULT_DIR/r"'
    for name in ("a", "b", "gone", "emptied", "forgotten"):
        nightly.add(name)
        acme.push(name, f"of {name}")
    nightly.night("--clone", RESULTS, script=script)
    for name, new_name in (("a", "x"), ("b", "a"), ("x", "b")):
        acme.rename(name, new_name)
    nightly.iris("forget", "forgotten")
    del acme.repos["gone"], acme.repos["forgotten"]
    repos.write_refs(acme.repos["emptied"].path, {})
    acme.git("emptied", "update-ref", "-d", "refs/heads/main")
    result = nightly.night("--clone", RESULTS, *flags, script=script)
    assert result.status == 0 and "Their results are now in" in result.stderr
    assert nightly.results() == {"a": "of b", "b": "of a", "forgotten": "of forgotten"}
    assert nightly.results("results/.set-aside") == {"gone": "of gone", "emptied": "of emptied"}


def test_a_result_follows_a_rename_that_ack_has_recorded(acme, nightly):
    acme.fill(1)
    nightly.night(RESULTS, script=write("old"))
    acme.rename("r0", ".github")
    nightly.snapshot().iris("ack", "new", ".github")
    assert nightly.night(RESULTS, script="false").status == 0
    assert nightly.results() == {".github": "old"}


def test_a_second_result_of_one_id_is_set_aside_and_nothing_else_is_touched(acme, two_results):
    github_id, folder = acme.repos["r0"].id, two_results.folder / "results"
    (folder / f"copy@{github_id}").mkdir()
    (folder / f"copy@{github_id}" / "r").write_text("copy")
    others = ["notes@home", github_id, "r0", f"r0@{github_id}.json"]
    for name in others:
        (folder / name).write_text("mine")
    result = two_results.run(RESULTS, script=write("new"))
    assert two_results.results() == {"r0": "new", "r1": "new"} and "second result" in result.stderr
    assert two_results.results("results/.set-aside") == {"copy": "copy"}
    assert {(folder / name).read_text() for name in others} == {"mine"}


def test_no_link_that_a_command_left_is_followed(two_results):
    mine = two_results.folder / "mine"
    mine.mkdir()
    (mine / "keep").touch()
    script = f"""
        {only_for("r0", 'rmdir "$RESULT_DIR"; ln -s "$START_DIR/mine" "$RESULT_DIR"; exit')}
        ln -s "$START_DIR/mine" "$RESULT_DIR/link"; mkfifo "$RESULT_DIR/pipe"; {write("new")}
    """
    for failures in (1, 2):
        two_results.run(RESULTS, script=script)
        assert two_results.failures() == {"r0": (failures, "result not stored")}
        two_results.iris("redo", "r1")
    assert two_results.results() == {"r0": "old", "r1": "new"} and os.listdir(mine) == ["keep"]


def test_two_runs_cannot_use_one_folder(two_results):
    run = two_results.start(RESULTS, script=f"{write('new')}; {WAIT}")
    two_results.wait_until_started("r0")
    second = two_results.start("--baseline=other", RESULTS, script="true").finish()
    assert second.status == 2 and "another foreach is running on results" in second.stderr
    two_results.let_go()
    assert two_results.finish(run).status == 0


def test_a_new_folder_makes_nothing_pending_and_is_mentioned_once(acme, nightly):
    acme.fill(1)
    nightly.night(script="true")
    first, second = (nightly.night(RESULTS, "--quiet", script="false") for _ in range(2))
    assert first.status == 0 and "iris-batch redo --baseline baseline --all" in first.stderr
    assert (second.status, second.stderr) == (0, "")


@pytest.mark.parametrize("flags", [[], ["--clone"]])
def test_a_try_keeps_its_folder_and_leaves_the_results_alone(two_results, flags):
    result = two_results.start(RESULTS, *flags, "--try=r0", "--quiet", script=write("x")).finish()
    kept = Path(result.stderr.split()[-1])
    assert (result.status, (kept / "r").read_text()) == (0, "x\n")
    assert two_results.leftovers() == [kept.parent]
    assert two_results.results() == {"r0": "old", "r1": "old"}


def test_a_result_that_was_made_read_only_is_replaced_or_set_aside(two_results):
    for path in two_results.folder.glob("results/*"):
        path.chmod(0o500)
    assert two_results.run(RESULTS, script=only_for("r0", write("new"))).status == 0
    assert two_results.results() == {"r0": "new"}
    (set_aside,) = two_results.folder.glob("results/.set-aside/*")
    assert set_aside.stat().st_mode & 0o700 == 0o700
