"""Keeps a second run away from a baseline or a folder of mirrors or results."""

import contextlib
import os
import time
from collections.abc import Iterator
from typing import TextIO

from iris_batch.baseline import file_lock
from iris_batch.baseline.file import foreach_lock_path
from iris_batch.baseline.replacement import explaining_errors
from iris_batch.baseline.update import check_path_for_update
from iris_batch.errors import UsageError
from iris_batch.foreach.storage.folder import LOCK
from iris_batch.process.folders import make_private_folder

_TRIES = 10  # `diff` holds the lock for an instant, to learn whether a run is still going.


@contextlib.contextmanager
def locked_baseline(path: str) -> Iterator[TextIO]:
    """Yields the lock's file."""
    check_path_for_update(path)
    with _locked(foreach_lock_path(path), path) as file:
        yield file


@contextlib.contextmanager
def locked_folder(folder: str, flag: str) -> Iterator[None]:
    """Creates the folder if it is missing."""
    if not folder or (os.path.lexists(folder) and not os.path.isdir(folder)):
        raise UsageError(f"{folder!r} is not a folder. Name a folder with {flag}.")
    path = os.path.realpath(folder)
    with explaining_errors(folder, os.path.dirname(path)):
        make_private_folder(path)
    with _locked(os.path.join(path, LOCK), folder):
        yield


@contextlib.contextmanager
def _locked(lock_path: str, name: str) -> Iterator[TextIO]:
    for _ in range(_TRIES):
        with explaining_errors(name, os.path.dirname(lock_path)):
            file = file_lock.try_lock(lock_path)
        if file:
            break
        time.sleep(0.01)
    else:
        raise UsageError(
            f"another foreach is running on {name}, so this one does nothing. "
            "Try again when it has ended."
        )
    try:
        yield file
    finally:
        file_lock.release(file, lock_path)
