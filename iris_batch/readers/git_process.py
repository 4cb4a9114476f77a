"""Runs git, with limits on its memory and on the size of its output."""

import contextlib
import os
import resource
import selectors
import subprocess
from collections.abc import Iterator
from typing import NamedTuple

from iris_batch.git.errors import REF_LIST_LIMIT, TOO_MANY_REFS, ReadError, git_error
from iris_batch.git.stderr import drop_old_lines

_MEMORY_LIMIT = 16 * REF_LIST_LIMIT


class GitOutput(NamedTuple):
    lines: list[bytes]  # Of stdout, without their newlines.
    end_of_stderr: str


def run_git(command: list[str], env: dict[str, str]) -> GitOutput:
    """Returns what git printed, or raises ReadError."""
    pipe = subprocess.PIPE
    with _memory_limit():
        git = subprocess.Popen(
            command, env=env, cwd="/", stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe
        )
    with git:
        try:
            stdout, stderr = _collect(git)
            git.wait()
        finally:
            git.kill()
    if git.returncode:
        raise git_error(stderr, git.returncode)
    return GitOutput(stdout.split(b"\n")[:-1], stderr)


@contextlib.contextmanager
def _memory_limit() -> Iterator[None]:
    """Sets a limit for git to inherit, since git holds the whole list before it prints any."""
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError, ValueError):  # macOS refuses. The timeout remains.
            soft, hard = resource.getrlimit(resource.RLIMIT_DATA)
            if soft == resource.RLIM_INFINITY:
                resource.setrlimit(resource.RLIMIT_DATA, (_MEMORY_LIMIT, hard))
                stack.callback(resource.setrlimit, resource.RLIMIT_DATA, (soft, hard))
        yield


def _collect(git: "subprocess.Popen[bytes]") -> tuple[bytes, str]:
    """Reads stdout and stderr as `communicate` does, but with a limit on each."""
    assert git.stdout and git.stderr
    stdout, stderr = bytearray(), bytearray()
    with selectors.PollSelector() as selector:
        selector.register(git.stdout, selectors.EVENT_READ, stdout)
        selector.register(git.stderr, selectors.EVENT_READ, stderr)
        while selector.get_map():
            for key, _ in selector.select():
                if piece := os.read(key.fd, 65536):
                    key.data.extend(piece)
                else:
                    selector.unregister(key.fileobj)
            if len(stdout) > REF_LIST_LIMIT:
                raise ReadError(TOO_MANY_REFS)
            drop_old_lines(stderr)
    return bytes(stdout), stderr.decode(errors="replace")
