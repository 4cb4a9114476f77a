"""Keeps a second run away from a baseline or a folder of mirrors, and removes a dead run's files.

The watchdog deletes the temporary folders after a SIGKILL, but a power cut ends the watchdog too.
"""

import contextlib
import glob
import hashlib
import os
import re
import tempfile
import time
from collections.abc import Iterator
from typing import TextIO

from iris_batch import file_lock
from iris_batch.changes.baseline import foreach_lock_path
from iris_batch.changes.replacement import explaining_errors
from iris_batch.changes.update import check_path_for_update
from iris_batch.errors import UsageError
from iris_batch.foreach.folders import remove_folder

MIRRORS_LOCK = ".iris-batch.lock"

_STAGING_PREFIX = ".iris-batch-tmp-"
_TRIES = 10  # `diff` holds the lock for an instant, to learn whether a run is still going.
_LONGEST_PATH = 4096


class BaselineLock:
    """Its file names the run's temporary folder, so that nobody has to search for a dead run's."""

    def __init__(self, file: TextIO, path: str) -> None:
        self._file = file
        # A copy of the lock file would name another run's folder. So the folder's name includes
        # a hash of the lock's path, and only a folder with that hash is ever deleted.
        self._prefix = f"iris-batch-{hashlib.sha256(os.fsencode(path)).hexdigest()[:8]}-"

    def remove_folder_of_dead_run(self) -> None:
        folder = os.fsdecode(os.pread(self._file.fileno(), _LONGEST_PATH, 0))
        if re.fullmatch(f"/(.*/)?{self._prefix}[0-9a-f]{{16}}", folder):
            remove_folder(folder)

    def name_temporary_folder(self) -> str:
        """Returns the path for this run's temporary folder, which does not exist yet."""
        try:
            folder = os.path.join(os.path.realpath(tempfile.gettempdir()), _unique(self._prefix))
            self._file.truncate(0)
            os.pwrite(self._file.fileno(), os.fsencode(folder), 0)
            os.fsync(self._file)
        except OSError as error:
            raise _no_temporary_folder(error) from None
        return folder


@contextlib.contextmanager
def locked_baseline(path: str) -> Iterator[BaselineLock]:
    check_path_for_update(path)
    lock_path = foreach_lock_path(path)
    with _locked(lock_path, path) as file:
        lock = BaselineLock(file, lock_path)
        lock.remove_folder_of_dead_run()
        yield lock


@contextlib.contextmanager
def locked_mirrors(folder: str) -> Iterator[str]:
    """Yields the path for a temporary folder beside the mirrors, which does not exist yet."""
    if not folder or (os.path.lexists(folder) and not os.path.isdir(folder)):
        raise UsageError(f"{folder!r} is not a folder. Name a folder with --mirrors.")
    path = os.path.realpath(folder)
    with explaining_errors(folder, os.path.dirname(path)):
        os.makedirs(path, exist_ok=True)
    with _locked(os.path.join(path, MIRRORS_LOCK), folder):
        for name in glob.glob(_STAGING_PREFIX + "[0-9a-f]" * 16, root_dir=path):
            remove_folder(os.path.join(path, name))
        yield os.path.join(path, _unique(_STAGING_PREFIX))


def create_folder(path: str) -> None:
    """Makes a temporary folder. Call it once the watchdog runs, so that no kill leaves it."""
    try:
        os.mkdir(path, 0o700)
    except OSError as error:
        raise _no_temporary_folder(error) from None


@contextlib.contextmanager
def _locked(lock_path: str, name: str) -> Iterator[TextIO]:
    with explaining_errors(name, os.path.dirname(lock_path)):
        file = _take(lock_path, name)
    try:
        yield file
    finally:
        file_lock.release(file, lock_path)


def _take(lock_path: str, name: str) -> TextIO:
    for _ in range(_TRIES):
        if file := file_lock.try_lock(lock_path):
            return file
        time.sleep(0.01)
    raise UsageError(
        f"another foreach is running on {name}, so this one does nothing. "
        "Try again when it has ended."
    )


def _unique(prefix: str) -> str:
    return prefix + os.urandom(8).hex()


def _no_temporary_folder(error: OSError) -> UsageError:
    return UsageError(f"cannot make a temporary folder ({error}). Make room, or set TMPDIR.")
