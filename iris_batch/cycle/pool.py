"""Owns the multiprocessing Pool, and replaces it when a worker dies or hangs.

A Pool that has lost a worker can block forever, even in `terminate`, so it is never used again.
On Linux, its replacement is forked while threads run, so a new worker can inherit a held lock. It
then misses its time limit, and that pool is replaced in turn.
"""

import contextlib
import multiprocessing
import os
import signal
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from iris_batch.clock import time_limit
from iris_batch.cycle import worker
from iris_batch.cycle.jobs import Loss, ReadJob
from iris_batch.errors import ENDING_SIGNALS, CutShort, IrisError, explain_resource_limit
from iris_batch.model import Failure, Heads
from iris_batch.network.access import Access
from iris_batch.network.certificate_copies import remove_leftover_copies
from iris_batch.waits import Waits

_MAX_REPLACEMENTS = 20
_TEARDOWN_SECONDS = 0.3

# fork starts 20 times as fast as spawn, in a fifth of the memory, but is safe only on Linux.
START_METHOD = "fork" if sys.platform == "linux" else None


@dataclass(frozen=True)
class JobEnded:
    job: ReadJob
    result: Heads | Failure | BaseException  # An exception comes from a worker that cannot start.


class Workers:
    """Runs one job in each worker, and posts each `JobEnded` from a thread of the pool.

    Each job in flight has a slot in shared memory, into which its worker writes its process id.
    That tells which job was running in a worker that died.
    """

    def __init__(
        self, size: int, access: Access, waits: Waits, post: Callable[[JobEnded], None]
    ) -> None:
        self._size = size
        self._access = access
        self._waits = waits
        self._post = post
        self._replacements = 0
        self._slots: dict[ReadJob, int] = {}
        self._start()

    def submit(self, job: ReadJob, root_certificate: str | None) -> None:
        free_slots = set(range(self._size)) - set(self._slots.values())
        slot = min(free_slots)
        self._slots[job] = slot
        self._slot_pids[slot] = 0

        def post(result: Heads | Failure | BaseException) -> None:
            self._post(JobEnded(job, result))

        arguments = (slot, job.repository, job.reader, job.timeout, root_certificate)
        self._pool.apply_async(worker.read, arguments, callback=post, error_callback=post)

    def release(self, job: ReadJob) -> bool:
        """Frees the job's slot. Returns False for a job that was already reported as lost."""
        return self._slots.pop(job, None) is not None

    def replace_if_broken(self, now: float, awake_since: float) -> list[tuple[ReadJob, Loss]]:
        """Replaces the pool if a worker died or hung, and returns the jobs that were lost."""
        dead = {process.pid for process in self._processes if not process.is_alive()}
        # A worker's own alarm cannot interrupt a name lookup, so the time is checked here too.
        # The allowance grows, or workers that are slow to start would be replaced without end.
        allowance = self._waits.hung_worker * (1 + self._replacements)
        losses = []
        for job, slot in self._slots.items():
            if self._slot_pids[slot] in dead:
                losses.append((job, Loss.WORKER_DIED))
            elif now - max(job.started, awake_since) > job.timeout + allowance:
                losses.append((job, Loss.WORKER_HUNG))
            else:
                losses.append((job, Loss.OTHER_WORKER))
        if not dead and all(loss is Loss.OTHER_WORKER for _, loss in losses):
            return []
        self._replacements += 1
        if self._replacements > _MAX_REPLACEMENTS:
            raise IrisError("workers keep dying; check the machine's memory and process limits")
        self.close()
        self._close_descriptors()
        self._start()
        self._slots.clear()
        return losses

    def close(self) -> None:
        with contextlib.suppress(CutShort), time_limit(_TEARDOWN_SECONDS):
            self._pool.terminate()
        self._kill()
        remove_leftover_copies()

    def _close_descriptors(self) -> None:
        """Closes what a broken Pool keeps open, for which it has no public method."""
        pool: Any = self._pool
        # A thread that is still reading or writing a queue gets an error now, and ends.
        pool._outqueue._writer.close()
        pool._inqueue._reader.close()
        for thread in (pool._worker_handler, pool._task_handler, pool._result_handler):
            thread.join(_TEARDOWN_SECONDS)
        for queue in (pool._inqueue, pool._outqueue, pool._change_notifier):
            queue.close()
        for process in {*self._processes, *pool._pool}:
            if not process.is_alive():
                process.close()

    def _kill(self) -> None:
        living = multiprocessing.active_children()
        for process in living:
            process.kill()
        # A group outlives its worker while a git is in it.
        for pid in {*self._slot_pids, *(process.pid for process in living)}:
            if pid:
                with contextlib.suppress(ProcessLookupError, PermissionError):
                    os.killpg(pid, signal.SIGKILL)
        for process in living:
            process.join(_TEARDOWN_SECONDS / len(living))

    def _start(self) -> None:
        context = multiprocessing.get_context(START_METHOD)
        # Where workers are spawned, a helper process frees the pool's semaphores, and would say so.
        os.environ["PYTHONWARNINGS"] = "ignore:resource_tracker"
        try:
            # A first lock shows whether semaphores work. Under spawn it also starts a helper
            # process, which unblocks signals, so it must come before they are blocked below.
            context.Lock()
            self._slot_pids: Any = context.RawArray("i", self._size)
        except (OSError, ImportError) as error:
            cause = f"the machine refuses semaphores or shared memory ({error}); check /dev/shm"
            raise IrisError(explain_resource_limit(error) or cause) from None
        # A Pool that fails to start ends its workers with SIGTERM, and our handler would ignore
        # that. So the signals are blocked until each worker has dropped that handler.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, ENDING_SIGNALS)
        try:
            self._pool = context.Pool(self._size, worker.start, (self._access, self._slot_pids))
        except BaseException:
            self._kill()
            raise
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        self._processes = multiprocessing.active_children()
