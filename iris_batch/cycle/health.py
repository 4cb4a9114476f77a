"""Estimates from the latest results how well the server works."""

from collections import deque

from iris_batch.cycle.jobs import ReadJob

_WINDOW = 16
_MOST = 12  # Of the window. With random errors in 30% of reads, this is hardly ever reached.


class ServerHealth:
    def __init__(self) -> None:
        # Each holds True for a job that failed as it would in an outage.
        self._all_jobs: deque[bool] = deque(maxlen=_WINDOW)
        self._first_reads_and_probes: deque[bool] = deque(maxlen=_WINDOW)

    def record(self, job: ReadJob, *, has_failed: bool) -> None:
        self._all_jobs.append(has_failed)
        # A retry says little about the server, since its repository may simply be broken.
        if job.task.last_failure is None:
            self._first_reads_and_probes.append(has_failed)

    def do_most_reads_fail(self) -> bool:
        return self._all_jobs.count(True) >= _MOST

    def looks_healthy(self) -> bool:
        """Returns whether more than half of the latest first reads and probes worked."""
        return self._first_reads_and_probes.count(False) > self._first_reads_and_probes.count(True)
