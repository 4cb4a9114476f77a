"""Refuses a relative path to one of the user's files among the command's arguments.

The command runs in a clone, where it would read the repository's file in place of the user's.
"""

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from iris_batch.errors import UsageError

_OPTIONS_OF_MAKE_WITH_A_PATH = ("-C", "-f", "-I", "--directory", "--file", "--makefile")


class _Candidate(NamedTuple):
    """A word, or the end of one, that may be a relative path."""

    path: str
    is_value: bool  # Of an option.


def refuse_ambiguous_paths(words: Sequence[str], own_folders: Sequence[str] = ()) -> None:
    """Raises UsageError for a path that exists in the current folder.

    `own_folders` are those that `foreach` creates. They do not count, or a command that works on
    the first night would be refused on the second.
    """
    here = Path.cwd()
    own = [Path(os.path.realpath(folder)) for folder in own_folders]
    own = [folder for folder in own if not here.is_relative_to(folder)]
    for path, is_value in _candidates(words):
        if _exists_here(path, is_value=is_value) and not _is_own(Path(os.path.realpath(path)), own):
            in_shell = shlex.join(["sh", "-c", f"exec {shlex.join(words)}"])
            raise UsageError(
                f"{path} exists in this folder, but the command runs in a clone, where it means "
                "the repository's own file or folder. To name yours, give its absolute path: "
                f"{shlex.quote(os.path.abspath(path))}. For an output, use --results DIR, and "
                "write '{RESULT_DIR}/NAME'. If you do mean the file of the clone, go through a "
                f"shell: {in_shell}"
            )


def _candidates(words: Sequence[str]) -> Iterator[_Candidate]:
    """Looks at the arguments. The first word is the program, which has been found already."""
    for place in range(1, len(words)):
        word, previous = words[place], words[place - 1]
        is_script = re.fullmatch(r"-[a-zA-Z]*c[a-zA-Z]*", previous) and re.search(r"\s", word)
        if is_script and not os.path.exists(word):
            continue
        if not _is_name_of_a_task(word, words[:place]):
            is_after_option = previous.startswith("-") and previous not in ("-", "--")
            yield _Candidate(word, is_value=is_after_option)
        first_word = re.split(r"\s", word)[0]
        # A value follows as in --rules=FILE, -fFILE or @FILE.
        for before_value in re.finditer("=|^-[a-zA-Z]|^@", first_word):
            yield _Candidate(word[before_value.end() :], is_value=True)


def _is_name_of_a_task(word: str, earlier: Sequence[str]) -> bool:
    """Is true for the last word of `make -j4 analyze`, and of `npm run analyze`."""
    if "/" in word:
        return False
    is_argument_of_make = "make" in map(os.path.basename, earlier)
    if is_argument_of_make:
        return earlier[-1] not in _OPTIONS_OF_MAKE_WITH_A_PATH
    return earlier[-1] == "run"


def _exists_here(path: str, *, is_value: bool) -> bool:
    parts = [part for part in path.split("/") if part not in ("", ".")]
    if os.path.isabs(path) or not parts or parts[0] == ".git":
        return False
    if os.path.isdir(path):
        # In `git log`, the word `log` is no path, even beside a folder of that name.
        return "/" in path or is_value
    return os.path.lexists(path)


def _is_own(path: Path, own_folders: Sequence[Path]) -> bool:
    """Is also true for a parent that holds nothing else, since `foreach` may have created it."""
    if any(path.is_relative_to(folder) for folder in own_folders):
        return True
    is_parent = any(folder.is_relative_to(path) for folder in own_folders)
    if not (is_parent and path.is_dir() and os.access(path, os.R_OK)):
        return False
    return all(_is_own(child, own_folders) for child in path.iterdir())
