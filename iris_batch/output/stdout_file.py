"""Keeps lines from being lost when stdout is a file, as with `diff --update >> changes.jsonl`."""

import fcntl
import os
import stat
import sys

from iris_batch.errors import OutputError
from iris_batch.output.outlet import print_all


def end_torn_line() -> None:
    """Ends a last line that a full disk or a kill cut short, so that no line is joined to it."""
    is_appending = fcntl.fcntl(1, fcntl.F_GETFL) & os.O_APPEND
    if is_appending and _is_file() and os.fstat(1).st_size and not _ends_with_newline():
        print_all(["\n"])


def flush_to_disk() -> None:
    """Makes the lines outlast a power cut. A network disk reports that it is full only here."""
    if _is_file():
        try:
            os.fsync(1)
        except OSError as error:
            raise OutputError(error) from None


def _is_file() -> bool:
    return stat.S_ISREG(os.fstat(1).st_mode)


def _ends_with_newline() -> bool:
    """Returns False if the file cannot be read, since a blank line loses nothing."""
    try:
        with open(_path_of_stdout(), "rb") as file:
            file.seek(-1, os.SEEK_END)
            return file.read(1) == b"\n"
    except OSError:
        return False


def _path_of_stdout() -> bytes:
    # The shell opened the file for writing only, so it must be opened again by name.
    if sys.platform == "darwin":
        return fcntl.fcntl(1, fcntl.F_GETPATH, bytes(1024)).rstrip(b"\0")
    return b"/dev/fd/1"
