"""Wall time, CPU and peak memory of a command's whole process tree. Linux only."""

import contextlib
import os
import statistics
import subprocess
import tempfile
import threading
import time
from dataclasses import astuple, dataclass

import psutil


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu: float
    server_cpu: float  # Of the measuring process, which is also the server.
    mebibytes: float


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


def measure(command, env, interval=0.5):
    """Returns the cost and the stdout. Memory is sampled every `interval` seconds."""
    peak = 0
    ended = threading.Event()

    def sample():
        nonlocal peak
        while not ended.wait(interval):
            peak = max(peak, tree_pss(process.pid))

    with tempfile.TemporaryFile("w+") as stdout, tempfile.TemporaryFile("w+") as stderr:
        began, server_began = time.monotonic(), time.process_time()
        process = subprocess.Popen(command, env=env, cwd="/", stdout=stdout, stderr=stderr)
        threading.Thread(target=sample, daemon=True).start()
        _, status, usage = os.wait4(process.pid, 0)
        seconds, server_cpu = time.monotonic() - began, time.process_time() - server_began
        ended.set()
        process.returncode = os.waitstatus_to_exitcode(status)
        stdout.seek(0)
        stderr.seek(0)
        if process.returncode:
            raise SystemExit(f"{command} ended with {process.returncode}:\n{stderr.read()}")
        cpu = usage.ru_utime + usage.ru_stime
        return Cost(seconds, cpu, server_cpu, peak / 2**20), stdout.read()
