"""The server and its API are chosen together, so that one's token never goes to the other."""

import contextlib
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from iris_batch import urls
from iris_batch.settings import values


class Level(NamedTuple):
    """What the flags, the environment or one file say, with the names for an error message."""

    server: str | None
    api: str | None = None
    server_source: str = "github_url"
    api_source: str = "graphql_url"


def choose_server(levels: Sequence[Level]) -> dict[str, Any]:
    """Fields of the settings. The highest level comes first, and the last names a server."""
    top = next(level for level in levels if level.server is not None)
    server = str(values.parse("github_url", top.server or "", top.server_source))
    api, is_paired = urls.graphql_url(server), True
    for level in levels:
        if level.api is not None and (level.server is None or is_same_server(level.server, server)):
            named = str(values.parse("graphql_url", level.api, level.api_source))
            api, is_paired = named, level.server is not None or named.lower() == api.lower()
            break
    return {"github_url": server, "graphql_url": api, "is_api_paired": is_paired}


def gh_host(environ: Mapping[str, str]) -> str | None:
    """As a URL, which is not checked yet."""
    name = environ.get("GH_HOST", "").strip()
    return f"https://{name}" if name and "://" not in name else name or None


def is_same_server(text: str, server: str) -> bool:
    with contextlib.suppress(ValueError):
        return urls.origin(urls.server_url(text)) == urls.origin(server)
    return False
