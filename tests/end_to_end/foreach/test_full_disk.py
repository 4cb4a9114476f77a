"""A full disk. The tests that mount a small one need the right to make a mount namespace."""

import random
import re
import shutil
import subprocess

import pytest

from tests.support import patches
from tests.support.acme import git_wrapper, on_reads
from tests.support.harness import QUICK, wait_for
from tests.support.nightly import NAME, WAIT, only_for
from tests.support.quick import with_patch
from tests.support.standin.wire import Reply

OWN_MOUNTS = ["unshare", "--mount", "--map-root-user"]
# While the file `full` exists, the disk refuses each save, and `refused` shows that it has.
FULL_DISK = with_patch(patches.fill_the_disk_while_the_file_full_exists)


@pytest.fixture
def with_small_disk(nightly):
    """Runs `foreach` with a disk of 1 MB in place of that folder."""
    mount = [*OWN_MOUNTS, "mount", "-t", "tmpfs", "none", nightly.tmp]
    if not shutil.which("unshare") or subprocess.call(mount):
        pytest.skip("no disk can be mounted here")

    def run(folder, *flags, script, first=""):
        (nightly.folder / folder).mkdir(exist_ok=True)
        mount = f'mount -t tmpfs -o size=1m none {folder} || exit; {first} exec "$@"'
        program = [*OWN_MOUNTS, "sh", "-c", mount, "sh", *QUICK]
        return nightly.finish(nightly.snapshot().start(*flags, script=script, program=program))

    return run


def test_a_save_that_finds_no_room_waits_for_the_running_jobs(acme, nightly):
    fill = "touch full; until [ -e refused ]; do sleep 0.02; done; rm full; exit 1"
    wait = "until [ -e full ]; do sleep 0.02; done"
    script = f"{NAME}; {only_for('r0', fill)}; {only_for('r1', wait)}"
    acme.fill(5)
    result = nightly.night("--jobs=2", script=script, env=FULL_DISK)
    assert (result.status, sorted(result.stdout.split())) == (1, sorted(acme.repos))
    assert nightly.failures() == {"r0": (1, "status 1")}


def test_no_result_is_lost_if_another_command_updates_after_a_failed_save(acme, nightly):
    acme.fill(3)
    wait = "until [ -e r0.started ]; do sleep 0.02; done; touch full"
    script = f"{only_for('r0', WAIT)}; {only_for('r1', wait)}"
    run = nightly.snapshot().start("--jobs=2", script=script, env=FULL_DISK)
    wait_for((nightly.folder / "refused").exists)
    (nightly.folder / "full").unlink()
    assert nightly.iris("snooze", "r2", "--for=1d").status == 0
    nightly.let_go()
    assert (nightly.finish(run).status, nightly.pending()) == (0, {})


@pytest.mark.parametrize("flags", [[], ["--clone"]])
def test_a_disk_that_stays_full_ends_the_run_and_is_named(acme, nightly, flags):
    (nightly.folder / "full").touch()
    acme.fill(2)
    result = nightly.night(*flags, script=NAME, env=FULL_DISK)
    assert (result.status, result.stdout) == (2, "")
    assert "cannot write baseline" in result.stderr and "TMPDIR" not in result.stderr


@pytest.mark.parametrize("step", ["*--bare*r1.git*", "*/bare*/r1"], ids=["clone", "checkout"])
def test_a_job_that_fails_on_this_machine_beside_others_is_tried_again_alone(acme, nightly, step):
    fails_while_r0_runs = f"""
        cd {nightly.folder}
        case "$*" in {step})
          [ -e r0.ended ] || {{ echo "error: failed to write new configuration" >&2; exit 128; }}
        esac
    """
    acme.fill(3)
    script = f"""{NAME}; {only_for("r0", f'{WAIT} touch "$START_DIR/r0.ended"')}"""
    env = git_wrapper(nightly.folder, fails_while_r0_runs)
    env |= with_patch(patches.let_commands_go_on_when_a_job_is_put_off)
    result = nightly.night("--clone", "--jobs=2", script=script, env=env)
    assert (result.status, result.stdout.split()) == (0, ["r0", "r1", "r2"])


