"""Finds the login for a cycle. A stored login goes only to the server that it is for."""

import re
import shutil
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from iris_batch import secrets, urls
from iris_batch.errors import UsageError
from iris_batch.github.app_key import ID_VARIABLE, AppKey, app_key_in
from iris_batch.settings.environment import first_set, token_in
from iris_batch.settings.load import Settings
from iris_batch.settings.server import gh_host, is_same_server

GH_SECONDS = 10.0


class NoLogin(UsageError):
    """No source has a login. A source that is set up wrongly raises a plain UsageError."""


@dataclass(frozen=True)
class Login:
    """Either a token, or an App's key with which one can be minted."""

    source: str  # For messages.
    token: str = field(default="", repr=False)
    app_key: AppKey | None = None

    @property
    def is_app(self) -> bool:
        return self.app_key is not None or self.token.startswith("ghs_")


ANONYMOUS = Login("nowhere")


def find_login(settings: Settings, environ: Mapping[str, str]) -> Login:
    if login := _from_variables(secrets.TOKEN_VARIABLES, environ):
        return login
    login = _enterprise(settings, environ) or _app(environ) or _gh(settings, environ)
    if not settings.is_api_paired:
        raise UsageError(
            f"the login from {login.source} is for {settings.github_url}, and may not go to "
            f"{settings.graphql_url}. Add --github-url beside --graphql-url, or set GH_TOKEN."
        )
    secrets.remember(login.token)
    return login


def _from_variables(variables: tuple[str, ...], environ: Mapping[str, str]) -> Login | None:
    token = token_in(variables, environ)
    return Login(first_set(variables, environ), token) if token else None


def _enterprise(settings: Settings, environ: Mapping[str, str]) -> Login | None:
    server, named_host = settings.github_url, gh_host(environ)
    if urls.is_cloud(server):
        return None
    spellings = (server, f"https://{urls.host(server)}")  # GH_HOST names no scheme.
    if named_host and not any(is_same_server(named_host, url) for url in spellings):
        return None
    return _from_variables(secrets.ENTERPRISE_VARIABLES, environ)


def _app(environ: Mapping[str, str]) -> Login | None:
    key = app_key_in(environ)
    return Login(f"the App {key.app_id}", app_key=key) if key else None


def _gh(settings: Settings, environ: Mapping[str, str]) -> Login:
    server = settings.github_url
    if not shutil.which("gh"):
        raise _no_token(server, "gh is not installed")
    try:
        token = _ask_gh(urls.host(server), environ)
    except subprocess.TimeoutExpired:
        raise _no_token(server, f"gh gave no answer in {GH_SECONDS:g} s") from None
    except OSError as error:
        raise _no_token(server, f"gh cannot be run: {error.strerror}") from None
    if not re.fullmatch(r"[!-~]+", token):
        raise _no_token(server, "gh has no login there")
    return Login("gh", token)


def _ask_gh(host: str, environ: Mapping[str, str]) -> str:
    # With the token variables set, gh would give one host's token for any other.
    env = secrets.without_secrets(environ)
    gh = subprocess.run(
        ["gh", "auth", "token", "--hostname", host],
        env=env | {"GH_PROMPT_DISABLED": "1", "GH_NO_UPDATE_NOTIFIER": "1"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        timeout=GH_SECONDS,
        start_new_session=True,  # So it has no terminal to prompt on.
    )
    return "" if gh.returncode else gh.stdout.decode(errors="replace").strip()


def _no_token(server: str, why_not_gh: str) -> NoLogin:
    host = urls.host(server)
    ways = ["set GH_TOKEN", f"name an App in {ID_VARIABLE} and {secrets.KEY_FILE_VARIABLE}"]
    if urlsplit(urls.origin(server)).port is None:  # gh cannot log in to a host with a port.
        ways.insert(1, f"run `gh auth login --hostname {host}`")
    return NoLogin(f"no token for {host} ({why_not_gh}): {', or '.join(ways)}.")
