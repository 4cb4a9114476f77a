"""What runs inside a pool worker: one attempt at a time, with a time limit.

A worker leads its own session and process group, which git and git's helpers inherit. So they can
be ended as one, whoever dies first, and none of them has a terminal to prompt on.
"""

import contextlib
import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Iterator, MutableSequence
from dataclasses import replace
from typing import NoReturn

from iris_batch import network
from iris_batch.model import Failure, Heads, Reader, Repository
from iris_batch.readers import git as git_reader
from iris_batch.readers import http as http_reader
from iris_batch.reasons import ReadError
from iris_batch.settings.load import Settings
from iris_batch.text import clean

_READERS = {"git": git_reader.read_heads, "http": http_reader.read_heads}
_WARM_UP_SECONDS = 1
_LISTING_HEAD_START_SECONDS = 0.08

# Shared memory can reach a worker only as it starts, so `start` keeps these for `attempt`.
_settings: Settings
_holders: MutableSequence[int]


class _OutOfTime(BaseException):
    """Not an Exception, so that no library mistakes it for an error of its own."""


def start(settings: Settings, holders: MutableSequence[int], warm_up: bool) -> None:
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
    if warm_up:
        _warm_up(settings)


def _warm_up(settings: Settings) -> None:
    """Connects while the first page is on its way. A real read reports whatever fails here."""
    time.sleep(_LISTING_HEAD_START_SECONDS)  # Every read waits for that page, so it goes first.
    with contextlib.suppress(_OutOfTime, Exception), _time_limit(_WARM_UP_SECONDS):
        network.worker_session(settings.ca_bundle).connect(settings.github_url)


def attempt(slot: int, repository: Repository, reader: Reader) -> Heads | Failure:
    _holders[slot] = os.getpid()
    try:
        with _time_limit(_settings.timeout):
            return _READERS[reader](repository, _settings)
    except _OutOfTime:
        failure = timed_out(_settings)
    except ReadError as error:
        failure = error.failure
    except Exception as error:
        failure = Failure("unknown", f"{type(error).__name__}: {error}")
    os.killpg(0, signal.SIGUSR1)  # Ends whatever git left running, and spares this worker.
    return replace(failure, detail=clean(failure.detail, _settings.token))


def timed_out(settings: Settings) -> Failure:
    return Failure("timeout", f"no complete reply within {settings.timeout:g} s")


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
