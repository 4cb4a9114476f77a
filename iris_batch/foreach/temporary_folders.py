"""Names, makes and deletes a run's temporary folders.

The watchdog deletes them after a SIGKILL. A power cut ends the watchdog too, so the next run looks
for them once it holds the locks.
"""

import glob
import hashlib
import os
import re
import tempfile
from collections.abc import Iterable
from typing import TextIO

from iris_batch.changes.baseline_file import foreach_lock_path
from iris_batch.changes.replacement import explaining_errors
from iris_batch.errors import UsageError
from iris_batch.foreach.folders import remove_folder
from iris_batch.model import Notice, Say

_STAGING_PREFIX = ".iris-batch-tmp-"
_LONGEST_PATH = 4096


def remove_folders_of_dead_run(lock: TextIO, baseline: str, mirrors: str | None) -> None:
    folder = os.fsdecode(os.pread(lock.fileno(), _LONGEST_PATH, 0))
    if re.fullmatch(f"/(.*/)?{_prefix_for(baseline)}[0-9a-f]{{16}}", folder):
        remove_folder(folder)
    if mirrors:
        for name in glob.glob(_STAGING_PREFIX + "[0-9a-f]" * 16, root_dir=mirrors):
            remove_folder(os.path.join(mirrors, name))


def name_folder_for_clones(lock: TextIO, baseline: str) -> str:
    """Also writes the path into the baseline's lock, so that the next run need not search."""
    folder = name_folder(_prefix_for(baseline))
    with explaining_errors(baseline, os.path.dirname(foreach_lock_path(baseline))):
        lock.truncate(0)
        os.pwrite(lock.fileno(), os.fsencode(folder), 0)
        os.fsync(lock)
    return folder


def name_folder_beside_mirrors(mirrors: str) -> str:
    return os.path.join(mirrors, _unique(_STAGING_PREFIX))


def name_folder(prefix: str) -> str:
    """Returns a path under TMPDIR that does not exist yet."""
    try:
        return os.path.join(os.path.realpath(tempfile.gettempdir()), _unique(prefix))
    except OSError as error:
        raise UsageError(
            f"cannot make a temporary folder ({error.strerror}). Make room, or set TMPDIR."
        ) from None


def create_folder(path: str) -> None:
    """Call it once the watchdog runs, so that no kill leaves the folder behind."""
    try:
        os.mkdir(path, 0o700)
    except OSError as error:
        is_beside_mirrors = os.path.basename(path).startswith(_STAGING_PREFIX)
        remedy = "Make room for the mirrors" if is_beside_mirrors else "Make room, or set TMPDIR"
        raise UsageError(f"cannot make the folder {path}: {error.strerror}. {remedy}.") from None


def remove_or_warn(folders: Iterable[str], say: Say) -> None:
    for folder in folders:
        remove_folder(folder)
        if os.path.lexists(folder):
            text = (
                f"cannot delete {folder}. The command may have left another user's files there, "
                "as `docker run` does without --user. Delete it as that user or as root."
            )
            say(Notice(text, is_warning=True))


def _prefix_for(baseline: str) -> str:
    # A copy of the lock file would name another run's folder. So the folder's name includes a hash
    # of the lock's path, and only a folder with that hash is ever deleted.
    lock_path = os.fsencode(foreach_lock_path(baseline))
    return f"iris-batch-{hashlib.sha256(lock_path).hexdigest()[:8]}-"


def _unique(prefix: str) -> str:
    return prefix + os.urandom(8).hex()
