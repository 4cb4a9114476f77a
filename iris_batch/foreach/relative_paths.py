"""Refuses a relative path among the command's arguments if it means something here too.

The command runs in a clone. There it would read the repository's file in place of the user's, or
write its output into a folder that is deleted.
"""

import itertools
import os
import re
import shlex
from collections.abc import Sequence

from iris_batch.errors import UsageError


def refuse_ambiguous_paths(words: Sequence[str]) -> None:
    """Looks at the arguments. The first word is the program, which has been found already."""
    for previous, word in itertools.pairwise(words):
        if path := _ambiguous_path(word, previous):
            in_shell = shlex.join(["sh", "-c", f"exec {shlex.join(words)}"])
            raise UsageError(
                f"{path} means something in this folder, but the command runs in a clone, where it "
                "means the repository's own file or folder. To name yours, give its absolute path: "
                f"{shlex.quote(os.path.abspath(path))}. To name the clone's, go through a shell: "
                f"{in_shell}"
            )


def _ambiguous_path(word: str, previous: str) -> str | None:
    is_script = re.fullmatch(r"-[a-zA-Z]*c[a-zA-Z]*", previous) and re.search(r"\s", word)
    if is_script and not os.path.exists(word):
        return None
    is_after_option = previous.startswith("-") and previous not in ("-", "--")
    if _means_something_here(word, is_value=is_after_option):
        return word
    first_word = re.split(r"\s", word)[0]
    # A value follows as in --rules=FILE, -fFILE or @FILE.
    for before_value in re.finditer("=|^-[a-zA-Z]|^@", first_word):
        value = word[before_value.end() :]
        if _means_something_here(value, is_value=True):
            return value
    return None


def _means_something_here(path: str, *, is_value: bool) -> bool:
    parts = [part for part in path.split("/") if part not in ("", ".")]
    if os.path.isabs(path) or not parts or parts[0] == ".git":
        return False
    if os.path.isdir(parts[0]):
        # In `git log`, the word `log` is no path, even beside a folder of that name.
        return "/" in path or is_value
    return os.path.lexists(path)
