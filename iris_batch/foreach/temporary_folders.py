"""Names, makes and deletes a run's temporary folders.

The watchdog deletes them after a SIGKILL. A power cut ends the watchdog too, so the next run looks
for them once it holds the locks.
"""

import contextlib
import hashlib
import os
import re
import tempfile
from collections.abc import Iterator
from typing import TextIO

from iris_batch.baseline.file import foreach_lock_path
from iris_batch.baseline.replacement import explaining_errors
from iris_batch.errors import UsageError
from iris_batch.output import console
from iris_batch.process.folders import UNIQUE_ENDING, remove_folder, unique_name
from iris_batch.process.programs import watchdog_running

_LONGEST_PATH = 4096


@contextlib.contextmanager
def created(folders: list[str]) -> Iterator[None]:
    """Makes the folders and starts the watchdog. Those still in the list are deleted afterwards."""
    with watchdog_running(folders):
        try:
            for folder in folders:
                with explaining_errors(folder, os.path.dirname(folder)):
                    os.mkdir(folder, 0o700)
            yield
        finally:
            for folder in folders:
                _remove_or_warn(folder)


def remove_folder_of_dead_run(lock: TextIO, baseline: str) -> None:
    folder = os.fsdecode(os.pread(lock.fileno(), _LONGEST_PATH, 0))
    if re.fullmatch(f"/(.*/)?{_prefix_for(baseline)}{UNIQUE_ENDING}", folder):
        remove_folder(folder)


def name_folder_of_run(lock: TextIO, baseline: str, *, is_for_clones: bool) -> str:
    """Also writes the path into the baseline's lock, so that the next run need not search."""
    folder = name_folder(_prefix_for(baseline), is_for_clones=is_for_clones)
    with explaining_errors(baseline, os.path.dirname(foreach_lock_path(baseline))):
        lock.truncate(0)
        os.pwrite(lock.fileno(), os.fsencode(folder), 0)
        os.fsync(lock)
    return folder


def name_folder(prefix: str, *, is_for_clones: bool = True) -> str:
    """Returns a path under TMPDIR that does not exist yet."""
    # Python would pass over a TMPDIR that is missing or full, and the clones would fill /tmp.
    chosen = os.environ.get("TMPDIR") if is_for_clones else None
    try:
        parent = chosen or tempfile.gettempdir()
        # No watchdog runs yet, so a kill at this instant can leave this tiny file behind.
        with tempfile.TemporaryFile(dir=parent) as file:
            file.write(b"Is there room?")
    except OSError as error:
        raise UsageError(
            f"cannot write in TMPDIR, which is {chosen or 'not usable'}: {error.strerror}. "
            "Create that folder, make room there, or set TMPDIR to another."
        ) from None
    return os.path.join(os.path.realpath(parent), unique_name(prefix))


def _remove_or_warn(folder: str) -> None:
    remove_folder(folder)
    if os.path.lexists(folder):
        console.warn(
            f"cannot delete {folder}. The command may have left another user's files there, "
            "as `docker run` does without --user. Delete it as that user or as root."
        )


def _prefix_for(baseline: str) -> str:
    # A copy of the lock file would name another run's folder. So the folder's name includes a hash
    # of the lock's path, and only a folder with that hash is ever deleted.
    lock_path = os.fsencode(foreach_lock_path(baseline))
    return f"iris-batch-{hashlib.sha256(lock_path).hexdigest()[:8]}-"
