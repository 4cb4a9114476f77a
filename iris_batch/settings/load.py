"""A flag beats the environment, which beats --config FILE, which beats the defaults."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from iris_batch import urls
from iris_batch.errors import UsageError
from iris_batch.filters import Filters
from iris_batch.model import Reader
from iris_batch.retry import Waits
from iris_batch.settings import values
from iris_batch.settings.file import defaults_path, read_config
from iris_batch.text import TOKEN_VARIABLES

WAITS = Waits()  # No flag or key sets these. The tests shorten them.

_ORGANIZATION_VARIABLES = ("IRIS_ORGANIZATION", "GITHUB_REPOSITORY_OWNER")
_VARIABLES = {
    "github_url": ("GITHUB_SERVER_URL",),
    "graphql_url": ("GITHUB_GRAPHQL_URL",),
    "ca_bundle": ("REQUESTS_CA_BUNDLE", "SSL_CERT_FILE", "GIT_SSL_CAINFO"),
}


@dataclass(frozen=True, kw_only=True)
class Settings:
    """config/defaults.yaml explains each field that a user can set."""

    token: str = field(repr=False)
    github_url: str
    graphql_url: str
    ca_bundle: str | None
    reader: Reader
    parallelism: int
    fallback_parallelism: int
    timeout: float
    attempts: int
    deadline: float
    patience: float | None  # None: the reads never pause.
    max_failures: int | None
    filters: Filters
    progress: bool | None
    waits: Waits
    anchor: str | None = None  # While this file exists, git needs no other authority.

    def token_for(self, remote: str) -> str:
        """The token if `remote` is on the configured server, and otherwise nothing."""
        on_server = urls.is_web(remote) and urls.origin(remote) == urls.origin(self.github_url)
        return self.token if on_server else ""


def load_settings(flags: Mapping[str, Any], environ: Mapping[str, str]) -> Settings:
    chosen: dict[str, Any] = read_config(defaults_path())
    if flags.get("config") is not None:
        chosen |= read_config(flags["config"])
    for key in values.KINDS:
        flag = flags.get(key)
        if isinstance(flag, bool):
            chosen[key] = flag
        elif flag is not None:
            chosen[key] = values.parse(key, flag, "--" + key.replace("_", "-"))
        elif variable := _first_set(_VARIABLES.get(key, ()), environ):
            chosen[key] = values.parse(key, environ[variable].strip(), variable)
    chosen["graphql_url"] = chosen["graphql_url"] or urls.graphql_url(chosen["github_url"])
    filters = Filters(*(chosen.pop(key) for key in ("archived", "forks", "include", "exclude")))
    return Settings(token=_token(environ), filters=filters, waits=WAITS, **chosen)


def choose_organization(argument: str, environ: Mapping[str, str]) -> str:
    variable = _first_set(_ORGANIZATION_VARIABLES, environ)
    login = argument.strip() or environ.get(variable, "").strip()
    if not login:
        raise UsageError("no organization: name it as an argument, or set IRIS_ORGANIZATION.")
    if not values.LOGIN.fullmatch(login):
        raise UsageError(f"the organization must be a bare login, such as acme, not {login!r}.")
    return login


def _first_set(variables: tuple[str, ...], environ: Mapping[str, str]) -> str:
    return next((name for name in variables if environ.get(name, "").strip()), "")


def _token(environ: Mapping[str, str]) -> str:
    variable = _first_set(TOKEN_VARIABLES, environ)
    token = environ.get(variable, "").strip()
    if not re.fullmatch(r"[!-~]*", token):
        raise UsageError(f"{variable} has a space or an odd character inside: paste it again.")
    return token
