"""Signals, deaths and pipes. `Run.finish` checks that no process and no traceback is left."""

import contextlib
import fcntl
import json
import os
import signal
import socket
import subprocess
import threading

import psutil
import pytest

from tests.support import patches
from tests.support.acme import on_pages, on_reads
from tests.support.harness import PATIENCE, SCRIPT, SHORT_TIMEOUT, linux_only, wait_for
from tests.support.quick import with_patch, with_waits
from tests.support.standin.wire import STALL


def start_with_one_done_and_one_stalled(acme, *flags, **options):
    acme.fill(3).fault = on_reads(STALL, "r1", "r2")
    run = acme.start("--parallelism=1", *flags, **options)
    acme.wait_for_reads("r1")
    return run


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_keeps_finished_records_and_writes_the_last_one(acme, number):
    reader = "--reader=http" if number == signal.SIGTERM else "--reader=git"
    run = start_with_one_done_and_one_stalled(acme, reader, program=SCRIPT)
    run.process.send_signal(number)
    result = run.finish().check_snapshot()
    assert (result.status, result.digests) == (128 + number, acme.right(but=["r1", "r2"]))
    assert result.reasons == {"r1": "unfinished", "r2": "unfinished"}
    assert number.name in result.last["error"]


def test_a_signal_that_is_handled_late_still_ends_the_cycle(acme):
    env = with_patch(patches.handle_signals_slowly)
    run = start_with_one_done_and_one_stalled(acme, "--timeout=600", env=env)
    run.process.terminate()
    assert run.finish().status == 143


def test_under_nohup_a_closed_terminal_changes_nothing(acme):
    acme.fill(1).fault = lambda request: run.process.send_signal(signal.SIGHUP)
    run = acme.start(program=["nohup", *SCRIPT])
    assert run.finish().check_snapshot().status == 0


def test_ctrl_c_pressed_again_and_again_still_gives_the_last_record(acme):
    run = start_with_one_done_and_one_stalled(acme, start_new_session=True)

    def press_ctrl_c():
        with contextlib.suppress(PermissionError):  # macOS says so once only zombies are left.
            os.killpg(run.process.pid, signal.SIGINT)
        return run.process.poll() is not None

    wait_for(press_ctrl_c)
    assert run.finish().check_snapshot().status == 130


def test_the_deadline_cuts_the_cycle_short(acme):
    acme.fill(2).fault = on_reads(STALL, "r1")
    for seconds in (1, 4, 32):  # A busy machine needs longer to finish r0.
        result = acme.snapshot(f"--deadline={seconds}", "--timeout=600")
        if result.digests:
            break
    assert (result.status, result.reasons) == (1, {"r1": "unfinished"})
    assert result.digests == acme.right(but=["r1"])
    assert "--deadline" in result.last["error"]


def test_the_deadline_also_ends_a_stalled_listing(acme):
    acme.fault = on_pages(STALL)
    result = acme.snapshot("--deadline=0.5", "--timeout=600")
    assert (result.status, result.last["complete"]) == (1, False)


@pytest.mark.parametrize(
    ("reader", "number"), [("--reader=git", signal.SIGKILL), ("--reader=http", signal.SIGTERM)]
)
def test_a_killed_busy_worker_loses_no_repository(acme, reader, number):
    acme.fill(3).fault = on_reads(STALL, "r1", times=1)
    run = acme.start(reader, "--parallelism=1", "--attempts=1", "--timeout=600")
    acme.wait_for_reads("r1")
    run.workers()[0].send_signal(number)
    result = run.finish().check_snapshot()
    assert (result.status, result.digests) == (0, acme.right())


def test_killed_idle_workers_hang_nothing(acme):
    released = threading.Event()
    acme.fill(5).fault = lambda request: None if released.wait(PATIENCE) else STALL
    run = acme.start("--parallelism=3")
    wait_for(acme.pages)
    for worker in run.workers():  # One of them holds the lock of the pool's queue.
        worker.kill()
    released.set()
    assert run.finish().check_snapshot().digests == acme.right()


