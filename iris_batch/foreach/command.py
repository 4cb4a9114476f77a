"""Finds the user's command before the run, and checks that it can be executed.

The system's own errors come only after a clone, and mislead: CRLF gives "No such file".
"""

import os
import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass

from iris_batch.errors import UsageError

_FIRST_BYTES = 256
_RESULT_DIR = re.compile(r"(?<!\$)\{RESULT_DIR\}")  # ${RESULT_DIR} is for the command's shell.


@dataclass(frozen=True)
class Command:
    arguments: Sequence[str]
    executable: str  # An absolute path, so that no file in a clone can take its place.
    start_directory: str

    @property
    def names_result_folder(self) -> bool:
        return any(map(_RESULT_DIR.search, self.arguments[1:]))

    def arguments_with(self, result_folder: str | None) -> Sequence[str]:
        if result_folder is None:
            return self.arguments
        program, *rest = self.arguments
        return [program, *(_RESULT_DIR.sub(lambda _: result_folder, word) for word in rest)]


def find_command(words: Sequence[str]) -> Command:
    """Raises UsageError if the command plainly cannot be executed."""
    name, start = words[0], os.getcwd()
    found = name if "/" in name else shutil.which(name)
    if found is None:
        hint = f"Write ./{name} for the file here" if os.path.isfile(name) else "Give its path"
        raise UsageError(f"the command {name!r} is not on the PATH. {hint}.")
    executable = os.path.join(start, found)
    if problem := _why_not_executable(executable):
        raise UsageError(f"cannot run {name}: {problem}.")
    first_word = executable if "/" in name else name
    return Command([first_word, *words[1:]], executable, start)


def _why_not_executable(path: str) -> str | None:
    if not os.path.isfile(path):
        return "there is no such file. Check the path, which counts from the current directory"
    if not os.access(path, os.X_OK):
        return "it is not executable. Run chmod +x on it"
    if not os.access(path, os.R_OK):
        return None
    with open(path, "rb") as file:
        beginning = file.read(_FIRST_BYTES)
    is_script = beginning.startswith(b"#!")
    if is_script and beginning.partition(b"\n")[0].endswith(b"\r"):
        return "its lines end in CRLF. Save it with LF line ends"
    if not is_script and b"\0" not in beginning:
        return "it is a script that does not begin with #!. Begin it with a line such as #!/bin/sh"
    return None
