"""Time limits, the budget, signals and kills."""

import gzip
import signal
import sys

import pytest

from tests.support import patches
from tests.support.foreach_chaos import run_random_nights
from tests.support.harness import NOT_PRELOADED, linux_only, wait_for
from tests.support.nightly import HANG, NAME, WAIT, only_for
from tests.support.quick import with_patch, with_waits


def test_the_time_limit_ends_a_group_that_ignores_sigterm(acme, nightly):
    acme.fill(1)
    result = nightly.night("--time-limit=0.3", script=f"trap '' TERM; {HANG}")
    assert result.status == 1 and "--time-limit" in result.stderr
    assert nightly.failures() == {"r0": (1, "timed out")}


@pytest.mark.parametrize("status", [0, 3])
def test_what_a_command_leaves_running_is_ended_and_the_job_fails(acme, nightly, status):
    acme.fill(1)
    result = nightly.night("--time-limit=0", "--quiet", script=f"sleep 600 & {NAME}; exit {status}")
    assert (result.status, result.stdout) == (1, "r0\n")
    assert nightly.failures() == {"r0": (1, "status 3" if status else "left processes running")}
    assert ("They (sleep) were ended" in result.stderr) == (sys.platform == "linux" and not status)


# It begins only once the command's own process is gone.
AFTERWARDS = "while kill -0 $$ 2> /dev/null; do sleep 0.02; done"
PATIENT = with_waits(after_command=60)


@pytest.mark.parametrize("redirection", ["", "2> /dev/null"])
def test_a_process_that_writes_the_result_after_the_command_may_finish(acme, nightly, redirection):
    acme.fill(1)
    script = f"exec > >(exec > result.gz {redirection}; {AFTERWARDS}; gzip); seq 1000"
    result = nightly.night("--quiet", "--", "bash", "-c", script, env=PATIENT)
    assert (result.status, result.stderr) == (0, "")
    assert len(gzip.decompress((nightly.folder / "result.gz").read_bytes()).split()) == 1000


def test_a_signal_while_such_a_process_works_leaves_the_repository_pending(acme, nightly):
    acme.fill(1)
    run = nightly.snapshot().start(script=f"({AFTERWARDS}; {HANG}) &", env=PATIENT)
    nightly.wait_until_started("r0")
    run.process.terminate()
    assert (nightly.finish(run).status, list(nightly.pending())) == (143, ["r0"])


@linux_only
@pytest.mark.parametrize("ending", ["its own end", "SIGTERM", "SIGKILL"])
def test_a_child_that_moves_to_its_own_group_as_timeout_does_is_ended(acme, nightly, ending):
    acme.fill(1)
    child = """timeout 600 sh -c 'touch "$REPOSITORY.started"; exec sleep 600'"""
    run = nightly.snapshot().start(script=f"{child} &\nuntil [ -e go ]; do sleep 0.02; done")
    nightly.wait_until_started("r0")
    if ending == "its own end":
        nightly.let_go()
    else:
        run.process.send_signal(signal.Signals[ending])
    run.finish()
    assert run.processes() == []


def test_a_command_that_closes_its_output_is_still_waited_for(acme, nightly):
    acme.fill(1)
    nightly.night(script="exec >&- 2>&-; sleep 0.1; exit 4")
    assert nightly.failures() == {"r0": (1, "status 4")}


def test_four_that_always_use_up_the_budget_keep_nobody_waiting_for_long(acme, nightly):
    def night():
        (nightly.folder / "hours").write_text("")
        script = f"{NAME}; case $REPOSITORY in r[0-3]) printf . >> hours; exit 1; esac"
        env = with_patch(patches.count_an_hour_for_each_byte_in, "hours")
        return nightly.night("--budget=4h", script=script, env=env)

    acme.fill(6)
    first = night()
    assert first.stdout.split() == ["r0", "r1", "r2", "r3"]
    assert "2 more left pending when the budget was spent" in first.stderr
    assert night().stdout.split() == ["r4", "r5", "r0", "r1", "r2", "r3"]


def test_a_spent_budget_is_no_failure(acme, nightly):
    acme.fill(1)
    result = nightly.night("--budget=0", script=NAME)
    assert (result.status, result.stdout, list(nightly.pending())) == (0, "", ["r0"])