def test_a_repository_that_kills_every_worker_is_one_failure(acme):
    def fault(request):
        if request.repository != "r1":
            return None
        run.workers()[0].kill()
        return STALL

    acme.fill(3).fault = fault
    run = acme.start("--parallelism=1")
    result = run.finish().check_snapshot()
    assert (result.reasons, result.digests) == ({"r1": "unknown"}, acme.right(but=["r1"]))


def test_a_frozen_worker_is_replaced(acme):
    def fault(request):
        if request.repository and len(acme.reads()) == 1:
            run.workers()[0].suspend()

    acme.fill(1).fault = fault
    soon = with_waits(hung_worker=0.3)
    run = acme.start("--parallelism=1", *SHORT_TIMEOUT, env=soon)
    assert run.finish().check_snapshot().digests == acme.right()


def test_a_killed_git_is_tried_again(acme):
    def fault(request):
        if request.is_graphql or killed:
            return None
        with contextlib.suppress(psutil.Error, IndexError):  # Its timeout may have come first.
            run.workers()[0].children()[0].kill()
            killed.append(request)
        return STALL

    killed = []
    acme.fill(1).fault = fault
    run = acme.start("--parallelism=1", *SHORT_TIMEOUT)
    assert run.finish().check_snapshot().digests == acme.right()
    assert killed


def test_a_killed_parent_leaves_no_process_and_no_last_record(acme, reader):
    acme.fill(4).fault = on_reads(STALL, "r1", "r2")
    run = acme.start(reader, "--timeout=600")
    acme.wait_for_reads("r1", "r2")
    run.process.kill()
    assert '"failures"' not in run.finish().stdout


def test_piping_to_head_ends_the_cycle_quietly(acme):
    acme.fill(3).fault = on_reads(STALL, "r1")
    head = subprocess.Popen(["head", "-n", "1"], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    run = acme.start("--timeout=600", stdout=head.stdin)
    result = run.finish()
    assert (result.status, result.stderr.splitlines()[1:]) == (141, [])
    assert json.loads(head.communicate()[0])["type"] == "repository"


@linux_only
def test_a_full_disk_is_an_error_with_a_remedy(acme):
    with open("/dev/full", "wb") as full:
        result = acme.fill(3).start(stdout=full).finish()
    assert result.status == 1
    assert "No space left on device" in result.stderr and "Make room" in result.stderr


@linux_only
@pytest.mark.parametrize("cancelled", [False, True])
def test_a_consumer_that_reads_only_at_the_end_loses_no_line(acme, cancelled):
    acme.fill(60).fault = on_reads(STALL, "r59", times=cancelled)
    reading, writing = os.pipe()
    fcntl.fcntl(writing, fcntl.F_SETPIPE_SZ, 4096)
    run = acme.start("--reader=http", stdout=writing)
    os.close(writing)
    acme.wait_for_reads(*acme.repos)  # The full pipe stalls no read.
    if cancelled:
        run.process.terminate()
        wait_for(lambda: psutil.Process(run.process.pid).status() == psutil.STATUS_ZOMBIE)
    with open(reading) as pipe:
        *records, last = map(json.loads, pipe)
    assert (run.finish().status, last["complete"]) == ((143, False) if cancelled else (0, True))
    assert len(records) + last["failed"] == 60


def test_lines_that_a_signal_leaves_behind_are_never_called_complete(acme):
    near, far = socket.socketpair()
    near.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 8192)
    with near, far:
        soon = with_waits(before_explaining=0)
        run = acme.fill(90).start("--reader=http", stdout=near, env=soon, bufsize=0)
        wait_for(lambda: b"waiting for stdout" in run.process.stderr.readline())
        run.process.terminate()
        result = run.finish()
    assert result.status == 143
    assert "lines are lost" in result.stderr and "complete" not in result.stderr


def test_a_worker_that_is_slow_to_start_is_not_replaced_again_and_again(acme):
    env = with_patch(patches.start_workers_slowly) | with_waits(hung_worker=0.3)
    env["QUICK_START_METHOD"] = "fork"
    result = acme.fill(1).snapshot(*SHORT_TIMEOUT, env=env)
    assert result.digests == acme.right() and result.stderr.count("died or hung") < 6
