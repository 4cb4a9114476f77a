"""An unexpected error names its file and line, wherever it arose."""

import re

import pytest

from tests.support.harness import PATIENCE, QUICK
from tests.support.standin.github import TOKEN

BUG = """import os


def bug(*_, **__):
    raise KeyError(os.environ["GH_TOKEN"] + " x" * 200)
"""
SNAPSHOT = ["snapshot", "--parallelism=1", "--attempts=2", "--quiet"]
FOREACH = ["foreach", "--baseline=baseline", "new", "--", "true"]
PLACES = {
    "an offline command": (["diff", "new", "new"], "snapshot.file", "parse_snapshot"),
    "the login": (SNAPSHOT, "github.connection", "find_login"),
    "the listing's thread": (SNAPSHOT, "github.query", "interpret"),
    "the cycle's loop": (SNAPSHOT, "cycle.scheduler", "Scheduler.add"),
    "a worker process": (SNAPSHOT, "readers.git", "digest"),
    "a job's thread": (FOREACH, "foreach.handler", "Handler._run_command"),
}


@pytest.mark.parametrize("debug", [None, "1"])
@pytest.mark.parametrize("place", PLACES)
def test_a_bug_names_its_line_and_shows_its_traceback_on_request(acme, nightly, place, debug):
    words, module, name = PLACES[place]
    (nightly.folder / "faulty.py").write_text(BUG)
    setup = f"import faulty, iris_batch.{module}; iris_batch.{module}.{name} = faulty.bug"
    env = {"QUICK_SETUP": setup, "IRIS_DEBUG": debug, "QUICK_START_METHOD": "fork"}
    acme.fill(1)
    nightly.snapshot()
    process = acme.start(*words, program=QUICK, env=env, cwd=nightly.folder).process
    stdout, stderr = (stream.decode() for stream in process.communicate(timeout=PATIENCE))

    assert process.returncode and TOKEN[:24] not in stdout + stderr
    assert re.search(r"unexpected KeyError: .*faulty.py:5, called from iris_batch/\S+:\d+", stderr)
    assert ("Traceback" in stderr) == ("line 5, in bug" in stderr) == bool(debug)
    assert all(line.startswith("iris-batch: ") for line in stderr.splitlines())
