"""Starts the program without its imports, which would take most of the tests' time.

`server.py` imports everything once, and forks for each run. `client.py` is a small process that
hands its arguments, environment and streams to the server, and exits with the run's status.
It passes on no signal and no resource limit, so tests of those start the program itself.
"""

import contextlib
import shlex
import subprocess
import sys
import uuid
from dataclasses import dataclass
from pathlib import Path

_FOLDER = Path(__file__).parent


@dataclass(frozen=True)
class Preloaded:
    marker: str  # The value of IRIS_TEST_RUN that the system shows for each forked process.
    socket_path: Path
    bin_folder: Path  # It holds an `iris-batch` for shell scripts.

    def command(self, module):
        """Returns the equivalent of `python -m MODULE`."""
        client = [sys.executable, "-I", "-S", _FOLDER / "client.py"]
        return [str(word) for word in (*client, self.socket_path, module)]


@contextlib.contextmanager
def serving(folder, root):
    marker, socket_path = uuid.uuid4().hex, folder / "socket"
    command = [sys.executable, "-m", "tests.support.preloaded.server", socket_path]
    env = {"PYTHONPATH": str(root), "IRIS_TEST_RUN": marker}
    with subprocess.Popen(
        command, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as server:
        assert server.stdout.readline() == b"ready\n"
        preloaded = Preloaded(marker, socket_path, folder)
        script = folder / "iris-batch"
        script.write_text(f'#!/bin/sh\nexec {shlex.join(preloaded.command("iris_batch"))} "$@"\n')
        script.chmod(0o755)
        yield preloaded
