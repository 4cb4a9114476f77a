"""Measures the wall time, CPU and peak memory of a command's whole process tree. Linux only."""

import contextlib
import multiprocessing
import os
import statistics
import subprocess
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import astuple, dataclass, replace

import psutil

SAMPLE_SECONDS = 0.5


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu: float
    mebibytes: float
    server_cpu: float = 0  # Of the process that calls `measure`.


def median(costs):
    return Cost(*map(statistics.median, zip(*map(astuple, costs), strict=True)))


def tree_pss(pid):
    total = 0
    with contextlib.suppress(psutil.Error):
        root = psutil.Process(pid)
        for process in [root, *root.children(recursive=True)]:
            with contextlib.suppress(psutil.Error):
                total += process.memory_full_info().pss
    return total


def measure(command, env):
    """Returns the cost and the stdout."""
    # In a process of its own, or sampling would hold up the server's threads.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as watcher:
        server_began = time.process_time()
        cost, stdout = watcher.submit(_watch, command, env).result()
    return replace(cost, server_cpu=time.process_time() - server_began), stdout


def _watch(command, env):
    peak = 0
    ended = threading.Event()

    def sample():
        nonlocal peak
        while not ended.wait(SAMPLE_SECONDS):
            peak = max(peak, tree_pss(process.pid))

    with tempfile.TemporaryFile("w+") as stdout, tempfile.TemporaryFile("w+") as stderr:
        began = time.monotonic()
        process = subprocess.Popen(command, env=env, cwd="/", stdout=stdout, stderr=stderr)
        threading.Thread(target=sample, daemon=True).start()
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.monotonic() - began
        ended.set()
        process.returncode = os.waitstatus_to_exitcode(status)
        stdout.seek(0)
        stderr.seek(0)
        if process.returncode:
            raise SystemExit(f"{command} ended with {process.returncode}:\n{stderr.read()}")
        cpu = usage.ru_utime + usage.ru_stime
        # The samples can miss a short peak. The kernel knows the largest single process's.
        memory = max(peak, usage.ru_maxrss * 1024)
        return Cost(seconds, cpu, memory / 2**20), stdout.read()
