"""Writes certificates to temporary files, since git can only read them from a file.

Each run of git gets a new file. So a cleaner of the temporary folder has almost nothing to delete,
and no other user can put a file in the place of one that it has deleted.
"""

import contextlib
import multiprocessing
import os
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from iris_batch.errors import UsageError


class CopyError(UsageError):
    def __init__(self, why: str | None) -> None:
        super().__init__(
            f"cannot write the CA certificates for git to a temporary file ({why}). "
            "Make room, set TMPDIR, or name one PEM file with --ca-bundle."
        )


@contextlib.contextmanager
def temporary_copy(pems: Iterable[str], folder: str | None = None) -> Iterator[str]:
    """Yields the path of a file with the certificates. Raises CopyError if writing it fails."""
    with contextlib.ExitStack() as cleanup:
        try:
            descriptor, path = _create_file(folder)
            cleanup.callback(_remove, path)
            with open(descriptor, "w", encoding="ascii") as file:
                file.writelines(f"{pem}\n" for pem in pems)
        except OSError as error:
            raise CopyError(error.strerror) from None
        yield path


def remove_leftover_copies() -> None:
    """Removes the files of this process's workers, which may have been killed during a read."""
    with contextlib.suppress(OSError):
        for path in Path(tempfile.gettempdir()).glob(f"{_prefix(os.getpid())}*.pem"):
            _remove(path)


def _create_file(folder: str | None) -> tuple[int, str]:
    parent = multiprocessing.parent_process()
    prefix = _prefix(parent.pid if parent else os.getpid())
    try:
        return tempfile.mkstemp(".pem", prefix, folder)
    except OSError:
        tempfile.tempdir = None  # The folder may be gone, so let Python choose one again.
        return tempfile.mkstemp(".pem", prefix)


def _prefix(main_process: int | None) -> str:
    return f"iris-batch-{main_process}-"


def _remove(path: str | Path) -> None:
    with contextlib.suppress(OSError):
        os.unlink(path)
