"""Runs a program in a session of its own, which never outlives the program or the run."""

import contextlib
import os
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from iris_batch.errors import UsageError, explain_resource_limit
from iris_batch.foreach.child import Child, Exit, Sink
from iris_batch.foreach.folders import remove_folder
from iris_batch.foreach.limits import Limit
from iris_batch.secrets import without_secrets


@dataclass(frozen=True, kw_only=True)
class Program:
    arguments: Sequence[str]
    environment: Mapping[str, str]
    directory: str | None
    executable: str | None = None
    may_leave_work: bool = False  # Then its other processes get some time to end by themselves.


class Processes:
    """Runs programs from any thread, and tells the watchdog of each."""

    def __init__(self, watchdog_pipe: int) -> None:
        self._watchdog_pipe = watchdog_pipe

    def run(self, program: Program, stdout: Sink, stderr: Sink, limit: Limit) -> Exit:
        """One sink for both streams gets their output in its true order."""
        limit.check()
        with contextlib.ExitStack() as cleanup:
            with contextlib.ExitStack() as after_start:
                pipes: dict[int, Sink] = {}
                writing_ends = []
                for sink in [stdout] if stdout is stderr else [stdout, stderr]:
                    reading_end, writing_end = os.pipe()
                    cleanup.callback(os.close, reading_end)
                    after_start.callback(os.close, writing_end)
                    pipes[reading_end] = sink
                    writing_ends.append(writing_end)
                pipe_id = os.fstat(writing_ends[0]).st_ino
                self._tell_watchdog(f"starting {pipe_id}")
                cleanup.callback(self._tell_watchdog, f"ended {pipe_id}")
                process = _start(program, stdout=writing_ends[0], stderr=writing_ends[-1])
                self._tell_watchdog(f"started {pipe_id} {process.pid}")
            return Child(process, pipes).follow(limit, program.may_leave_work)

    def _tell_watchdog(self, line: str) -> None:
        with contextlib.suppress(BrokenPipeError):  # It was killed, but the run can go on.
            os.write(self._watchdog_pipe, f"{line}\n".encode())


@contextlib.contextmanager
def watched_processes(temporary_folders: Sequence[str]) -> Iterator[Processes]:
    """Keeps the watchdog running during the block, and deletes the folders afterwards."""
    package_parent = str(Path(__file__).parents[2])
    with subprocess.Popen(
        [sys.executable, "-S", "-P", "-m", "iris_batch.foreach.watchdog", *temporary_folders],
        env=without_secrets(os.environ) | {"PYTHONPATH": package_parent},
        cwd="/",
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,  # A kill of our process group spares it.
    ) as watchdog:
        assert watchdog.stdin
        try:
            yield Processes(watchdog.stdin.fileno())
        finally:
            for folder in temporary_folders:
                remove_folder(folder)
        watchdog.kill()  # Nothing is left for it to do. After an exception, it cleans up first.


def _start(program: Program, *, stdout: int, stderr: int) -> "subprocess.Popen[bytes]":
    try:
        return subprocess.Popen(
            program.arguments,
            executable=program.executable,
            env=program.environment,
            cwd=program.directory,
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=stderr,
            start_new_session=True,  # So it also has no terminal to prompt on.
        )
    except OSError as error:
        if explain_resource_limit(error):
            raise
        raise UsageError(
            f"cannot run {program.arguments[0]}: {error.strerror}. "
            "Check that it is a program for this machine, and that it is still there."
        ) from None
