"""Asks git which CA certificates it trusts by default. That depends on how it was built.

The default paths of `ssl` would not do: a Python from conda or python.org has a store of its own,
which lacks the company's CA that git trusts.
"""

import contextlib
import re
import socket
import subprocess
import time
from pathlib import Path

from iris_batch.git.environment import git_environment

_SECONDS = 5


def default_store() -> list[Path]:
    """Returns the files that git loads, or none if git does not say."""
    try:
        trace = _trace_of_a_handshake()
    except (OSError, subprocess.TimeoutExpired):
        return []
    # GnuTLS reads every file of a directory, and OpenSSL only those that are named by a hash.
    files: list[Path] = []
    for place in map(Path, re.findall(r"(?:certificates in|CAfile:) (/.*)", trace)):
        files += place.glob("*") if place.is_dir() else [place]
    for folder in re.findall(r"CApath: (/.*)", trace):
        files += Path(folder).glob("????????.[0-9]")
    return files


def _trace_of_a_handshake() -> str:
    """Sends git to a port of our own that hangs up. Its trace names the store as it loads it."""
    env = git_environment() | {"GIT_TRACE_CURL": "1", "GIT_TRACE_CURL_NO_DATA": "1"}
    limit = time.monotonic() + _SECONDS
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(0.005)
        command = ["git", "ls-remote", f"https://127.0.0.1:{listener.getsockname()[1]}/"]
        null, pipe = subprocess.DEVNULL, subprocess.PIPE
        with subprocess.Popen(
            command, env=env, cwd="/", stdin=null, stdout=null, stderr=pipe
        ) as git:
            try:
                while git.poll() is None and time.monotonic() < limit:
                    with contextlib.suppress(TimeoutError), listener.accept()[0] as connection:
                        connection.settimeout(_SECONDS)
                        connection.recv(4096)
                return git.communicate(timeout=1)[1].decode(errors="replace")
            finally:
                git.kill()
