"""Recognizes a clone that failed for lack of room. Another job may have been the cause."""

import re

from iris_batch.foreach.jobs import JobFailed

# A checkout says only "unable to write file". An error that the server sent does not count.
_FULL_DISK = re.compile(
    r"^(?!.*remote error).*(No space left on device|quota exceeded|File too large"
    r"|Out of diskspace|unable to write file)",
    re.MULTILINE | re.IGNORECASE,
)
_HOW = "no room for the clone"


class NoRoom(JobFailed):
    pass


def says_disk_is_full(message: str) -> bool:
    return _FULL_DISK.search(message) is not None


def no_room_in_tmpdir() -> NoRoom:
    return NoRoom(_HOW, "The disk of TMPDIR is full. Make room, or set TMPDIR to a larger one.")


def no_room_for_mirrors() -> NoRoom:
    return NoRoom(_HOW, "The disk of --mirrors is full. Make room there.")
