"""The command's output reaches ours whole, or its repository stays pending."""

import os
import signal
import subprocess

import pytest

from tests.support import commands, patches
from tests.support.harness import linux_only, wait_for
from tests.support.nightly import NAME, only_for, python
from tests.support.quick import with_patch

JOBS = pytest.mark.parametrize("jobs", ["--jobs=1", "--jobs=2"])
MUCH = 'touch "$REPOSITORY.started"; head -c 5000000 /dev/zero'


@JOBS
def test_both_streams_pass_byte_for_byte(acme, nightly, jobs):
    command = python(commands.print_every_byte)
    acme.fill(1)
    out, err = nightly.folder / "out", nightly.folder / "err"
    with open(out, "wb") as stdout, open(err, "wb") as stderr:
        assert nightly.night(jobs, *command, stdout=stdout, stderr=stderr).status == 0
    assert out.read_bytes() == bytes(range(256)) * 2000
    assert b"\n::error::\x1b[0m\xff and no line end\niris-batch: [1/1]" in err.read_bytes()


def test_commands_that_run_at_once_each_print_in_one_piece(acme, nightly):
    script = """
        echo "$REPOSITORY out"; touch "$REPOSITORY.started"
        until [ -e r0.started ] && [ -e r1.started ] && [ -e r2.started ]; do sleep 0.02; done
        echo "$REPOSITORY err" >&2; yes "$REPOSITORY more" | head -n 20000
    """
    acme.fill(3)
    result = nightly.night("--jobs=3", "--quiet", script=script, stderr=subprocess.STDOUT)
    names = dict.fromkeys(line[:2] for line in result.stdout.splitlines())
    pieces = [f"{name} out\n{name} err\n" + f"{name} more\n" * 20000 for name in names]
    assert len(names) == 3 and result.stdout == "".join(pieces)


def test_one_job_prints_while_it_runs(acme, nightly):
    acme.fill(1)
    run = nightly.snapshot().start(script=f"{NAME}; until [ -e go ]; do sleep 0.02; done")
    assert run.process.stdout.readline() == b"r0\n"
    nightly.let_go()
    assert nightly.finish(run).status == 0


@JOBS
def test_a_closed_stdout_ends_the_run_and_acknowledges_nothing(acme, nightly, jobs):
    reading, writing = os.pipe()
    os.close(reading)
    acme.fill(3)
    with open(writing) as stdout:
        assert nightly.night(jobs, script=NAME, stdout=stdout).status == 141
    assert nightly.failures() == dict.fromkeys(acme.repos, (0, None))


@linux_only
@pytest.mark.parametrize(("stream", "redirection"), [("stdout", ""), ("stderr", ">&2")])
def test_a_full_disk_leaves_the_repository_pending(acme, nightly, stream, redirection):
    acme.fill(2)
    with open("/dev/full", "w") as full:
        result = nightly.night(script=only_for("r1", f"{NAME} {redirection}"), **{stream: full})
    assert (result.status, list(nightly.pending())) == (1, ["r1"])


def test_a_disk_that_reports_the_loss_late_leaves_the_repository_pending(acme, nightly):
    env = with_patch(patches.report_a_full_disk_when_stdout_is_synced)
    acme.fill(1)
    with open(nightly.folder / "out", "w") as stdout:
        result = nightly.night(script=NAME, stdout=stdout, env=env)
    assert (result.status, list(nightly.pending())) == (1, ["r0"]) and "Make room" in result.stderr


@JOBS
def test_a_stdout_that_nobody_reads_holds_up_neither_a_save_nor_a_signal(acme, nightly, jobs):
    acme.fill(2)
    run = nightly.snapshot().start(jobs, script=only_for("r1", MUCH))
    nightly.wait_until_started("r1")
    wait_for(lambda: list(nightly.pending()) == ["r1"])
    run.process.send_signal(signal.SIGTERM)
    assert run.process.wait(timeout=60) == 143
    nightly.finish(run)
    assert list(nightly.pending()) == ["r1"]
