"""The program that ends a run's processes and deletes its temporary folders after a SIGKILL.

Its arguments are the folders. It reads lines from a pipe whose other end only `foreach` holds, so
the end of its input means that `foreach` is gone. Each line is about one process:

    starting PIPE       It is about to start, and will write to the pipe with this inode.
    started PIPE PID    It leads the process group PID.
    ended PIPE          Its group has been ended.
"""

import contextlib
import glob
import os
import signal
import sys
import time

from iris_batch.foreach.folders import remove_folder

_SECONDS_TO_DIE = 0.05


def main() -> None:
    # A service manager signals every process at once, and then `foreach` cleans up by itself.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    groups: dict[str, int | None] = {}
    for line in sys.stdin:
        match line.split():
            case ["starting", pipe]:
                groups[pipe] = None
            case ["started", pipe, pid]:
                groups[pipe] = int(pid)
            case ["ended", pipe]:
                groups.pop(pipe, None)
    for pipe, group in groups.items():
        for each in [group] if group else _groups_that_write_to(pipe):
            with contextlib.suppress(OSError):
                os.killpg(each, signal.SIGKILL)
    time.sleep(_SECONDS_TO_DIE)
    for folder in sys.argv[1:]:
        remove_folder(folder)


def _groups_that_write_to(pipe: str) -> set[int]:
    """Finds a process that started just before the kill. Only Linux can tell."""
    groups = set()
    for link in glob.glob("/proc/[0-9]*/fd/[12]"):
        with contextlib.suppress(OSError):
            if os.readlink(link) == f"pipe:[{pipe}]":
                groups.add(os.getpgid(int(link.split("/")[2])))
    return groups


if __name__ == "__main__":
    main()
