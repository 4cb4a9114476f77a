"""Writes each command's output to DIR/NAME.log, for `foreach --logs DIR`."""

import contextlib
import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import BinaryIO

from iris_batch.errors import FULL_DISK, JobFailed, failing_job_as
from iris_batch.foreach.jobs import Job
from iris_batch.process.child import Sink
from iris_batch.text import clean

_HOW = "log not written"
_QUOTED_LINES = 10
_QUOTED_LENGTH = 200
_BYTES_TO_SEARCH = 2**20
_KEPT_ON_A_FULL_DISK = 64 * 1024


@dataclass(frozen=True)
class CommandLogs:
    folder: str

    def path(self, job: Job) -> str:
        return os.path.join(self.folder, f"{job.words.name}.log")

    def flush_to_disk(self) -> None:
        """Does nothing, since a log is no result."""

    @contextlib.contextmanager
    def for_one_command(self, job: Job) -> Iterator[tuple[Sink, Sink]]:
        path = self.path(job)
        with failing_job_as(_HOW, path):
            log = _Log(open(path, "wb", opener=open_without_waiting), path)  # noqa: SIM115
        try:
            with contextlib.closing(log):
                yield log, log
        except JobFailed as failure:
            if getattr(failure.__cause__, "errno", None) in FULL_DISK:
                # Otherwise one runaway log would keep the disk full for every other job.
                with contextlib.suppress(OSError):
                    os.truncate(path, min(os.path.getsize(path), _KEPT_ON_A_FULL_DISK))
            raise

    def last_lines(self, job: Job) -> list[str]:
        """Returns the end of the log, made safe to print. It is empty if it cannot be read."""
        try:
            with open(self.path(job), "rb", opener=open_without_waiting) as file:
                file.seek(max(file.seek(0, os.SEEK_END) - _BYTES_TO_SEARCH, 0))
                end = file.read(_BYTES_TO_SEARCH).decode(errors="replace")
        except OSError:
            return []
        lines = end.removesuffix("\n").split("\n")[-_QUOTED_LINES:] if end else []
        return [clean(line, _QUOTED_LENGTH) for line in lines]


def open_without_waiting(path: str, flags: int) -> int:
    """A named pipe in the place of a log must not hang the run."""
    return os.open(path, flags | os.O_NONBLOCK, 0o666)


class _Log(Sink):
    """The output passes through us, since a command may not notice that the disk is full."""

    def __init__(self, file: BinaryIO, path: str) -> None:
        self._file = file
        self._path = path

    def write(self, data: bytes) -> None:
        with failing_job_as(_HOW, self._path):
            self._file.write(data)
            self._file.flush()

    def close(self) -> None:
        with failing_job_as(_HOW, self._path):  # A network disk may report an error only now.
            self._file.close()
