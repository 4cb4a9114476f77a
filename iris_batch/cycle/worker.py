"""Runs inside a worker process of the pool, and makes one read at a time under a time limit.

A worker leads its own session and process group, which git and git's helpers inherit. So they can
be ended as one, whoever dies first, and none of them has a terminal to prompt on.
"""

import multiprocessing
import os
import signal
import threading
from collections.abc import MutableSequence
from dataclasses import replace
from multiprocessing.process import BaseProcess

from iris_batch import secrets
from iris_batch.clock import time_limit
from iris_batch.errors import ENDING_SIGNALS, CutShort, IrisError, explain, traceback_of
from iris_batch.git.errors import ReadError
from iris_batch.model import Failure, Heads, Reader, Repository, timed_out
from iris_batch.network.access import Access
from iris_batch.readers import git, http
from iris_batch.text import clean

_READERS = {"git": git.read_heads, "http": http.read_heads}

# Shared memory can reach a worker only as it starts, so `start` keeps these for `read`.
_access: Access
_slot_pids: MutableSequence[int]
_start_error: Exception | None = None


def start(access: Access, slot_pids: MutableSequence[int]) -> None:
    global _access, _slot_pids, _start_error
    _access, _slot_pids = access, slot_pids
    os.setsid()
    secrets.remember_environment(os.environ)  # A spawned worker inherits no list.
    secrets.remember(access.token)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # A Python handler does not run if the signal comes just before the wait for the next task.
    # The main process ends whatever git is left in the group.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    signal.signal(signal.SIGUSR1, lambda *_: None)  # Unlike SIG_IGN, git does not inherit this.
    parent = multiprocessing.parent_process()
    assert parent
    try:
        with open(os.devnull, "wb") as nowhere:  # A worker must not keep the consumer's pipe open.
            os.dup2(nowhere.fileno(), 1)
            os.dup2(nowhere.fileno(), 2)
        threading.Thread(target=_die_with, args=(parent,), daemon=True).start()
    except Exception as error:  # Raised here, it would only make the Pool start another worker.
        _start_error = error
        # This one will not read, so its timer is free to do the thread's work.
        signal.signal(signal.SIGALRM, lambda *_: None if parent.is_alive() else _die())
        signal.setitimer(signal.ITIMER_REAL, 0.1, 0.1)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, ENDING_SIGNALS)


def read(
    slot: int, repository: Repository, reader: Reader, timeout: float, root_certificate: str | None
) -> Heads | Failure:
    if _start_error:
        # The error loses its traceback on the way to the main process, so it is explained here.
        raise IrisError(explain(_start_error)) from _start_error
    try:
        _slot_pids[slot] = os.getpid()
        access = replace(_access, root_certificate=root_certificate)
        with time_limit(timeout):
            return _READERS[reader](repository, access, timeout)
    except CutShort:
        failure = timed_out(timeout)
    except ReadError as error:
        failure = error.failure
    except Exception as error:
        failure = Failure("unknown", explain(error), traceback=traceback_of(error))
    os.killpg(0, signal.SIGUSR1)  # Ends whatever git left running, and spares this worker.
    return replace(failure, detail=clean(failure.detail))


def _die() -> None:
    os.killpg(0, signal.SIGKILL)


def _die_with(parent: BaseProcess) -> None:
    # The alarm must interrupt the main thread's read, and not this wait.
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGALRM})
    parent.join()
    _die()
