"""Reads and checks the action's inputs, which action.yml passes as variables."""

import os
import shlex
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from iris_batch import secrets
from iris_batch.actions.ref import DEFAULT_NAME, name_of_ref
from iris_batch.actions.state import BASELINE, Places
from iris_batch.cli.arguments import build_parser, parse_arguments
from iris_batch.errors import UsageError
from iris_batch.github.app_key import ID_VARIABLE, app_key_in
from iris_batch.settings.environment import choose_organization, token_in
from iris_batch.settings.file import read_config

PREFIX = "IRIS_ACTION_"

_DEFAULT_OPTIONS = ("--clone", "--results", "results", "--jobs", "4", "--budget", "2h")
_FIXED_OPTIONS = ("--", "-h", "--help", "--baseline", "--logs", "--try")
_LOGIN_INPUTS = {
    "GH_TOKEN": "token",
    secrets.KEY_VARIABLE: "private-key",
    ID_VARIABLE: "app-id",
}


@dataclass(frozen=True, kw_only=True)
class Inputs:
    mode: Literal["look", "analyze", "acknowledge"]
    organization: str
    ref: str
    is_name_given: bool
    requests: str
    given_snapshot: str | None  # The absolute path of the input `acknowledge`.
    max_age: float
    max_removals: int | None
    foreach_words: list[str]


def read_inputs(places: Places) -> Inputs:
    """Also writes the script and the config file. Raises UsageError, which names the input."""
    script, acknowledge, analyze = _given("run"), _given("acknowledge"), _given("analyze")
    if analyze not in ("true", "false"):
        raise UsageError(
            f"the input analyze must be true or false, not {analyze!r}. On a schedule, "
            "inputs.analyze is empty, so write "
            "${{ github.event_name == 'schedule' || inputs.analyze }}."
        )
    if script and acknowledge:
        raise UsageError("the inputs run and acknowledge exclude each other. Remove one of them.")
    if analyze == "true" and not (script or acknowledge):
        raise UsageError("the input run is empty. Give it your command, or set analyze to false.")
    if not acknowledge:
        _check_login()
    places.script.write_text(os.environ.get(f"{PREFIX}RUN", ""), errors="surrogateescape")
    _write_config(places)

    organization = _organization()
    foreach_words = _foreach_words(places)
    max_age = [f"--max-age={_given('max-age')}"] if _given("max-age") else []
    if analyze == "false":
        mode: Literal["look", "analyze", "acknowledge"] = "look"
    else:
        mode = "acknowledge" if acknowledge else "analyze"
    return Inputs(
        mode=mode,
        organization=organization,
        ref=name_of_ref(organization, _given("name") or DEFAULT_NAME, "the input name"),
        is_name_given=bool(_given("name")),
        requests=_given("requests"),
        given_snapshot=os.path.join(workspace(), acknowledge) if acknowledge else None,
        max_age=parse(["status", "--baseline", BASELINE, *max_age], "max-age").max_age,
        max_removals=parse(foreach_words, "options").max_removals,
        foreach_words=foreach_words,
    )


def workspace() -> str:
    return os.environ.get("GITHUB_WORKSPACE") or os.getcwd()


def parse(words: Sequence[str], input_name: str) -> Namespace:
    """Parses a command line of iris-batch that holds that input."""
    arguments = Namespace()
    try:
        parse_arguments(build_parser({}), words, arguments)
    except UsageError as error:
        raise UsageError(f"the input {input_name} is wrong: {error}") from None
    return arguments


def take_job_token() -> str:
    """Returns the job's own token, which no other program may then inherit."""
    return secrets.remember(os.environ.pop(f"{PREFIX}JOB_TOKEN", "").strip())


def use_only_the_inputs_login() -> None:
    """Puts the inputs in the place of whatever login the job's environment has."""
    for variable in (*secrets.LOGIN_VARIABLES, ID_VARIABLE):
        os.environ.pop(variable, None)
    for variable, name in _LOGIN_INPUTS.items():
        if _given(name):
            os.environ[variable] = _given(name)
    secrets.remember_environment(os.environ)


def with_names_of_inputs(message: str) -> str:
    """Rewords a message about the login, whose variables the action's user does not know."""
    message = message.replace(f" or {secrets.KEY_FILE_VARIABLE}", "")
    for variable, name in _LOGIN_INPUTS.items():
        message = message.replace(variable, f"the input {name}")
    return message


def _given(name: str) -> str:
    return os.environ.get(PREFIX + name.upper().replace("-", "_"), "").strip()


def _check_login() -> None:
    given = [name for name in ("app-id", "private-key", "token") if _given(name)]
    if given not in (["app-id", "private-key"], ["token"]):
        raise UsageError(
            "the login needs either the inputs app-id and private-key, or the input token, but of "
            f"these it has {' and '.join(given) or 'none'}. An input is empty if its secret or its "
            "variable does not exist."
        )
    try:
        token_in(("GH_TOKEN",), os.environ)
        app_key_in(os.environ)
    except UsageError as error:
        raise UsageError(with_names_of_inputs(str(error))) from None


def _write_config(places: Places) -> None:
    places.config.write_text(os.environ.get(f"{PREFIX}CONFIG", ""), errors="surrogateescape")
    try:
        read_config(places.config)
    except UsageError as error:
        raise UsageError(str(error).replace(str(places.config), "the input config")) from None


def _organization() -> str:
    try:
        return choose_organization(
            _given("organization") or os.environ.get("GITHUB_REPOSITORY_OWNER", ""), {}
        )
    except UsageError as error:
        raise UsageError(f"the input organization is wrong: {error}") from None


def _foreach_words(places: Places) -> list[str]:
    try:
        options = shlex.split(_given("options"))
    except ValueError as error:
        raise UsageError(f"the input options is wrong: {error}. Close its quotes.") from None
    for option in options:
        if (flag := option.partition("=")[0]) in _FIXED_OPTIONS:
            raise UsageError(f"the input options cannot have {flag}. Remove it.")
    files = ["--baseline", BASELINE, "--logs", str(places.logs), "--config", str(places.config)]
    # The script is a file, so that foreach neither replaces nor checks anything in it.
    command = ["bash", "--noprofile", "--norc", "-e", "-o", "pipefail", str(places.script)]
    return ["foreach", str(places.snapshot), *files, *_DEFAULT_OPTIONS, *options, "--", *command]
