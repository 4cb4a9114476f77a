"""Replaces a file completely or not at all, with one writer at a time.

The new content goes to a draft beside the file. The draft is also the lock.
"""

import contextlib
import errno
import os
import stat
import time
from collections.abc import Callable, Iterable, Iterator
from typing import TextIO

from iris_batch.baseline import file_lock
from iris_batch.errors import FULL_DISK, DiskIsFull, UsageError
from iris_batch.process.folders import flush_to_disk

LOCK_SECONDS = 30.0  # How long one other writer may hold the lock.

_DENIED = (errno.EACCES, errno.EPERM, errno.EROFS)


@contextlib.contextmanager
def replacing(path: str, on_wait: Callable[[], None]) -> Iterator["Replacement"]:
    """Holds the lock, and moves the draft into place if the block wrote one and ends normally."""
    with contextlib.closing(Replacement(path)) as replacement:
        replacement.lock(on_wait)
        yield replacement
        replacement.commit()


def hidden_beside(path: str, ending: str) -> str:
    """Returns the path of a hidden file beside the file, or beside the target of a link."""
    folder, name = os.path.split(os.path.realpath(path))
    return os.path.join(folder, f".{name}.{ending}")


class Replacement:
    def __init__(self, path: str) -> None:
        self._name = path
        self._target = os.path.realpath(path)  # A symbolic link stays one.
        self._folder = os.path.dirname(self._target)
        self._draft_path = hidden_beside(path, "draft")
        self._draft: TextIO | None = None
        self._is_written = False

    def lock(self, on_wait: Callable[[], None]) -> None:
        if os.path.exists(self._target) and not os.access(self._target, os.W_OK):
            owner = os.stat(self._target).st_uid
            raise _cannot_write(
                self._name,
                f"it is read-only for this user, and belongs to user {owner}",
                "Change its owner or its mode, or mount it for writing",
            )
        with explaining_errors(self._name, self._folder):
            self._draft = file_lock.try_lock(self._draft_path)
            if self._draft is None:
                on_wait()
                self._draft = self._wait_for_lock()
            self._copy_owner_and_mode(self._draft.fileno())

    def write(self, lines: Iterable[str]) -> None:
        assert self._draft
        with explaining_errors(self._name, self._folder):
            self._draft.truncate(0)
            self._draft.writelines(lines)
            self._draft.flush()
            os.fsync(self._draft)
        self._is_written = True

    def commit(self) -> None:
        assert self._draft
        if not self._is_written:
            return
        with explaining_errors(self._name, self._folder):
            # Whatever is there instead would be another writer's unfinished draft.
            if not file_lock.is_at(self._draft, self._draft_path):
                raise _cannot_write(self._name, "something deleted its draft", "Run this again")
            os.replace(self._draft_path, self._target)
        # Otherwise a power cut could undo that a change is pending, after its job has begun.
        with contextlib.suppress(OSError):
            flush_to_disk(self._folder)

    def close(self) -> None:
        """Removes a draft that was not committed, and releases the lock."""
        if self._draft:
            file_lock.release(self._draft, self._draft_path)

    def _wait_for_lock(self) -> TextIO:
        # The limit starts anew whenever a writer finishes, so that a long queue loses nobody.
        version, limit = self._target_version(), time.monotonic() + LOCK_SECONDS
        while time.monotonic() < limit:
            time.sleep(0.02)
            if draft := file_lock.try_lock(self._draft_path):
                return draft
            if (current := self._target_version()) != version:
                version, limit = current, time.monotonic() + LOCK_SECONDS
        raise UsageError(f"another update of {self._name} is running. Try again when it has ended.")

    def _target_version(self) -> int | None:
        try:
            return os.stat(self._target).st_mtime_ns
        except FileNotFoundError:
            return None

    def _copy_owner_and_mode(self, draft: int) -> None:
        """Keeps the file writable for its usual user, as far as the system allows."""
        if os.path.exists(self._target):
            original = os.stat(self._target)
            with contextlib.suppress(OSError):
                os.fchmod(draft, stat.S_IMODE(original.st_mode))
        elif os.geteuid() == 0:  # A first file that root creates goes to the folder's owner.
            original = os.stat(self._folder)
        else:
            return
        # Anyone may choose among their own groups, but only root may give a file away.
        with contextlib.suppress(OSError):
            os.fchown(draft, -1, original.st_gid)
        with contextlib.suppress(OSError):
            os.fchown(draft, original.st_uid, -1)


@contextlib.contextmanager
def explaining_errors(name: str, folder: str) -> Iterator[None]:
    """Turns an OSError into a message with a remedy. Writing `name` creates files in `folder`."""
    try:
        yield
    except OSError as error:
        problem = _cannot_write(name, *_cause_and_remedy(error, name, folder))
        if error.errno in FULL_DISK:
            problem = DiskIsFull(str(problem))
        raise problem from None


def _cause_and_remedy(error: OSError, name: str, folder: str) -> tuple[str, str]:
    if isinstance(error, file_lock.LeftByAnotherUser):
        return f"another user has left {error.filename} behind", "Delete that file"
    if isinstance(error, file_lock.LocksUnsupported):
        return (
            f"its file system does not support locks ({error.strerror})",
            "Keep it on a local disk, or turn on locking for that mount",
        )
    is_mounted_file = os.path.isfile(name) and os.path.ismount(os.path.realpath(name))
    if error.errno in (errno.EBUSY, errno.EXDEV) or (error.errno in _DENIED and is_mounted_file):
        return (
            "it is mounted as a single file, which cannot be replaced",
            "Mount its folder instead",
        )
    if error.errno in FULL_DISK:
        remedy = "Make room on its disk"
    elif error.errno in _DENIED:
        remedy = f"Let this user create and replace files in {folder}"
    elif error.errno in (errno.ENOENT, errno.ENOTDIR):
        remedy = f"Create the folder {folder}, or correct the path"
    else:
        remedy = "Check the path and the disk"
    return str(error.strerror), remedy


def _cannot_write(name: str, cause: str, remedy: str) -> UsageError:
    return UsageError(f"cannot write {name}: {cause}. It is unchanged. {remedy}.")
