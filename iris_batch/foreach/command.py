"""Finds the user's command before the run, and builds its environment."""

import contextlib
import os
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from iris_batch import secrets
from iris_batch.changes.todo import TodoWords
from iris_batch.errors import UsageError
from iris_batch.foreach.processes import Program
from iris_batch.git.environment import config_parameters

# These would point git at another repository. They are from `git rev-parse --local-env-vars`.
_REPOSITORY_VARIABLES = (
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_CONFIG",
    "GIT_DIR",
    "GIT_GRAFT_FILE",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_INTERNAL_SUPER_PREFIX",
    "GIT_NAMESPACE",
    "GIT_NO_REPLACE_OBJECTS",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_QUARANTINE_PATH",
    "GIT_REPLACE_REF_BASE",
    "GIT_SHALLOW_FILE",
    "GIT_WORK_TREE",
)
_FIRST_BYTES = 256


@dataclass(frozen=True)
class Command:
    arguments: Sequence[str]
    executable: str  # An absolute path, so that no file in a clone can take its place.
    start_directory: str

    def program(
        self,
        words: TodoWords,
        inherited: Mapping[str, str],
        *,
        directory: str | None,
        is_mirror: bool,
        token: str,
    ) -> Program:
        """Returns what to run for one repository. With no `directory`, it runs where we started."""
        environment = {
            **inherited,
            "CHANGE": words.kind,
            "REPOSITORY": words.name,
            "REPOSITORY_ID": words.github_id,
            "REPOSITORY_URL": words.url,
            "START_DIR": self.start_directory,
        }
        if token:
            environment["GH_TOKEN"] = token
        if directory:
            environment["PWD"] = directory
            for name in _REPOSITORY_VARIABLES:
                environment.pop(name, None)
        if is_mirror:
            # GIT_DIR would work too, but would send the command's other uses of git to the mirror.
            earlier = environment.get("GIT_CONFIG_PARAMETERS", "")
            added = config_parameters("safe.bareRepository=all", f"safe.directory={directory}")
            environment["GIT_CONFIG_PARAMETERS"] = f"{earlier} {added}".strip()
        return Program(
            arguments=self.arguments,
            executable=self.executable,
            environment=environment,
            directory=directory,
            may_leave_work=True,
        )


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


def callers_environment() -> dict[str, str]:
    """Returns our variables without the LC_CTYPE that Python sets if the caller has no locale."""
    environment = dict(os.environ)
    with contextlib.suppress(OSError):  # Only Linux keeps the variables as they were at the start.
        at_start = Path("/proc/self/environ").read_bytes().split(b"\0")
        environment.pop("LC_CTYPE", None)
        for name, _, value in (variable.partition(b"=") for variable in at_start):
            if name == b"LC_CTYPE":
                environment["LC_CTYPE"] = os.fsdecode(value)
    return environment


def inherited_environment(environ: Mapping[str, str]) -> dict[str, str]:
    """Returns the variables that the command may see."""
    kept = secrets.without_github_logins(environ)
    # git refuses to run if one of its numbered settings is missing.
    if any(name.startswith("GIT_CONFIG_") for name in environ.keys() - kept.keys()):
        kept.pop("GIT_CONFIG_COUNT", None)
    return kept


def _why_not_executable(path: str) -> str | None:
    if not os.path.isfile(path):
        return "there is no such file. Check the path, which counts from the current directory"
    if not os.access(path, os.X_OK):
        return "it is not executable. Run chmod +x on it"
    if not os.access(path, os.R_OK):
        return None
    with open(path, "rb") as file:
        beginning = file.read(_FIRST_BYTES)
    if beginning.startswith(b"#!"):
        return _why_no_interpreter(os.fsdecode(beginning[2:].partition(b"\n")[0]))
    if b"\0" not in beginning:
        return "it is a script that does not begin with #!. Begin it with a line such as #!/bin/sh"
    return None


def _why_no_interpreter(line: str) -> str | None:
    interpreter, _, argument = line.replace("\t", " ").strip(" ").partition(" ")
    argument = argument.strip(" ")
    if os.path.basename(interpreter) == "env" and argument and not argument.startswith("-"):
        interpreter = argument.partition(" ")[0]
    if shutil.which(interpreter):
        return None
    if interpreter.endswith("\r"):
        return "its lines end in CRLF. Save it with LF line ends"
    return f"its first line names {interpreter!r}, which cannot be found. Install it"
