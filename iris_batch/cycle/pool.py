"""Owns the multiprocessing Pool, and replaces it when a worker dies or hangs.

A Pool that has lost a worker can block for good, even in `terminate`, so it is never used again.
"""

import contextlib
import multiprocessing
import os
import signal
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from iris_batch.cycle import worker
from iris_batch.errors import ENDING_SIGNALS, CutShort, IrisError, explain_resource_limit
from iris_batch.model import Failure, Heads, Job, Loss
from iris_batch.retry import time_limit
from iris_batch.settings.load import Settings

_MAX_REPLACEMENTS = 20
_OVERDUE_SECONDS = 5  # Past the worker's own alarm, which cannot interrupt a name lookup.
_TEARDOWN_SECONDS = 0.3

# fork starts 20 times as fast as spawn, in a fifth of the memory, but is safe only on Linux.
START_METHOD = "fork" if sys.platform == "linux" else None


@dataclass(frozen=True)
class Finished:
    job: Job
    result: Heads | Failure | BaseException  # The last, from a worker that could not start.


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

        def post(result: Heads | Failure | BaseException) -> None:
            self._post(Finished(job, result))

        arguments = (slot, job.task.repository, job.reader, job.timeout)
        self._pool.apply_async(worker.attempt, arguments, callback=post, error_callback=post)

    def release(self, job: Job) -> bool:
        """False for a job of a replaced pool, whose task was handed back already."""
        return self._slots.pop(job, None) is not None

    def replace_if_broken(self, now: float, awake_since: float) -> list[tuple[Job, Loss]]:
        """Hands back the jobs that went with the old pool."""
        dead = {process.pid for process in self._processes if not process.is_alive()}
        # It grows, or workers that are only slow to start would be replaced again and again.
        grace = _OVERDUE_SECONDS * (1 + self._replacements)
        losses: list[tuple[Job, Loss]] = []
        for job, slot in self._slots.items():
            if self._holders[slot] in dead:
                losses.append((job, "crashed"))
            else:
                is_overdue = now - max(job.started, awake_since) > job.timeout + grace
                losses.append((job, "overdue" if is_overdue else "bystander"))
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
        with contextlib.suppress(CutShort), time_limit(_TEARDOWN_SECONDS):
            self._pool.terminate()
        self._kill()

    def _kill(self) -> None:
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
            context.Lock()  # Tried alone, to name the cause. Under spawn it also resets the mask.
            self._holders: Any = context.RawArray("i", size)  # The pid that took each slot's job.
        except (OSError, ImportError) as error:
            cause = f"the machine refuses semaphores or shared memory ({error}); check /dev/shm"
            raise PoolError(explain_resource_limit(error) or cause) from None
        # Held until a worker has handlers of its own. With ours it would swallow the SIGTERM with
        # which a Pool that fails to start ends its workers, and the Pool would wait for good.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, ENDING_SIGNALS)
        try:
            self._pool = context.Pool(size, worker.start, (self._settings, self._holders))
        except BaseException:
            self._kill()
            raise
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        self._processes = multiprocessing.active_children()
