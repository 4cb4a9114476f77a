"""Replaces a file whole or not at all, and one writer at a time.

The draft beside the file is also the lock, so a draft that a kill leaves behind is just used again.
"""

import contextlib
import errno
import fcntl
import os
import shutil
import time
from collections.abc import Iterable, Iterator
from typing import TextIO

from iris_batch.cli.console import say
from iris_batch.errors import UsageError

LOCK_SECONDS = 30.0


class Replacement:
    def __init__(self, path: str) -> None:
        self._name = path
        self._target = os.path.realpath(path)  # A symbolic link stays one.
        folder, name = os.path.split(self._target)
        self._path = os.path.join(folder, f".{name}.draft")
        with self._explained():
            if os.path.exists(self._target) and not os.access(self._target, os.W_OK):
                raise OSError(errno.EACCES, os.strerror(errno.EACCES))
            self._draft = self._wait_for_lock()

    def write(self, lines: Iterable[str]) -> None:
        with self._explained():
            self._draft.truncate(0)
            with contextlib.suppress(FileNotFoundError):
                shutil.copymode(self._target, self._path)
            self._draft.writelines(lines)
            self._draft.flush()
            os.fsync(self._draft)

    def commit(self) -> None:
        with self._explained():
            os.replace(self._path, self._target)

    def close(self) -> None:
        with contextlib.suppress(OSError), self._draft:
            if self._is_the_draft(self._draft):
                os.unlink(self._path)

    def _wait_for_lock(self) -> TextIO:
        if draft := self._lock():
            return draft
        say(f"waiting for another update of {self._name}")
        limit = time.monotonic() + LOCK_SECONDS
        while time.monotonic() < limit:
            time.sleep(0.02)
            if draft := self._lock():
                return draft
        raise UsageError(f"another update of {self._name} is running. Try again when it has ended.")

    def _lock(self) -> TextIO | None:
        draft = os.fdopen(os.open(self._path, os.O_WRONLY | os.O_CREAT | os.O_NOFOLLOW, 0o666), "w")
        with contextlib.suppress(BlockingIOError):
            fcntl.flock(draft, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if self._is_the_draft(draft):  # The last holder may have just moved it into place.
                return draft
        draft.close()
        return None

    def _is_the_draft(self, file: TextIO) -> bool:
        try:
            return os.path.samestat(os.fstat(file.fileno()), os.stat(self._path))
        except FileNotFoundError:
            return False

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise UsageError(
                f"cannot write {self._name}: {error.strerror}. It is unchanged. "
                "Check that its folder exists, has room, and may be written."
            ) from None
