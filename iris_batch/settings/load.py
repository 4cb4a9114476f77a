"""A flag beats the environment, which beats --config FILE, which beats the defaults."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from iris_batch import urls
from iris_batch.errors import UsageError
from iris_batch.filters import FILTER_KEYS, Filters, filters_from
from iris_batch.model import Reader
from iris_batch.retry import Waits
from iris_batch.secrets import TOKEN_VARIABLES
from iris_batch.settings import values
from iris_batch.settings.file import read_config, read_defaults
from iris_batch.settings.server import Level, choose_server, gh_host, is_same_server

WAITS = Waits()  # No flag or key sets these. The tests shorten them.

_ORGANIZATION_VARIABLES = ("IRIS_ORGANIZATION", "GITHUB_REPOSITORY_OWNER")
_VARIABLES = {"ca_bundle": ("REQUESTS_CA_BUNDLE", "SSL_CERT_FILE", "GIT_SSL_CAINFO")}


@dataclass(frozen=True, kw_only=True)
class Settings:
    """config/defaults.yaml explains each field that a user can set."""

    token: str = field(repr=False)
    github_url: str
    graphql_url: str
    is_api_paired: bool  # It is derived from the server, or was named beside it.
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
    overruled_host: str | None = None  # GH_HOST, where a token variable kept it from counting.
    anchor: str | None = None  # While this file exists, git needs no other authority.

    def token_for(self, remote: str) -> str:
        """The token if `remote` is on the configured server, and otherwise nothing."""
        on_server = urls.is_web(remote) and urls.origin(remote) == urls.origin(self.github_url)
        return self.token if on_server else ""


def load_settings(flags: Mapping[str, Any], environ: Mapping[str, str]) -> Settings:
    defaults: dict[str, Any] = dict(read_defaults())
    file: dict[str, Any] = {} if flags.get("config") is None else read_config(flags["config"])
    token = token_in(TOKEN_VARIABLES, environ)
    chosen = defaults | file | _server(flags, environ, file, defaults, has_token=bool(token))
    for key in (key for key in values.KINDS if key not in ("github_url", "graphql_url")):
        flag = flags.get(key)
        if isinstance(flag, bool):
            chosen[key] = flag
        elif flag is not None:
            chosen[key] = values.parse(key, flag, "--" + key.replace("_", "-"))
        elif variable := first_set(_VARIABLES.get(key, ()), environ):
            chosen[key] = values.parse(key, environ[variable].strip(), variable)
    filters = filters_from({key: chosen.pop(key) for key in FILTER_KEYS})
    return Settings(token=token, filters=filters, waits=WAITS, **chosen)


def _server(
    flags: Mapping[str, Any],
    environ: Mapping[str, str],
    file: Mapping[str, Any],
    defaults: Mapping[str, Any],
    *,
    has_token: bool,
) -> dict[str, Any]:
    names = ("GITHUB_SERVER_URL", "GITHUB_GRAPHQL_URL")
    server, api = (environ.get(name, "").strip() or None for name in names)
    levels = [
        Level(flags.get("github_url"), flags.get("graphql_url"), "--github-url", "--graphql-url"),
        Level(server, api, *names),
        Level(file.get("github_url"), file.get("graphql_url")),
    ]
    host = None if any(level.server for level in levels) else gh_host(environ)
    if not has_token:  # 0.1.0 sent such a token to the default server, whatever GH_HOST said.
        levels.append(Level(host, server_source="GH_HOST"))
    chosen = choose_server([*levels, Level(defaults["github_url"], defaults["graphql_url"])])
    is_overruled = host and not is_same_server(host, chosen["github_url"])
    return chosen | {"overruled_host": host if is_overruled else None}


def refuse_owner_in_url(github_url: str, organization: str) -> None:
    """An Enterprise Server's page for the organization, which would only give 404s."""
    page = rf"(?i)(https?://[^/]+)(/orgs)?/{re.escape(organization)}(/repositories)?"
    if found := re.fullmatch(page, github_url):
        raise UsageError(f"{github_url} is a page of the organization: use --github-url {found[1]}")


def choose_organization(argument: str, environ: Mapping[str, str]) -> str:
    variable = first_set(_ORGANIZATION_VARIABLES, environ)
    login = argument.strip() or environ.get(variable, "").strip()
    if not login:
        raise UsageError("no organization: name it as an argument, or set IRIS_ORGANIZATION.")
    if not values.LOGIN.fullmatch(login):
        raise UsageError(f"the organization must be a bare login, such as acme, not {login!r}.")
    return login


def first_set(variables: tuple[str, ...], environ: Mapping[str, str]) -> str:
    return next((name for name in variables if environ.get(name, "").strip()), "")


def token_in(variables: tuple[str, ...], environ: Mapping[str, str]) -> str:
    variable = first_set(variables, environ)
    token = environ.get(variable, "").strip()
    if not re.fullmatch(r"[!-~]*", token):
        raise UsageError(f"{variable} has a space or an odd character inside: paste it again.")
    return token
