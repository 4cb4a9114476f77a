"""Refuses a command line that names a program of the user's by a path relative to the clone.

A repository's own file of that name would run in its place, and would be acknowledged.
"""

import itertools
import os
import re
import shlex
import shutil
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from iris_batch.errors import UsageError


class _Interpreter(NamedTuple):
    """Each field is a regular expression for a whole word."""

    name: str
    inline_code: str  # After this option, the remaining arguments are data.
    option_with_value: str = ""


_INTERPRETERS = (
    _Interpreter(r"(ba|da|a|k|mk|z|fi)?sh", r"-[a-zA-Z]*c[a-zA-Z]*", r"[-+][a-zA-Z]*[oO]"),
    _Interpreter(r"(python|pypy)[0-9.]*", r"-[a-zA-VYZ]*[cm].*", r"-[a-zA-Z]*[WX]"),
    _Interpreter(r"(perl|ruby)[0-9.]*", r"-[0-9alnpw]*[eE].*", r"-[Ir]"),
    _Interpreter(r"node|nodejs|tsx|ts-node", r"-[ep]+|--eval.*|--print.*", r"-r|--require"),
    _Interpreter(r"php[0-9.]*", r"-r", r"-[cd]"),
    _Interpreter(r"lua[0-9.]*|Rscript|julia|tclsh|pwsh", r"-[ce]|-Command", r"-[lpt]"),
    _Interpreter(r"java", "", r"-cp|-classpath"),
)
# The script is the value of -f, which may end a group of options such as -rf.
_TAKES_SCRIPT_AS_OPTION = ("awk", "gawk", "mawk", "sed", "jq", "make")
_SCRIPT_OPTION = re.compile(r"-[a-zA-Z]*f|--file|--from-file")
# After the word `run`, these act as interpreters.
_RUNNERS = _Interpreter(
    r"uv|deno|bun|go",
    r"-m|--module",
    r"-[pw]|--with(-\w+)?|--(python|project|extra|group|env-file|index|config)",
)
# These run the rest of their arguments as a command.
_WRAPPERS = re.compile(
    r"env|timeout|time|nice|ionice|nohup|setsid|stdbuf|flock|taskset|prlimit|sudo|srun|xargs|uv"
)
_SCRIPT_ENDING = re.compile(r"\.(sh|bash|py|pl|rb|[cm]?js|ts|php|lua|R|jl|ps1|awk)$")


def refuse_relative_programs(words: Sequence[str], *, is_working_copy: bool) -> None:
    """Looks at the arguments. The command's own path is made absolute elsewhere."""
    for path in (*_scripts(words), *_executables(words[1:], is_working_copy)):
        if not os.path.isabs(path) and os.path.isfile(path):
            in_shell = shlex.join(["sh", "-c", shlex.join(words)])
            raise UsageError(
                f"{path} is a file here, but the command runs in a clone, where that path means "
                "the repository's own file. To run yours, give its absolute path: "
                f"{shlex.quote(os.path.abspath(path))}. To run the clone's, go through a shell: "
                f"{in_shell}"
            )


def _executables(arguments: Sequence[str], is_working_copy: bool) -> Iterator[str]:
    for word in arguments:
        # A mirror holds no file of the repository, so there `git log -- run.sh` is harmless.
        if (is_working_copy or word.startswith(("./", "../"))) and os.access(word, os.X_OK):
            yield word


def _scripts(words: Sequence[str]) -> Iterator[str]:
    for index, word in enumerate(words):
        script = _script_of(os.path.basename(word), words[index + 1 :])
        # In `grep python README.md`, the interpreter's name is only text.
        if script and (_are_only_wrappers(words[:index]) or _SCRIPT_ENDING.search(script)):
            yield script


def _are_only_wrappers(words: Sequence[str]) -> bool:
    programs = filter(shutil.which, words)
    return all(_WRAPPERS.fullmatch(os.path.basename(program)) for program in programs)


def _script_of(program: str, arguments: Sequence[str]) -> str | None:
    """Returns the argument that the program would run, if it is an interpreter."""
    if program in _TAKES_SCRIPT_AS_OPTION:
        pairs = itertools.pairwise(arguments)
        return next((value for option, value in pairs if _SCRIPT_OPTION.fullmatch(option)), None)
    if re.fullmatch(_RUNNERS.name, program) and "run" in arguments:
        return _first_operand(_RUNNERS, arguments[arguments.index("run") + 1 :])
    for interpreter in _INTERPRETERS:
        if re.fullmatch(interpreter.name, program):
            return _first_operand(interpreter, arguments)
    return None


def _first_operand(interpreter: _Interpreter, arguments: Sequence[str]) -> str | None:
    remaining = iter(arguments)
    for word in remaining:
        if re.fullmatch(interpreter.inline_code, word, re.DOTALL):
            return None
        if re.fullmatch(interpreter.option_with_value, word):
            next(remaining, None)
        elif not word.startswith(("-", "+")):
            return word
    return None
