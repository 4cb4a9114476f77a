"""Replaces a file completely or not at all, with one writer at a time.

The new content goes to a draft beside the file. The draft is also the lock, so one that a killed
process leaves behind is simply used again.
"""

import contextlib
import errno
import fcntl
import os
import stat
import time
from collections.abc import Callable, Iterable, Iterator
from typing import TextIO

from iris_batch.errors import UsageError

LOCK_SECONDS = 30.0  # How long one other writer may hold the lock.

_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_DENIED = (errno.EACCES, errno.EPERM, errno.EROFS)


@contextlib.contextmanager
def replacing(path: str, on_wait: Callable[[], None]) -> Iterator["Replacement"]:
    """Holds the lock, and moves the draft into place if the block wrote one and ends normally."""
    with contextlib.closing(Replacement(path)) as replacement:
        replacement.lock(on_wait)
        yield replacement
        replacement.commit()


class Replacement:
    def __init__(self, path: str) -> None:
        self._name = path
        self._target = os.path.realpath(path)  # A symbolic link stays one.
        self._folder, name = os.path.split(self._target)
        self._draft_path = os.path.join(self._folder, f".{name}.draft")
        self._draft: TextIO | None = None
        self._is_written = False

    def lock(self, on_wait: Callable[[], None]) -> None:
        if os.path.exists(self._target) and not os.access(self._target, os.W_OK):
            owner = os.stat(self._target).st_uid
            raise self._error(
                f"it is read-only for this user, and belongs to user {owner}",
                "Change its owner or its mode, or mount it for writing",
            )
        with self._explaining_errors():
            self._draft = self._try_lock()
            if self._draft is None:
                on_wait()
                self._draft = self._wait_for_lock()
            self._copy_owner_and_mode(self._draft.fileno())

    def write(self, lines: Iterable[str]) -> None:
        assert self._draft
        with self._explaining_errors():
            self._draft.truncate(0)
            self._draft.writelines(lines)
            self._draft.flush()
            os.fsync(self._draft)
        self._is_written = True

    def commit(self) -> None:
        if self._is_written:
            with self._explaining_errors():
                os.replace(self._draft_path, self._target)

    def close(self) -> None:
        """Removes a draft that was not committed, and releases the lock."""
        if self._draft:
            with contextlib.suppress(OSError), self._draft:
                if self._is_at_draft_path(self._draft):
                    os.unlink(self._draft_path)

    def _wait_for_lock(self) -> TextIO:
        # The limit starts anew whenever a writer finishes, so that a long queue loses nobody.
        version, limit = self._target_version(), time.monotonic() + LOCK_SECONDS
        while time.monotonic() < limit:
            time.sleep(0.02)
            if draft := self._try_lock():
                return draft
            if (current := self._target_version()) != version:
                version, limit = current, time.monotonic() + LOCK_SECONDS
        raise UsageError(f"another update of {self._name} is running. Try again when it has ended.")

    def _target_version(self) -> int | None:
        try:
            return os.stat(self._target).st_mtime_ns
        except FileNotFoundError:
            return None

    def _try_lock(self) -> TextIO | None:
        try:
            descriptor = os.open(self._draft_path, os.O_WRONLY | os.O_CREAT | os.O_NOFOLLOW, 0o666)
        except PermissionError:
            if not os.path.exists(self._draft_path):
                raise
            self._remove_draft_of_another_user()
            return None
        with contextlib.ExitStack() as cleanup:
            draft = cleanup.enter_context(os.fdopen(descriptor, "w"))
            if not self._take_lock(draft):
                return None
            cleanup.pop_all()
            return draft

    def _remove_draft_of_another_user(self) -> None:
        """Removes a draft that this user cannot write, unless its writer is still running."""
        try:
            with open(self._draft_path) as draft:
                if self._take_lock(draft):
                    os.unlink(self._draft_path)
        except FileNotFoundError:
            pass
        except PermissionError:
            raise self._error(
                f"another user has left {self._draft_path} behind", "Delete that file"
            ) from None

    def _take_lock(self, draft: TextIO) -> bool:
        try:
            fcntl.flock(draft, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        except OSError as error:
            with contextlib.suppress(OSError):
                os.unlink(self._draft_path)
            raise self._error(
                f"its file system does not support locks ({error.strerror})",
                "Keep it on a local disk, or turn on locking for that mount",
            ) from None
        # The last holder may have just moved this very file into place.
        return self._is_at_draft_path(draft)

    def _is_at_draft_path(self, file: TextIO) -> bool:
        try:
            return os.path.samestat(os.fstat(file.fileno()), os.stat(self._draft_path))
        except FileNotFoundError:
            return False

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
    def _explaining_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise self._explain(error) from None

    def _explain(self, error: OSError) -> UsageError:
        is_mounted = error.errno in (errno.EBUSY, errno.EXDEV) or (
            error.errno in _DENIED and os.path.ismount(self._target)
        )
        if is_mounted:
            return self._error(
                "it is mounted as a single file, which cannot be replaced",
                "Mount its folder instead",
            )
        if error.errno in _FULL:
            remedy = "Make room on its disk"
        elif error.errno in _DENIED:
            remedy = f"Let this user create and replace files in {self._folder}"
        elif error.errno in (errno.ENOENT, errno.ENOTDIR):
            remedy = f"Create the folder {self._folder}, or correct the path"
        else:
            remedy = "Check the path and the disk"
        return self._error(str(error.strerror), remedy)

    def _error(self, cause: str, remedy: str) -> UsageError:
        return UsageError(f"cannot write {self._name}: {cause}. It is unchanged. {remedy}.")
