"""Runs the real program in a clean environment, and checks what every run promises."""

import contextlib
import json
import os
import resource
import select
import signal
import subprocess
import sys
import termios
import time
import uuid
from dataclasses import dataclass
from pathlib import Path

import jsonschema
import psutil
import pytest

from tests.support.preloaded.process import FORK_OPTIONS, ForkedProcess
from tests.support.standin.github import TOKEN

ROOT = Path(__file__).parents[2]
SCRIPT = [str(ROOT / "scripts" / "iris-cycle.sh")]
QUICK = [sys.executable, "-m", "tests.support.quick"]
NOT_PRELOADED = ["env", *QUICK]  # For a test of the real start of the program or its watchdog.
REAL = [sys.executable, "-m", "iris_batch"]
PATIENCE = 60  # Only a hang takes this long.
# On a busy machine a normal read can miss a short timeout too, so it gets many attempts.
SHORT_TIMEOUT = ["--timeout=0.5", "--attempts=20"]

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="it uses a facility of Linux")

SCHEMA = json.loads((ROOT / "docs" / "records.schema.json").read_text())
VALIDATOR = jsonschema.Draft202012Validator(SCHEMA)
BASELINE_VALIDATOR = jsonschema.Draft202012Validator(
    json.loads((ROOT / "docs" / "baseline.schema.json").read_text())
)
RUNS_VALIDATOR = jsonschema.Draft202012Validator(
    json.loads((ROOT / "docs" / "runs.schema.json").read_text())
)


preloaded = None  # tests/end_to_end/conftest.py sets it. See tests/support/preloaded.


def start_process(command, env, options):
    """Forks a run of QUICK from the preloaded program, unless it needs its own interpreter."""
    changes_python = env.get("PYTHONPATH") != str(ROOT) or any(
        name.startswith(("PYTHON", "LC_")) for name in env.keys() - {"PYTHONPATH"}
    )
    spawns_workers = env.get("QUICK_START_METHOD", "fork") != "fork"
    can_fork = preloaded and command[: len(QUICK)] == QUICK and options.keys() <= FORK_OPTIONS
    if not can_fork or changes_python or spawns_workers:
        return subprocess.Popen(command, env=env, **options)
    arguments = command[len(QUICK) :]
    return ForkedProcess(preloaded.socket_path, QUICK[-1], arguments, env, **options)


def environment(url, **variables):
    """Returns a clean environment, in which a variable that is given as None is unset.

    It always names a server, so that no default URL is used.
    """
    folders = [Path(sys.executable).parent, os.environ["PATH"]]
    if preloaded:
        folders.insert(0, preloaded.bin_folder)
    env = {
        "PATH": os.pathsep.join(map(str, folders)),
        "PYTHONPATH": str(ROOT),
        "GH_TOKEN": TOKEN,
        "GITHUB_SERVER_URL": url,
        "GIT_SSH_COMMAND": "false",  # No test may start a real ssh.
        "QUICK_START_METHOD": os.environ.get("QUICK_START_METHOD"),
        "IRIS_TEST_RUN": uuid.uuid4().hex,
        **variables,
    }
    return {name: str(value) for name, value in env.items() if value is not None}


def wait_for(condition, seconds=PATIENCE):
    limit = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < limit, "waited in vain"
        time.sleep(0.01)
    return result


def limited(kind, amount):
    return lambda: resource.setrlimit(kind, (amount, amount))


@contextlib.contextmanager
def stalled_terminal():
    """Yields a terminal that nobody reads. It polls as writable, and then blocks."""
    screen, terminal = os.openpty()
    termios.tcsetwinsize(terminal, (24, 2000))
    os.set_blocking(terminal, False)
    for _ in range(3):  # The kernel moves some of it on in the background.
        with contextlib.suppress(BlockingIOError):
            while True:
                os.write(terminal, b"x" * 256)
        time.sleep(0.02)
    os.read(screen, 1024)
    os.set_blocking(terminal, True)
    with open(screen), open(terminal):
        yield terminal


def read_screen(screen):
    """Returns what a terminal has shown. It must still be open, or macOS discards the output."""
    shown = b""
    while select.select([screen], [], [], 0.05 if shown else PATIENCE)[0]:
        shown += os.read(screen, 65536)
    return shown.decode()


@dataclass(frozen=True)
class Result:
    status: int
    stdout: str
    stderr: str

    @property
    def records(self):
        return [json.loads(line) for line in self.stdout.splitlines()]

    @property
    def last(self):
        return json.loads(self.stdout.splitlines()[-1])

    @property
    def digests(self):
        return {record["repository"]: record["digest"] for record in self.records[:-1]}

    @property
    def reasons(self):
        return {failure["repository"]: failure["reason"] for failure in self.last["failures"]}

    def check_snapshot(self):
        *repositories, last = records = self.records
        for record in records:
            VALIDATOR.validate(record)
        assert self.stdout.isascii()
        assert [r["type"] for r in records] == ["repository"] * last["digested"] + ["failures"]
        assert last["listed"] == last["digested"] + last["excluded"] + last["failed"]
        assert last["excluded"] == len(last["excluded_ids"])
        assert last["failed"] == len(last["failures"])
        assert sum(last["readers"].values()) == last["digested"]
        assert last["complete"] == (last["error"] is None)
        assert not last["complete"] or "unfinished" not in self.reasons.values()
        ids = [r["github_id"] for r in repositories + last["failures"] if r["github_id"]]
        assert len(ids) == len(set(ids))
        return self


class Run:
    def __init__(self, command, env, **options):
        self.is_finished = False
        self._marker = env["IRIS_TEST_RUN"]
        self._earlier_pids = set(psutil.pids())
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        options = {"stdin": subprocess.DEVNULL, "cwd": "/", **pipes, **options}
        self.process = start_process(list(map(str, command)), env, options)

    def processes(self):
        """Finds the run's processes by their environment, so that orphans count too."""
        found = []
        for pid in set(psutil.pids()) - self._earlier_pids:
            with contextlib.suppress(psutil.Error):
                process = psutil.Process(pid)
                if process.environ().get("IRIS_TEST_RUN") == self._marker:
                    found.append(process)
        return found

    def workers(self):
        children = psutil.Process(self.process.pid).children()
        return [c for c in children if "resource_tracker" not in " ".join(c.cmdline())]

    def freeze(self, seconds):
        """Stops every process for a time, as when a laptop sleeps."""
        for number, pause in ((signal.SIGSTOP, seconds), (signal.SIGCONT, 0)):
            for process in self.processes():
                with contextlib.suppress(psutil.Error):
                    process.send_signal(number)
            time.sleep(pause)

    def kill_all(self):
        for process in self.processes():
            with contextlib.suppress(psutil.Error):
                process.kill()

    def finish(self, stdin=None):
        try:
            streams = self.process.communicate(stdin, timeout=PATIENCE)
            wait_for(lambda: not self.processes(), seconds=10)
        except BaseException:
            self.kill_all()
            raise
        self.is_finished = True
        stdout, stderr = ((stream or b"").decode() for stream in streams)
        assert "Traceback" not in stderr, stderr
        assert TOKEN[:24] not in stdout + stderr
        return Result(self.process.returncode, stdout, stderr)


def iris(*arguments, url="http://127.0.0.1:9", env=None, stdin=None, **options):
    command = [*QUICK, *arguments]
    run = Run(command, environment(url, **(env or {})), stdin=subprocess.PIPE, **options)
    return run.finish(stdin)
