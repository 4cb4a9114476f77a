"""A full disk. The tests that mount a small one need the right to make a mount namespace."""

import random
import shutil
import subprocess

import pytest

from tests.support.acme import git_wrapper
from tests.support.harness import QUICK, wait_for
from tests.support.nightly import NAME, WAIT, only_for

OWN_MOUNTS = ["unshare", "--mount", "--map-root-user"]
# While the file `full` exists, the disk refuses each save, and `refused` shows that it has.
FULL_WHILE_THE_FILE_EXISTS = """if True:
    real_fsync = os.fsync
    def fsync(file):
        if os.path.exists("full"):
            open("refused", "w").close()
            raise OSError(28, "No space left on device")
        real_fsync(file)
    os.fsync = fsync
    from iris_batch.foreach.save_schedule import SaveSchedule
    SaveSchedule.is_due = lambda *_: True
"""
FULL_DISK = {"QUICK_SETUP": FULL_WHILE_THE_FILE_EXISTS}


@pytest.fixture
def with_small_disk(nightly):
    """Runs `foreach` with a disk of 1 MB in place of that folder."""
    mount = [*OWN_MOUNTS, "mount", "-t", "tmpfs", "none", nightly.tmp]
    if not shutil.which("unshare") or subprocess.call(mount):
        pytest.skip("no disk can be mounted here")

    def run(folder, *flags, script):
        (nightly.folder / folder).mkdir(exist_ok=True)
        mount = f'mount -t tmpfs -o size=1m none {folder} && exec "$@"'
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
    assert nightly.iris("ack", "new", "r2").status == 0
    nightly.let_go()
    assert (nightly.finish(run).status, nightly.pending()) == (0, {})


@pytest.mark.parametrize("flags", [[], ["--clone"]])
def test_a_disk_that_stays_full_ends_the_run_and_is_named(acme, nightly, flags):
    (nightly.folder / "full").touch()
    acme.fill(2)
    result = nightly.night(*flags, script=NAME, env=FULL_DISK)
    assert (result.status, result.stdout) == (2, "")
    assert "cannot write baseline" in result.stderr and "TMPDIR" not in result.stderr


def test_a_clone_that_finds_no_room_beside_others_is_tried_again_alone(acme, nightly):
    no_room_while_r0_runs = f"""
        cd {nightly.folder}
        case "$*" in *r1.git*)
          [ -e r0.ended ] || {{ touch go; echo "fatal: No space left on device" >&2; exit 128; }}
        esac
    """
    acme.fill(3)
    script = f"""{NAME}; {only_for("r0", f'{WAIT} touch "$START_DIR/r0.ended"')}"""
    env = git_wrapper(nightly.folder, no_room_while_r0_runs)
    result = nightly.night("--clone", "--jobs=2", script=script, env=env)
    assert (result.status, sorted(result.stdout.split())) == (0, ["r0", "r1", "r2"])


@pytest.mark.parametrize(
    ("content", "flags", "folder", "named"),
    [
        ("random", ["--clone"], "tmp", "TMPDIR"),
        ("repetitive", ["--clone"], "tmp", "TMPDIR"),
        ("random", ["--clone", "--mirrors=mirrors"], "tmp", "TMPDIR"),
        ("random", ["--mirrors=mirrors"], "mirrors", "--mirrors"),
    ],
)
def test_a_clone_that_is_too_large_is_downloaded_once_and_names_its_disk(
    acme, nightly, with_small_disk, content, flags, folder, named
):
    nightly.add("large")
    nightly.add("small")
    data = random.Random(1).randbytes(2**21) if content == "random" else b"a" * 2**21
    acme.push("large", files={"data": data})
    result = with_small_disk(folder, *flags, script=NAME)
    assert (result.stdout, nightly.failures()) == (
        "small\n",
        {"large": (1, "no room for the clone")},
    )
    assert f"The disk of {named} is full" in result.stderr and len(acme.reads("large")) == 3
