"""Builds the environment of the user's command."""

import contextlib
import os
from collections.abc import Mapping
from pathlib import Path

from iris_batch import secrets
from iris_batch.foreach.jobs import Job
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


def own_variables(job: Job, start_directory: str, token: str) -> dict[str, str]:
    """Returns the variables that `foreach` sets for the command. A new one belongs here."""
    variables = {
        "CHANGE": job.words.kind,
        "REPOSITORY": job.words.name,
        "REPOSITORY_ID": job.words.github_id,
        "REPOSITORY_URL": job.words.url,
        "START_DIR": start_directory,
    }
    if token:
        variables["GH_TOKEN"] = token
    return variables


def for_clone(environ: Mapping[str, str], directory: str, *, is_mirror: bool) -> dict[str, str]:
    """Returns the environment in which the command's git works on the clone in that directory."""
    adjusted = {name: value for name, value in environ.items() if name not in _REPOSITORY_VARIABLES}
    adjusted["PWD"] = directory
    if is_mirror:
        # GIT_DIR would work too, but would send the command's other uses of git to the mirror.
        earlier = adjusted.get("GIT_CONFIG_PARAMETERS", "")
        added = config_parameters("safe.bareRepository=all", f"safe.directory={directory}")
        adjusted["GIT_CONFIG_PARAMETERS"] = f"{earlier} {added}".strip()
    return adjusted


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
