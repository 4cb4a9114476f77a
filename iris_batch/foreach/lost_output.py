"""Finds what a command has written into a working copy, which is deleted after it.

Nothing here runs git, since the command may have configured it to run anything.
"""

import contextlib
import os
from collections.abc import Sequence
from pathlib import PurePath

from iris_batch.errors import JobFailed
from iris_batch.foreach.command import Command
from iris_batch.foreach.relative_paths import possible_outputs
from iris_batch.text import clean, count_of, list_of

_MOST_NAMES = 10
_LONGEST_QUOTED_PATH = 70  # So that the names and the remedy fit into one message.


def missing_outputs(command: Command, directory: str) -> list[str]:
    """Returns the possible outputs that do not exist yet. Call it before the command."""
    missing = []
    for path in possible_outputs(command.arguments):
        whole_path = os.path.join(directory, path)
        # In `new/../README.md` only the folder is missing, and the file is the repository's.
        if not os.path.exists(whole_path) and not os.path.exists(os.path.normpath(whole_path)):
            missing.append(path)
    return missing


def fail_if_created(paths: list[str], directory: str, temporary_folder: str) -> None:
    """Raises JobFailed if one of the paths now leads to something in the temporary folder."""
    for path in paths:
        if _is_output_in(temporary_folder, os.path.join(directory, path)):
            raise JobFailed(
                "output left in the clone",
                f"The command created {clean(path, _LONGEST_QUOTED_PATH)}, which is deleted with "
                "the clone. To keep it, let a script write to an absolute path that differs for "
                'each repository, such as "$START_DIR/results/$REPOSITORY_ID". '
                "If it is a scratch file, name it inside your script, or put it under .git/.",
            )


def _is_output_in(folder: str, path: str) -> bool:
    if not os.path.exists(path):
        return False
    real_path = PurePath(os.path.realpath(path))  # A link or `..` may lead to a lasting place.
    return real_path.is_relative_to(folder) and ".git" not in real_path.relative_to(folder).parts


def files_in(directory: str) -> set[str]:
    """Returns the relative path of each file and link, except for what is in a .git."""
    files = set()
    folders = [""]  # os.walk recurses, and so fails on a very deep tree.
    while folders:
        folder = folders.pop()
        with contextlib.suppress(OSError), os.scandir(os.path.join(directory, folder)) as entries:
            for entry in entries:
                if entry.name == ".git":
                    continue
                path = os.path.join(folder, entry.name)
                if entry.is_dir(follow_symlinks=False):
                    folders.append(path)
                else:
                    files.add(path)
    return files


def describe_new_files(paths: Sequence[str]) -> str:
    # Those at the top come first, so that a cache of many files does not hide a report.
    in_order = sorted(paths, key=lambda path: (path.count("/"), path))
    names = list_of([clean(path, _LONGEST_QUOTED_PATH) for path in in_order], _MOST_NAMES)
    count = count_of(len(paths), "new file", "new files")
    return (
        f"the command left {count} in the clone, which a nightly run would delete: {names}. "
        "To keep a result, write it under $START_DIR."
    )