@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_the_work_so_far_and_the_running_one_keeps_its_place(acme, nightly, number):
    acme.fill(3)
    script = only_for("r1", f"trap 'echo cleaned up; exit 0' TERM; {HANG}")
    setup = with_waits(before_killing=30)
    run = nightly.snapshot().start("--clone", script=script, env=setup)
    nightly.wait_until_started("r1")
    run.process.send_signal(number)
    result = nightly.finish(run)
    assert (result.status, result.stdout) == (128 + number, "cleaned up\n")
    assert nightly.failures() == {"r1": (0, None), "r2": (0, None)}
    assert nightly.run(script=NAME).stdout == "r1\nr2\n"


def test_a_signal_saves_at_once_and_does_not_wait_for_the_commands_to_end(acme, nightly):
    env = with_patch(patches.save_only_when_forced) | with_waits(before_killing=600)
    acme.fill(2)
    script = only_for("r1", f"trap '' TERM; {WAIT}")
    run = nightly.snapshot().start(script=script, env=env)
    nightly.wait_until_started("r1")
    run.process.terminate()
    wait_for(lambda: list(nightly.pending()) == ["r1"])
    nightly.let_go()
    assert nightly.finish(run).status == 143


def test_one_that_had_the_whole_run_goes_to_the_back_after_a_signal(acme, nightly):
    acme.fill(2)
    run = nightly.snapshot().start(script=HANG)
    nightly.wait_until_started("r0")
    run.process.terminate()
    assert nightly.finish(run).status == 143
    assert nightly.failures() == {"r0": (1, "interrupted"), "r1": (0, None)}
    assert nightly.night(script=NAME).stdout == "r1\nr0\n"


def test_sigkill_leaves_no_process_and_no_folder_and_counts_the_running_as_failed(acme, nightly):
    acme.fill(3)
    flags = ["--clone", "--mirrors=mirrors", "--jobs=2"]
    run = nightly.snapshot().start(*flags, script=HANG, program=NOT_PRELOADED)
    nightly.wait_until_started("r0", "r1")
    assert nightly.failures() == dict.fromkeys(acme.repos, (0, None))
    run.process.kill()
    run.finish()
    assert sorted(path.name for path in nightly.leftovers()) == [
        ".baseline.lock",
        ".iris-batch.lock",
    ]
    killed = (1, "foreach was killed")
    assert nightly.failures() == {"r0": killed, "r1": killed, "r2": (0, None)}
    assert nightly.night("--mirrors=mirrors", script=NAME).stdout == "r2\nr0\nr1\n"


@linux_only
def test_a_process_that_starts_at_the_instant_of_a_kill_is_ended_too(acme, nightly):
    env = with_patch(patches.die_once_a_program_has_started)
    acme.fill(1)
    run = nightly.snapshot().start(script="sleep 600", env=env, program=NOT_PRELOADED)
    assert run.finish().status == -9 and run.processes() == []


def test_a_repository_that_always_kills_the_run_blocks_no_other(acme, nightly):
    acme.fill(3)
    for _ in range(4):
        nightly.snapshot().start(script=only_for("r1", "kill -9 $PPID")).finish()
    assert list(nightly.pending()) == ["r1"]


def test_after_a_power_cut_the_next_run_deletes_the_folders_and_no_others(acme, nightly):
    acme.fill(1)
    run = nightly.snapshot().start("--clone", "--mirrors=mirrors", script=HANG)
    nightly.wait_until_started("r0")
    run.process.send_signal(signal.SIGSTOP)  # So that the watchdog dies first.
    for process in run.processes():
        if process.pid != run.process.pid:
            process.kill()
    wait_for(lambda: len(run.processes()) == 1)
    run.process.kill()
    run.finish()
    (folder,) = nightly.tmp.iterdir()

    (nightly.folder / ".copy.lock").write_text((nightly.folder / ".baseline.lock").read_text())
    assert nightly.start("--baseline=copy", script="true").finish().status == 0
    assert folder.exists()
    assert nightly.run("--mirrors=mirrors").status == 0 and not folder.exists()


def test_a_few_random_nights_of_the_soak_end_with_the_truth(tmp_path):
    assert run_random_nights(tmp_path, seed=2, size=5, bad_nights=3)["analyses"] >= 5


def test_removals_get_their_one_warning_before_a_kill_can_end_the_night(acme, nightly):
    acme.fill(2)
    nightly.night(script="true")
    del acme.repos["r0"], acme.repos["r1"]
    nightly.add("slow")
    mail = nightly.folder / "mail"
    with mail.open("w") as stderr:
        run = nightly.snapshot().start("--quiet", script=WAIT, stderr=stderr)
    wait_for(lambda: "recorded as removed (r0, r1)" in mail.read_text())
    nightly.let_go()
    assert nightly.finish(run).status == 0 and mail.read_text().count("warning") == 1
