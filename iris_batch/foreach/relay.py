"""Passes the output of the user's commands on, byte for byte."""

import contextlib
import tempfile
import threading
from collections.abc import Iterator
from typing import IO

from iris_batch.errors import failing_job_as
from iris_batch.foreach.jobs import Job
from iris_batch.output import stdout_file
from iris_batch.output.outlet import Outlet, outlet
from iris_batch.process.child import Sink
from iris_batch.process.limits import TICK_SECONDS, RunStopped

_PIECE_SIZE = 2**16
_MOST_IN_MEMORY = 2**16  # For each stream of each command. The rest goes to a temporary file.


class Relay:
    """Any thread may use it."""

    def __init__(self, *, is_in_one_piece: bool, stop: threading.Event) -> None:
        self._is_in_one_piece = is_in_one_piece
        self._stop = stop
        self._stdout = _Stream(outlet(1))
        self._stderr = self._stdout if outlet(2) is outlet(1) else _Stream(outlet(2))

    def flush_to_disk(self) -> None:
        """Raises OutputError if stdout is a file that did not take what was written so far."""
        if self._stdout.has_new_output:
            self._stdout.has_new_output = False
            stdout_file.flush_to_disk()

    @contextlib.contextmanager
    def for_one_command(self, job: Job) -> Iterator[tuple[Sink, Sink]]:
        streams = dict.fromkeys([self._stdout, self._stderr])
        with contextlib.ExitStack() as cleanup:
            sinks: dict[_Stream, _DirectOutput | _HeldOutput] = {}
            for stream in streams:
                if self._is_in_one_piece:
                    file = cleanup.enter_context(tempfile.SpooledTemporaryFile(_MOST_IN_MEMORY))
                    sinks[stream] = _HeldOutput(stream, file)
                else:
                    sinks[stream] = _DirectOutput(stream)
            try:
                yield sinks[self._stdout], sinks[self._stderr]
            finally:  # The output of a command that was ended shows what it was doing.
                for sink in sinks.values():
                    sink.finish(self._stop)


class _Stream:
    """Our stdout or our stderr. A failed write raises BrokenPipeError or OutputError."""

    def __init__(self, outlet: Outlet) -> None:
        self.has_new_output = False
        self.outlet = outlet
        self._is_stuck = False

    def write(self, data: bytes) -> None:
        self.outlet.write_bytes(data)
        self.has_new_output = True

    def wait_for_reader(self, stop: threading.Event) -> None:
        while not self._is_stuck and not self.outlet.flush(TICK_SECONDS):
            self._is_stuck = stop.is_set()
        if self._is_stuck:
            raise RunStopped


class _DirectOutput(Sink):
    """Passes a command's output on at once, so a slow reader slows the command down."""

    def __init__(self, stream: _Stream) -> None:
        self._stream = stream
        self._has_output = False

    def write(self, data: bytes) -> None:
        self._has_output = True
        self._stream.write(data)

    def is_ready(self) -> bool:
        return not self._has_output or self._stream.outlet.flush(TICK_SECONDS)

    def finish(self, stop: threading.Event) -> None:
        if self._has_output:
            self._stream.wait_for_reader(stop)


class _HeldOutput(Sink):
    """Keeps a command's output in the file, and passes it on in one piece at the command's end."""

    def __init__(self, stream: _Stream, file: IO[bytes]) -> None:
        self._stream = stream
        self._file = file
        self._has_output = False

    def write(self, data: bytes) -> None:
        self._has_output = True
        with failing_job_as("output not written", "a file in TMPDIR"):
            self._file.write(data)
            self._file.flush()

    def finish(self, stop: threading.Event) -> None:
        if not self._has_output:
            return
        with failing_job_as("output not written", "a file in TMPDIR"):
            self._file.seek(0)
        with self._stream.outlet.reserved():
            while piece := self._file.read(_PIECE_SIZE):
                self._stream.write(piece)
                self._stream.wait_for_reader(stop)
