"""Finds the files that a command has created or changed in its job's temporary folder.

They are told by their ctime, which no program can set, so one walk after the command is enough.
Nothing here runs git, since the command may have configured it to run anything.
"""

import contextlib
import os
import time

from iris_batch.errors import JobFailed, failing_job_as
from iris_batch.process.folders import entries_under
from iris_batch.text import clean, list_of

OUTPUT_LEFT = "output left in the clone"

_MOST_NAMES = 5
_LONGEST_QUOTED_PATH = 70  # So that the names and the remedies fit into one message.
_LONGEST_TICK = 3  # In seconds. The coarsest file systems count in steps of two.


def time_before_command(folder: str) -> int:
    """Returns a ctime that no file so far exceeds, and that every later change does."""

    def touch() -> int:
        os.utime(folder)
        return os.stat(folder).st_ctime_ns

    with failing_job_as("no room for the clone", folder):
        ctime, end = touch(), time.monotonic() + _LONGEST_TICK
        while touch() == ctime and time.monotonic() < end:
            time.sleep(0.0005)
    return ctime


def files_changed_since(ctime: int, folder: str, bare_clone: str | None) -> list[str]:
    """Returns their paths, those nearest to the top first, so that no cache hides a report."""
    changed = []

    def is_of_git(entry: os.DirEntry[str]) -> bool:
        return entry.name == ".git" or entry.path == bare_clone

    def count_if_changed(unreadable_folder: str) -> None:
        with contextlib.suppress(OSError):
            if os.lstat(unreadable_folder).st_ctime_ns > ctime:
                changed.append(unreadable_folder)

    for entry in entries_under(folder, is_of_git, on_error=count_if_changed):
        try:
            is_file = not entry.is_dir(follow_symlinks=False)
            if is_file and entry.stat(follow_symlinks=False).st_ctime_ns > ctime:
                changed.append(entry.path)
        except OSError:  # Its path is too long, or its folder may not be entered.
            count_if_changed(os.path.dirname(entry.path))
    return list(dict.fromkeys(changed))


def failure_for(paths: list[str], directory: str, *, has_result_folder: bool) -> JobFailed:
    """`directory` is where the command ran."""
    names = [
        clean(os.path.relpath(path, directory), _LONGEST_QUOTED_PATH)
        for path in paths[:_MOST_NAMES]
    ]
    listed = list_of(names + paths[_MOST_NAMES:], _MOST_NAMES)
    first_step = "" if has_result_folder else "add --results DIR, and "
    return JobFailed(
        OUTPUT_LEFT,
        f"The command wrote {listed}, which would be deleted with the clone. To keep a result, "
        f"{first_step}write it into $RESULT_DIR, as with -o '{{RESULT_DIR}}/report.json'. "
        "If nothing in the clone is needed, add --discard-files.",
    )
