"""Starts the program without its imports, which would take most of the tests' time.

`server.py` imports everything once, and forks for each run. A test asks for a run through
`ForkedProcess`, and can then signal it like any process. A shell script asks through `client.py`.
A run does not inherit the resource limits or the umask of whoever asked for it.
"""

import contextlib
import shlex
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

_FOLDER = Path(__file__).parent


@dataclass(frozen=True)
class Preloaded:
    socket_path: Path
    bin_folder: Path  # It holds an `iris-batch` for shell scripts.

    def command(self, module):
        """Returns the equivalent of `python -m MODULE`, for a shell script."""
        client = [sys.executable, "-I", "-S", _FOLDER / "client.py"]
        return [str(word) for word in (*client, self.socket_path, module)]


@contextlib.contextmanager
def serving(folder, root):
    socket_path = folder / "socket"
    command = [sys.executable, "-m", "tests.support.preloaded.server", socket_path]
    # Each run writes its own marker over these zeros.
    env = {"PYTHONPATH": str(root), "IRIS_TEST_RUN": "0" * 32}
    with subprocess.Popen(
        command, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as server:
        assert server.stdout.readline() == b"ready\n"
        preloaded = Preloaded(socket_path, folder)
        script = folder / "iris-batch"
        script.write_text(f'#!/bin/sh\nexec {shlex.join(preloaded.command("iris_batch"))} "$@"\n')
        script.chmod(0o755)
        yield preloaded