def test_a_failure_of_the_server_or_of_the_command_gets_no_try_alone(acme, nightly):
    acme.fill(3).fault = on_reads(Reply(502), "r0")
    result = nightly.night("--clone", "--jobs=3", script=f"{NAME}; false")
    assert (len(acme.reads("r0")), sorted(result.stdout.split())) == (3, ["r1", "r2"])


def test_a_path_that_sounds_like_a_full_disk_gets_gits_own_message(acme, nightly):
    nightly.add("api")
    acme.push("api", files={"quota exceeded " + "x" * 300: b""})
    result = nightly.night("--clone", script=NAME)
    assert nightly.failures() == {"api": (1, "checkout failed")}
    assert "File name too long" in result.stderr and "full" not in result.stderr


@pytest.mark.parametrize(
    ("content", "flags", "folder", "failure"),
    [
        ("random", ["--clone"], "tmp", "clone failed"),
        ("repetitive", ["--clone"], "tmp", "checkout failed"),
        ("random", ["--clone", "--mirrors=mirrors"], "tmp", "checkout failed"),
        ("random", ["--mirrors=mirrors"], "mirrors", "clone failed"),
    ],
)
def test_a_clone_that_is_too_large_fails_alone_and_shows_the_cause(
    acme, nightly, with_small_disk, content, flags, folder, failure
):
    nightly.add("large")
    nightly.add("small")
    data = random.Random(1).randbytes(2**21) if content == "random" else b"a" * 2**21
    acme.push("large", files={"data": data})
    result = with_small_disk(folder, *flags, script=NAME)
    ((name, (_, how)),) = nightly.failures().items()
    assert (result.stdout, name) == ("small\n", "large") and how.startswith(failure)
    assert re.search("No space left|0 KiB was free in .*/tmp/", result.stderr)


@pytest.mark.parametrize("jobs", ["--jobs=1", "--jobs=3"])
def test_a_runaway_log_on_the_baselines_disk_stops_no_other_job(
    acme, nightly, with_small_disk, jobs
):
    acme.fill(6)
    script = f"wc -c < disk/logs/r0.log > size; {NAME}; {only_for('r0', 'yes')}"
    flags = ["--baseline=disk/baseline", "--logs=disk/logs", jobs]
    result = with_small_disk("disk", *flags, script=script)
    assert result.status == 1 and "5 done, 1 failed (r0)" in result.stderr
    assert "log not written" in result.stderr
    assert jobs != "--jobs=1" or int((nightly.folder / "size").read_text()) == 64 * 1024


@pytest.mark.parametrize("flags", [["--clone"], ["--mirrors=mirrors", "--try=r0"]])
def test_a_missing_tmpdir_is_an_error_and_no_other_folder_is_used(acme, nightly, flags):
    acme.fill(1)
    result = nightly.night(*flags, script=NAME, env={"TMPDIR": nightly.folder / "missing"})
    assert (result.status, acme.requests) == (2, []) and "TMPDIR" in result.stderr


def test_a_full_tmpdir_is_an_error_too(acme, nightly, with_small_disk):
    acme.fill(1)
    result = with_small_disk("tmp", "--clone", script=NAME, first="yes > tmp/fill 2> /dev/null;")
    assert (result.status, acme.requests) == (2, []) and "TMPDIR" in result.stderr


def test_a_command_that_overlooks_a_full_disk_does_not_replace_a_result(
    acme, nightly, with_small_disk
):
    acme.fill(2)
    script = f"""
        echo small > "$RESULT_DIR/r"
        {only_for("r0", 'head -c 2000000 /dev/zero > "$RESULT_DIR/r" || true')}
    """
    result = with_small_disk("results", "--results=results", "--jobs=2", script=script)
    assert "No space left" in result.stderr
    assert nightly.failures() == {"r0": (1, "result not stored")}
