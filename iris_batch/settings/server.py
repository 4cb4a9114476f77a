"""Chooses the server and its API together, so that one server's token never goes to another."""

import contextlib
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from iris_batch import urls
from iris_batch.errors import UsageError
from iris_batch.secrets import TOKEN_VARIABLES
from iris_batch.settings import values
from iris_batch.settings.environment import first_set


@dataclass(frozen=True)
class Server:
    github_url: str
    graphql_url: str
    is_api_paired: bool
    ignored_gh_host: str | None


class _Level(NamedTuple):
    """What the flags, the environment or one file say, with their names for an error message."""

    server: str | None
    api: str | None = None
    server_source: str = "github_url"
    api_source: str = "graphql_url"


def choose_server(
    flags: Mapping[str, Any],
    environ: Mapping[str, str],
    file: Mapping[str, Any],
    defaults: Mapping[str, Any],
) -> Server:
    levels = _levels(flags, environ, file)
    host = None if any(level.server for level in levels) else gh_host(environ)
    # GH_HOST may be left from work on another server, and must not send this token there.
    if not first_set(TOKEN_VARIABLES, environ):
        levels.append(_Level(host, server_source="GH_HOST"))
    levels.append(_Level(defaults["github_url"], defaults["graphql_url"]))

    top = next(level for level in levels if level.server is not None)
    server = str(values.parse("github_url", top.server or "", top.server_source))
    api, is_paired = _choose_api(server, levels)
    is_host_ignored = host is not None and not is_same_server(host, server)
    return Server(server, api, is_paired, host if is_host_ignored else None)


def _choose_api(server: str, levels: list[_Level]) -> tuple[str, bool]:
    """Returns the API's URL, and whether it is known to belong to the server."""
    derived_api = urls.graphql_url(server)
    for level in levels:
        is_for_other_server = level.server is not None and not is_same_server(level.server, server)
        if level.api is None or is_for_other_server:
            continue
        api = str(values.parse("graphql_url", level.api, level.api_source))
        return api, level.server is not None or api.lower() == derived_api.lower()
    return derived_api, True


def _levels(
    flags: Mapping[str, Any], environ: Mapping[str, str], file: Mapping[str, Any]
) -> list[_Level]:
    """Returns the places that can name a server and an API, the strongest first."""
    server_variable, api_variable = "GITHUB_SERVER_URL", "GITHUB_GRAPHQL_URL"
    return [
        _Level(flags.get("github_url"), flags.get("graphql_url"), "--github-url", "--graphql-url"),
        _Level(
            environ.get(server_variable, "").strip() or None,
            environ.get(api_variable, "").strip() or None,
            server_variable,
            api_variable,
        ),
        _Level(file.get("github_url"), file.get("graphql_url")),
    ]


def gh_host(environ: Mapping[str, str]) -> str | None:
    """Returns GH_HOST as a URL, which has not been checked."""
    name = environ.get("GH_HOST", "").strip()
    if not name:
        return None
    return name if "://" in name else f"https://{name}"


def is_same_server(text: str, server: str) -> bool:
    with contextlib.suppress(ValueError):
        return urls.origin(urls.server_url(text)) == urls.origin(server)
    return False


def refuse_owner_in_url(github_url: str, organization: str) -> None:
    """Refuses an Enterprise Server's page for the organization, which would only give 404s."""
    page = rf"(?i)(https?://[^/]+)(/orgs)?/{re.escape(organization)}(/repositories)?"
    if found := re.fullmatch(page, github_url):
        raise UsageError(f"{github_url} is a page of the organization: use --github-url {found[1]}")
