"""Owns the multiprocessing Pool, and replaces it when a worker dies or hangs.

A Pool that has lost a worker can block for good, even in `terminate`, so it is never used again.
"""

import contextlib
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from iris_batch.cycle import worker
from iris_batch.errors import IrisError
from iris_batch.model import Failure, Heads, Job, Loss
from iris_batch.settings.load import Settings

_MAX_REPLACEMENTS = 20
_OVERDUE_SECONDS = 5  # Past the worker's own alarm, which cannot interrupt a name lookup.
_TEARDOWN_SECONDS = 0.3

# fork starts 20 times as fast as spawn, in a fifth of the memory, but is safe only on Linux.
START_METHOD = "fork" if sys.platform == "linux" else None


@dataclass(frozen=True)
class Finished:
    job: Job
    result: Heads | Failure


class PoolError(IrisError):
    pass


class Workers:
    """Runs one job for each worker, and posts each `Finished` from a thread of the pool."""

    def __init__(self, settings: Settings, post: Callable[[Finished], None]) -> None:
        self._settings = settings
        self._post = post
        self._replacements = 0
        self._slots: dict[Job, int] = {}
        self._start()

    def submit(self, job: Job) -> None:
        slot = self._slots[job] = min(set(range(len(self._holders))) - set(self._slots.values()))
        self._holders[slot] = 0
        self._pool.apply_async(
            worker.attempt,
            (slot, job.task.repository, job.reader),
            callback=lambda result: self._post(Finished(job, result)),
        )

    def release(self, job: Job) -> bool:
        """False for a job of a replaced pool, whose task was handed back already."""
        return self._slots.pop(job, None) is not None

    def replace_if_broken(self, now: float) -> list[tuple[Job, Loss]]:
        """Hands back the jobs that went with the old pool."""
        dead = {process.pid for process in self._processes if not process.is_alive()}
        patience = self._settings.timeout + _OVERDUE_SECONDS
        losses: list[tuple[Job, Loss]] = []
        for job, slot in self._slots.items():
            if self._holders[slot] in dead:
                losses.append((job, "crashed"))
            else:
                losses.append((job, "overdue" if now - job.started > patience else "bystander"))
        if not dead and all(loss == "bystander" for _, loss in losses):
            return []
        self._replacements += 1
        if self._replacements > _MAX_REPLACEMENTS:
            raise PoolError("workers keep dying; check the machine's memory and process limits")
        self.close()
        self._start()
        self._slots.clear()
        return losses

    def close(self) -> None:
        terminator = threading.Thread(target=self._pool.terminate, daemon=True)
        terminator.start()
        terminator.join(_TEARDOWN_SECONDS)
        living = multiprocessing.active_children()
        for process in living:
            process.kill()
        # A group outlives its worker while a git is in it.
        for pid in {*self._holders, *(process.pid for process in living)}:
            if pid:
                with contextlib.suppress(ProcessLookupError, PermissionError):
                    os.killpg(pid, signal.SIGKILL)
        for process in living:
            process.join(_TEARDOWN_SECONDS / len(living))

    def _start(self) -> None:
        context = multiprocessing.get_context(START_METHOD)
        size = self._settings.parallelism
        try:
            # The pid of the worker that took each slot's job.
            self._holders: Any = context.RawArray("i", size)
            arguments = (self._settings, self._holders)
            self._pool = context.Pool(size, worker.start, arguments)
        except OSError as error:
            raise PoolError(f"cannot start {size} workers ({error}); lower --parallelism") from None
        self._processes = multiprocessing.active_children()
