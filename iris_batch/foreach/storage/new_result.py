"""The folder that one command gets in RESULT_DIR, until it is stored. Any thread may use these."""

import os
import tempfile
from collections.abc import Sequence

from iris_batch.errors import JobFailed, failing_job_as
from iris_batch.process.folders import entries_under, flush_to_disk, make_movable, unique_name
from iris_batch.process.limits import Limit
from iris_batch.text import clean

NOT_STORED = "result not stored"

_PROBE_BYTES = 2**14


def create(parent: str) -> str:
    folder = os.path.join(parent, unique_name("result-"))
    with failing_job_as(NOT_STORED, parent):
        os.mkdir(folder)
    return folder


def contents(folder: str) -> list[os.DirEntry[str]]:
    """Returns all that the command has put into the folder. Raises JobFailed."""
    if os.path.islink(folder) or not os.path.isdir(folder):
        raise JobFailed(
            NOT_STORED,
            "The command has deleted $RESULT_DIR, or put a file or a link in its place. "
            "Make it write into that folder.",
        )
    try:
        make_movable(folder)
        return list(entries_under(folder))
    except OSError as error:
        raise _not_stored(error, folder) from None


def fail_if_disk_is_full(folder: str) -> None:
    """Many programs exit with 0 although they could not write their output, or only a part."""
    parent = os.path.dirname(folder)
    with failing_job_as(NOT_STORED, parent), tempfile.TemporaryFile(dir=parent) as file:
        file.write(bytes(_PROBE_BYTES))
        file.flush()


def write_to_disk(folder: str, entries: Sequence[os.DirEntry[str]], limit: Limit) -> None:
    """Raises JobFailed. A disk may report only now that it is full."""
    try:
        for entry in entries:
            limit.check()
            if entry.is_file(follow_symlinks=False) or entry.is_dir(follow_symlinks=False):
                flush_to_disk(entry.path)
        flush_to_disk(folder)
    except OSError as error:
        raise _not_stored(error, folder) from None


def _not_stored(error: OSError, folder: str) -> JobFailed:
    path = str(error.filename or folder).replace(folder, "$RESULT_DIR")
    return JobFailed(
        NOT_STORED,
        f"Cannot store {clean(path, 100)}: {error.strerror}. Check the room on that disk, and that "
        "this user may read all that the command writes.",
    )
