"""Reads values from environment variables. An empty variable counts as unset."""

import re
from collections.abc import Mapping

from iris_batch.errors import UsageError
from iris_batch.settings import values

_ORGANIZATION_VARIABLES = ("IRIS_ORGANIZATION", "GITHUB_REPOSITORY_OWNER")


def first_set(variables: tuple[str, ...], environ: Mapping[str, str]) -> str:
    """Returns the name of the first variable that is set, or an empty string."""
    return next((name for name in variables if environ.get(name, "").strip()), "")


def token_in(variables: tuple[str, ...], environ: Mapping[str, str]) -> str:
    """Returns the token in the first variable that is set, or an empty string."""
    variable = first_set(variables, environ)
    token = environ.get(variable, "").strip()
    refuse_quotes(variable, token)
    if not re.fullmatch(r"[!-~]*", token):
        raise UsageError(f"{variable} has a space or an odd character inside: paste it again.")
    return token


def refuse_quotes(variable: str, value: str) -> None:
    quotes = ("'", '"')
    if value.startswith(quotes) or value.endswith(quotes):
        raise UsageError(
            f"{variable} is in quotes, which an env file can leave in a value: remove the quotes."
        )


def choose_organization(argument: str, environ: Mapping[str, str]) -> str:
    variable = first_set(_ORGANIZATION_VARIABLES, environ)
    login = argument.strip() or environ.get(variable, "").strip()
    if not login:
        raise UsageError("no organization: name it as an argument, or set IRIS_ORGANIZATION.")
    if not values.LOGIN.fullmatch(login):
        raise UsageError(f"the organization must be a bare login, such as acme, not {login!r}.")
    return login
