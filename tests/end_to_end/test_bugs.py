"""An unexpected error names its file and line, wherever it arose."""

import re

import pytest

from tests.support import patches
from tests.support.harness import PATIENCE, QUICK
from tests.support.quick import with_patch
from tests.support.standin.github import TOKEN

BUG_LINE = patches.bug.__code__.co_firstlineno + 1
SNAPSHOT = ["snapshot", "--parallelism=1", "--attempts=2", "--quiet"]
FOREACH = ["foreach", "--baseline=baseline", "new", "--", "true"]
PLACES = {
    "an offline command": (["diff", "new", "new"], "snapshot.file.parse_snapshot"),
    "the login": (SNAPSHOT, "github.connection.find_login"),
    "the listing's thread": (SNAPSHOT, "github.query.interpret"),
    "the cycle's loop": (SNAPSHOT, "cycle.scheduler.Scheduler.add"),
    "a worker process": (SNAPSHOT, "readers.git.digest"),
    "a job's thread": (FOREACH, "foreach.handler._Steps._run_command"),
}


@pytest.mark.parametrize("debug", [None, "1"])
@pytest.mark.parametrize("place", PLACES)
def test_a_bug_names_its_line_and_shows_its_traceback_on_request(acme, nightly, place, debug):
    words, function = PLACES[place]
    env = {"IRIS_DEBUG": debug, "QUICK_START_METHOD": "fork"}
    env |= with_patch(patches.put_a_bug_in, function)
    acme.fill(1)
    nightly.snapshot()
    process = acme.start(*words, program=QUICK, env=env, cwd=nightly.folder).process
    stdout, stderr = (stream.decode() for stream in process.communicate(timeout=PATIENCE))

    assert process.returncode and TOKEN[:24] not in stdout + stderr
    lines = rf"patches.py:{BUG_LINE}, called from iris_batch/\S+:\d+"
    assert re.search(f"unexpected KeyError: .*{lines}", stderr)
    assert ("Traceback" in stderr) == (f"line {BUG_LINE}, in bug" in stderr) == bool(debug)
    assert all(line.startswith("iris-batch: ") for line in stderr.splitlines())
