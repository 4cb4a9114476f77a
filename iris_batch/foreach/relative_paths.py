"""Finds the relative paths among the command's arguments, which can mislead in a clone.

There the command would read the repository's file in place of the user's, or write its output into
a folder that is deleted.
"""

import itertools
import os
import re
import shlex
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from iris_batch.errors import UsageError


class _Candidate(NamedTuple):
    """A word, or the end of one, that may be a relative path."""

    path: str
    option: str | None  # What it is the value of, such as --out.


def refuse_ambiguous_paths(words: Sequence[str]) -> None:
    """Raises UsageError for a path that means something in the current folder too."""
    for path, option in _candidates(words):
        if _means_something_here(path, is_value=option is not None):
            in_shell = shlex.join(["sh", "-c", f"exec {shlex.join(words)}"])
            raise UsageError(
                f"{path} means something in this folder, but the command runs in a clone, where it "
                "means the repository's own file or folder. To name yours, give its absolute path: "
                f"{shlex.quote(os.path.abspath(path))}. To keep a result per repository, let a "
                'script write to "$START_DIR/results/$REPOSITORY_ID". Only to read the file of the '
                f"clone, where any output is deleted, go through a shell: {in_shell}"
            )


def possible_outputs(words: Sequence[str]) -> list[str]:
    """Returns the relative paths that may name an output, unlike the word in `make build`."""
    return [
        path
        for path, option in _candidates(words)
        if "/" in path or "." in path or _is_output_option(option)
    ]


def _candidates(words: Sequence[str]) -> Iterator[_Candidate]:
    """Looks at the arguments. The first word is the program, which has been found already."""
    for previous, word in itertools.pairwise(words):
        for candidate in _candidates_in(word, previous):
            if not os.path.isabs(candidate.path):
                yield candidate


def _candidates_in(word: str, previous: str) -> Iterator[_Candidate]:
    is_script = re.fullmatch(r"-[a-zA-Z]*c[a-zA-Z]*", previous) and re.search(r"\s", word)
    if is_script and not os.path.exists(word):
        return
    is_after_option = previous.startswith("-") and previous not in ("-", "--")
    yield _Candidate(word, previous if is_after_option else None)
    first_word = re.split(r"\s", word)[0]
    # A value follows as in --rules=FILE, -fFILE or @FILE.
    for before_value in re.finditer("=|^-[a-zA-Z]|^@", first_word):
        option, value = word[: before_value.end()], word[before_value.end() :]
        yield _Candidate(value, option.removesuffix("="))


def _is_output_option(option: str | None) -> bool:
    if option is None or "=" in option:  # In `--out=x build`, the option has its value already.
        return False
    return option == "-o" or option.startswith("--out")


def _means_something_here(path: str, *, is_value: bool) -> bool:
    parts = [part for part in path.split("/") if part not in ("", ".")]
    if not parts or parts[0] == ".git":
        return False
    if os.path.isdir(parts[0]):
        # In `git log`, the word `log` is no path, even beside a folder of that name.
        return "/" in path or is_value
    return os.path.lexists(path)
