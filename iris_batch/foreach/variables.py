"""Builds the environment of the user's command."""

import contextlib
import os
from collections.abc import Mapping
from pathlib import Path

from iris_batch import secrets
from iris_batch.foreach.jobs import Job
from iris_batch.git.environment import config_pairs, config_parameters
from iris_batch.git.login import helper_settings
from iris_batch.git.ssh_urls import rewrites_to_https, users_rewrites
from iris_batch.output import console
from iris_batch.process.limits import Limit
from iris_batch.views.todo import name_word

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


def own_variables(
    job: Job, start_directory: str, reason_file: str, result_folder: str | None
) -> dict[str, str]:
    """Returns the variables that `foreach` sets for the command. A new one belongs here."""
    variables = {
        "CHANGE": job.kind,
        "PREVIOUS_REPOSITORY": name_word(job.previous_name),
        "REASON_FILE": reason_file,
        "REPOSITORY": job.words.name,
        "REPOSITORY_ID": job.words.github_id,
        "REPOSITORY_URL": job.words.url,
        "START_DIR": start_directory,
    }
    if result_folder:
        variables["RESULT_DIR"] = result_folder
    return variables


def with_token(environ: dict[str, str], token: str, server: str) -> dict[str, str]:
    """Returns the environment in which the command and its own git can log in to the server."""
    return _with_git_settings(environ, helper_settings(server, "GH_TOKEN")) | {"GH_TOKEN": token}


def with_https_for_ssh(
    environ: dict[str, str], server: str, directory: str | None, limit: Limit
) -> dict[str, str]:
    """Returns the environment in which the command's git fetches the server's ssh URLs by HTTPS."""
    rewrites = rewrites_to_https(server, users_rewrites(environ, directory, limit))
    return _with_git_parameters(environ, config_pairs(*(rule.setting for rule in rewrites)))


def for_clone(environ: Mapping[str, str], directory: str, *, is_mirror: bool) -> dict[str, str]:
    """Returns the environment in which the command's git works on the clone in that directory."""
    adjusted = {name: value for name, value in environ.items() if name not in _REPOSITORY_VARIABLES}
    adjusted["PWD"] = directory
    if not is_mirror:
        return adjusted
    # GIT_DIR would work too, but would send the command's other uses of git to the mirror.
    return _with_git_settings(adjusted, ["safe.bareRepository=all", f"safe.directory={directory}"])


def inherited_environment() -> dict[str, str]:
    """Returns those of the caller's variables that the command may see."""
    given = _callers_environment()
    kept = secrets.without_github_logins(given)
    # git refuses to run if one of its numbered settings is missing.
    if any(name.startswith("GIT_CONFIG_") for name in given.keys() - kept.keys()):
        kept.pop("GIT_CONFIG_COUNT", None)
    if others := sorted(given.keys() - kept.keys() - set(secrets.LOGIN_VARIABLES)):
        console.say(f"the command does not get {', '.join(others)}, to keep a GitHub login from it")
    return kept


def _callers_environment() -> dict[str, str]:
    """Returns our variables without the LC_CTYPE that Python sets if the caller has no locale."""
    environment = dict(os.environ)
    with contextlib.suppress(OSError):  # Only Linux keeps the variables as they were at the start.
        at_start = Path("/proc/self/environ").read_bytes().split(b"\0")
        environment.pop("LC_CTYPE", None)
        for name, _, value in (variable.partition(b"=") for variable in at_start):
            if name == b"LC_CTYPE":
                environment["LC_CTYPE"] = os.fsdecode(value)
    return environment


def _with_git_settings(environ: dict[str, str], settings: list[str]) -> dict[str, str]:
    return _with_git_parameters(environ, config_parameters(*settings))


def _with_git_parameters(environ: dict[str, str], parameters: str) -> dict[str, str]:
    earlier = environ.get("GIT_CONFIG_PARAMETERS", "")
    return environ | {"GIT_CONFIG_PARAMETERS": f"{earlier} {parameters}".strip()}
