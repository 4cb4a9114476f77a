"""Appends the records of a run to DIR/runs.jsonl, for `foreach --logs DIR`."""

import os
from datetime import UTC, datetime

from iris_batch import __version__
from iris_batch.clock import Clock
from iris_batch.errors import UsageError
from iris_batch.foreach.command_logs import open_without_waiting
from iris_batch.foreach.jobs import Ending, Outcome
from iris_batch.output import console
from iris_batch.process.folders import make_private_folder
from iris_batch.snapshot.records import Record
from iris_batch.text import json_line
from iris_batch.times import record_time

# The values of `result`. Users' scripts read them, so they must not change.
_RESULTS = {
    Ending.DONE: "done",
    Ending.FAILED: "failed",
    Ending.INTERRUPTED: "interrupted",
    Ending.POSTPONED: "interrupted",
    Ending.DISCARDED: "skipped",
}


class RunLog:
    def __init__(self, folder: str, clock: Clock) -> None:
        self._folder = folder
        self._path = os.path.join(folder, "runs.jsonl")
        self._clock = clock
        self._has_warned = False

    def run_started(self) -> None:
        """Raises UsageError if the folder cannot be written."""
        record = {
            "type": "run_started",
            "started_at": record_time(self._clock.started_at),
            "cli_version": __version__,
        }
        try:
            make_private_folder(self._folder)
            if not os.access(self._folder, os.W_OK | os.X_OK):
                raise PermissionError(0, "this user may not create files there")
            _append(self._path, record)
        except OSError as error:
            cause = "it is not a folder" if isinstance(error, FileExistsError) else error.strerror
            raise UsageError(
                f"cannot write the logs in {self._folder!r}: {cause}. "
                "Give --logs a folder that has room and that this user may write."
            ) from None

    def job_ended(self, outcome: Outcome) -> None:
        job = outcome.job
        record = {
            "type": "job",
            "repository": job.name,
            "github_id": job.github_id,
            "previous_repository": job.previous_name or None,
            "change": job.kind,
            "result": _RESULTS[outcome.ending],
            "failure": outcome.failure.how if outcome.failure else None,
            "started_at": record_time(outcome.started_at),
            "seconds": round(outcome.seconds, 1),
        }
        self._append_or_warn(record)

    def run_ended(self, status: int, counts: dict[str, int], error: str | None) -> None:
        record = {
            "type": "run_ended",
            "started_at": record_time(self._clock.started_at),
            "finished_at": record_time(datetime.now(UTC)),
            "seconds": round(self._clock.now(), 1),
            "status": status,
            **counts,
            "error": console.one_line(error) if error else None,
        }
        self._append_or_warn(record)

    def _append_or_warn(self, record: Record) -> None:
        try:
            _append(self._path, record)
        except OSError as error:
            if not self._has_warned:
                console.warn(
                    f"cannot write {self._path}: {error.strerror}. The work goes on, but this "
                    "run's records are incomplete. Check the room and the permissions there."
                )
            self._has_warned = True


def _append(path: str, record: Record) -> None:
    """Opens the file each time, so that it can be rotated during a run."""
    line = json_line(record).encode()
    with open(path, "a+b", opener=open_without_waiting) as file:
        size = os.fstat(file.fileno()).st_size
        if size and os.pread(file.fileno(), 1, size - 1) != b"\n":  # A kill left half a line.
            line = b"\n" + line
        file.write(line)
