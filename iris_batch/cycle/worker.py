"""What runs inside a pool worker: one attempt at a time, with a time limit.

A worker leads its own session and process group, which git and git's helpers inherit. So they can
be ended as one, whoever dies first, and none of them has a terminal to prompt on.
"""

import contextlib
import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator, MutableSequence
from dataclasses import replace
from typing import NoReturn

from iris_batch.model import Failure, Heads, Reader, Repository
from iris_batch.readers import git, http
from iris_batch.reasons import ReadError, timed_out
from iris_batch.settings.load import Settings
from iris_batch.text import clean

_READERS = {"git": git.read_heads, "http": http.read_heads}

# Shared memory can reach a worker only as it starts, so `start` keeps these for `attempt`.
_settings: Settings
_holders: MutableSequence[int]


class _OutOfTime(BaseException):
    """Not an Exception, so that no library mistakes it for an error of its own."""


def start(settings: Settings, holders: MutableSequence[int]) -> None:
    global _settings, _holders
    _settings, _holders = settings, holders
    os.setsid()
    with open(os.devnull, "wb") as nowhere:  # A worker must not keep the consumer's pipe open.
        os.dup2(nowhere.fileno(), 1)
        os.dup2(nowhere.fileno(), 2)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, _die)
    signal.signal(signal.SIGUSR1, lambda *_: None)  # Unlike SIG_IGN, git does not inherit this.
    signal.signal(signal.SIGALRM, _raise_out_of_time)
    threading.Thread(target=_die_with_parent, daemon=True).start()


def attempt(slot: int, repository: Repository, reader: Reader) -> Heads | Failure:
    _holders[slot] = os.getpid()
    try:
        with _time_limit(_settings.timeout):
            return _READERS[reader](repository, _settings)
    except _OutOfTime:
        failure = timed_out(_settings.timeout)
    except ReadError as error:
        failure = error.failure
    except Exception as error:
        failure = Failure("unknown", f"{type(error).__name__}: {error}")
    os.killpg(0, signal.SIGUSR1)  # Ends whatever git left running, and spares this worker.
    return replace(failure, detail=clean(failure.detail, _settings.token))


@contextlib.contextmanager
def _time_limit(seconds: float) -> Iterator[None]:
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def _raise_out_of_time(*_: object) -> NoReturn:
    raise _OutOfTime


def _die(*_: object) -> None:
    os.killpg(0, signal.SIGKILL)


def _die_with_parent() -> None:
    # The alarm must interrupt the main thread's read, and not this wait.
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGALRM, signal.SIGTERM})
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    _die()
