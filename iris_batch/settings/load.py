"""Collects the settings. A flag overrides the environment, then --config, then the defaults."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from iris_batch.filters import FILTER_KEYS, Filters, filters_from
from iris_batch.model import Reader
from iris_batch.settings import values
from iris_batch.settings.environment import first_set
from iris_batch.settings.file import read_config, read_defaults
from iris_batch.settings.server import choose_server

_VARIABLES = {"ca_bundle": ("REQUESTS_CA_BUNDLE", "SSL_CERT_FILE", "GIT_SSL_CAINFO")}


@dataclass(frozen=True, kw_only=True)
class Settings:
    """What the user chose. config/defaults.yaml explains each setting."""

    github_url: str
    graphql_url: str
    is_api_paired: bool  # The API follows from the server, or was named together with it.
    ignored_gh_host: str | None  # GH_HOST, if a token variable kept it from counting.
    ca_bundle: str | None
    reader: Reader
    parallelism: int
    fallback_parallelism: int
    timeout: float
    attempts: int
    deadline: float
    patience: float
    max_failures: int | None
    filters: Filters
    progress: bool | None


def load_settings(flags: Mapping[str, Any], environ: Mapping[str, str]) -> Settings:
    defaults = read_defaults()
    file = {} if flags.get("config") is None else read_config(flags["config"])
    server = asdict(choose_server(flags, environ, file, defaults))
    chosen: dict[str, Any] = {**defaults, **file, **server}
    for key in values.KINDS:
        if key in server:
            continue
        flag = flags.get(key)
        if isinstance(flag, bool):
            chosen[key] = flag
        elif flag is not None:
            chosen[key] = values.parse(key, flag, "--" + key.replace("_", "-"))
        elif variable := first_set(_VARIABLES.get(key, ()), environ):
            chosen[key] = values.parse(key, environ[variable].strip(), variable)
    filters = filters_from({key: chosen.pop(key) for key in FILTER_KEYS})
    return Settings(filters=filters, **chosen)
