"""Locks a file that exists only while it is locked. One that a kill leaves behind is used again.

A lock file that stayed would belong to whoever ran first, so one run as root would lock cron out.
"""

import contextlib
import errno
import fcntl
import os
from typing import TextIO

_BUSY = (errno.EWOULDBLOCK, errno.EACCES)  # On SMB, a lock that another holds gives EACCES.


class LocksUnsupported(OSError):
    pass


class LeftByAnotherUser(OSError):
    pass


def try_lock(path: str) -> TextIO | None:
    """Returns the file, locked and open for writing, or None if the caller must try again."""
    is_new = not os.path.lexists(path)
    try:
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o666)
    except PermissionError:
        if not os.path.exists(path):
            raise
        _remove_file_of_another_user(path)
        return None
    with contextlib.ExitStack() as cleanup:
        file = cleanup.enter_context(os.fdopen(descriptor, "w"))
        try:
            is_ours = _take_lock(file, path)
        except LocksUnsupported:
            if is_new:  # Otherwise it may belong to a process for which locking works.
                release(file, path)
            raise
        if not is_ours:
            return None
        cleanup.pop_all()
        return file


def release(file: TextIO, path: str) -> None:
    """Removes the file unless it has been moved, and releases the lock."""
    with contextlib.suppress(OSError), file:
        if is_at(file, path):
            os.unlink(path)


def is_locked(path: str) -> bool:
    """Returns whether the lock is held. For an instant, asking keeps others from taking it."""
    with contextlib.suppress(OSError), open(path) as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except OSError as error:
            return error.errno in _BUSY
    return False


def is_at(file: TextIO, path: str) -> bool:
    try:
        return os.path.samestat(os.fstat(file.fileno()), os.stat(path))
    except FileNotFoundError:
        return False


def _remove_file_of_another_user(path: str) -> None:
    """Removes a file that this user cannot write, unless its lock is held."""
    try:
        with open(path) as file:
            if _take_lock(file, path):
                os.unlink(path)
    except FileNotFoundError:
        pass
    except (PermissionError, LocksUnsupported) as error:  # NFS locks only what is open for writing.
        raise LeftByAnotherUser(error.errno, error.strerror, path) from None


def _take_lock(file: TextIO, path: str) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        if error.errno in _BUSY:
            return False
        raise LocksUnsupported(error.errno, error.strerror) from None
    return is_at(file, path)  # The last holder may have just moved or removed this very file.
