"""Whatever the machine refuses, the cycle ends with a last record that names it."""

import contextlib
import resource

import psutil
import pytest

from tests.support import patches
from tests.support.harness import REAL, limited
from tests.support.quick import with_patch
from tests.support.standin.wire import STALL

FORK = {"QUICK_START_METHOD": "fork"}


@pytest.mark.parametrize(
    ("refused", "cause"),
    [
        (with_patch(patches.refuse_threads, 0, 0), "threads"),
        (with_patch(patches.refuse_threads, 1, 0), "threads"),
        (with_patch(patches.refuse_threads, None, 0), "threads"),
        (with_patch(patches.refuse_threads, 4, None), "threads"),
        (with_patch(patches.refuse_threads, 5, None), "threads"),
        (with_patch(patches.refuse_the_fourth_process), "processes"),
        (with_patch(patches.refuse_memory_for_a_process), "memory"),
        (with_patch(patches.refuse_semaphores), "semaphores"),
    ],
    ids=["login", "pool", "worker", "listing", "request", "fork", "memory", "semaphores"],
)
def test_a_refusal_is_named_in_the_last_record(acme, refused, cause):
    result = acme.fill(4).snapshot(env=refused | FORK)
    assert (result.status, result.digests) == (1, {})
    assert cause in result.last["error"]


@pytest.mark.parametrize("granted", [2, 4], ids=["half a pool", "a whole pool"])
def test_workers_that_the_pool_restarts_without_threads_do_not_outlive_the_cycle(acme, granted):
    refused = with_patch(patches.refuse_threads_and_exit_slowly, granted)
    run = acme.fill(4).start(env=refused | FORK)
    assert "threads" in run.finish().last["error"]
    assert not run.processes()


def test_too_few_open_files_are_named_in_the_last_record(acme):
    result = acme.fill(1).snapshot(
        "--parallelism=16", preexec_fn=limited(resource.RLIMIT_NOFILE, 32)
    )
    assert result.status == 1 and "ulimit -n" in result.last["error"]


@pytest.mark.parametrize("module", ["yaml", "requests"])
def test_a_signal_during_an_import_gets_a_last_record(acme, tmp_path, module):
    hook = f"event == 'import' and given[0] == '{module}' and os.kill(os.getpid(), 2)"
    (tmp_path / "sitecustomize.py").write_text(
        f"import os, sys\nsys.addaudithook(lambda event, given: {hook})"
    )
    result = acme.snapshot(program=[*REAL, "snapshot"], env={"PYTHONPATH": tmp_path})
    assert (result.status, result.last["error"]) == (130, "interrupted by SIGINT")


def test_twenty_dead_workers_use_up_no_open_files(acme):
    def kill_a_worker(request):
        if not request.repository or len(acme.reads()) > 20:
            return None
        # Each of the five gets four deaths, since a fifth would fail it.
        for worker in run.workers():
            with contextlib.suppress(psutil.Error):
                worker.kill()
        return STALL

    acme.fill(5).fault = kill_a_worker
    run = acme.start("--parallelism=1", preexec_fn=limited(resource.RLIMIT_NOFILE, 48))
    result = run.finish().check_snapshot()
    assert (result.status, result.digests) == (0, acme.right())
