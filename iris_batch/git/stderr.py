"""Bounds what is kept of git's stderr, much of which a server can choose."""

_LIMIT = 65536


def drop_old_lines(stderr: bytearray) -> None:
    if len(stderr) > _LIMIT:
        # Whole lines are dropped, so that "remote:" stays with its text.
        stderr[:] = stderr[-_LIMIT:].partition(b"\n")[2]
