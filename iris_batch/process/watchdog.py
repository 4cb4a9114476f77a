"""The program that ends a run's processes and deletes its temporary folders after a SIGKILL.

Its arguments are the folders. It reads lines from a pipe whose other end only `foreach` holds, so
the end of its input means that `foreach` is gone. If the watchdog is killed too, the processes live
on. These are the lines:

    starting PIPE       A process is about to start, and will write to the pipe with this inode.
    started PIPE PID    It leads the session PID.
    ended PIPE          Its session has been ended.
    finally ARGUMENTS   The watchdog is to run this program last. ARGUMENTS is a JSON array.
"""

import contextlib
import glob
import json
import os
import select
import signal
import subprocess
import sys
import time
from collections.abc import Iterator

from iris_batch.process.folders import remove_folder
from iris_batch.process.sessions import signal_session

_SECONDS_TO_DIE = 0.05
_MILLISECONDS_BETWEEN_READS = 20
_READ_SIZE = 2**16


def main() -> None:
    # A service manager signals every process at once, and then `foreach` cleans up by itself.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    leaders, last_program = _read_until_foreach_is_gone()
    for pipe, leader in leaders.items():
        for each in [leader] if leader else _groups_that_write_to(pipe):
            signal_session(each, signal.SIGKILL)
    time.sleep(_SECONDS_TO_DIE)
    for folder in sys.argv[1:]:
        remove_folder(folder)
    if last_program:
        subprocess.run(last_program, check=False)


def _read_until_foreach_is_gone() -> tuple[dict[str, int | None], list[str]]:
    """Returns the leader of each session that has not ended, by its pipe, and the last program."""
    leaders: dict[str, int | None] = {}
    last_program = []
    for line in _lines_of_stdin():
        match line.split():
            case ["starting", pipe]:
                leaders[pipe] = None
            case ["started", pipe, pid]:
                leaders[pipe] = int(pid)
            case ["ended", pipe]:
                leaders.pop(pipe, None)
            case ["finally", *_]:
                last_program = json.loads(line.removeprefix("finally"))
    return leaders, last_program


def _lines_of_stdin() -> Iterator[str]:
    """Reads many lines at once, since waking up for each would slow a run of quick jobs."""
    end_of_input = select.poll()
    end_of_input.register(sys.stdin, select.POLLHUP)
    rest = b""
    while data := os.read(sys.stdin.fileno(), _READ_SIZE):
        *lines, rest = (rest + data).split(b"\n")
        yield from (line.decode() for line in lines)
        end_of_input.poll(_MILLISECONDS_BETWEEN_READS)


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
