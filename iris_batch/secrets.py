"""The one list of secrets. What is on it reaches no output, and no other program."""

import base64
import os
import re
from collections.abc import Mapping
from urllib.parse import unquote, unquote_to_bytes

TOKEN_VARIABLES = ("GH_TOKEN", "GITHUB_TOKEN")
ENTERPRISE_VARIABLES = ("GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN")
KEY_VARIABLE = "IRIS_WORKER_APP_KEY"
KEY_FILE_VARIABLE = "IRIS_WORKER_APP_KEY_FILE"
LOGIN_VARIABLES = (*TOKEN_VARIABLES, *ENTERPRISE_VARIABLES, KEY_VARIABLE, KEY_FILE_VARIABLE)

_SECRET_NAME = re.compile(r"TOKEN|SECRET|PASSWORD|_KEY(_|$)|_proxy$", re.I)
_GITHUB_TOKEN = re.compile(r"\b(?:gh[pousr]_|github_pat_)[\w.-]{30,}")
_CREDENTIALS = re.compile(rf"(?<=://)\S+(?=@)|{_GITHUB_TOKEN.pattern}")
# A server may cut or wrap a secret, so any piece this long counts as the secret.
_PIECE = 16
_WORD = re.compile(rf"[\w.+/=%-]{{{_PIECE},}}")
_SHORT = 8  # A shorter secret is redacted only as a whole word, since other words may contain it.

_known: set[str] = set()
_known_pieces: set[str] = set()


def basic(login: str) -> str:
    """Encodes `user:password`, as it stands in a URL, for an Authorization header."""
    return base64.b64encode(unquote_to_bytes(os.fsencode(login))).decode()


def git_headers(token: str) -> dict[str, str]:
    """Returns the header in which git sends the token, or no header if there is no token."""
    return {"Authorization": f"Basic {_basic_credentials(token)}"} if token else {}


def _basic_credentials(token: str) -> str:
    return base64.b64encode(os.fsencode(f"x-access-token:{token}")).decode()


def remember(secret: str) -> str:
    """Puts the secret on the list, and returns it."""
    if secret:
        for form in (secret, _basic_credentials(secret)):
            _known.add(form)
            _known_pieces.update(_pieces(form))
    return secret


def remember_environment(environ: Mapping[str, str]) -> None:
    for name, value in environ.items():
        if name in (*TOKEN_VARIABLES, *ENTERPRISE_VARIABLES, KEY_VARIABLE):
            remember(value.strip())
        elif name.lower().endswith("_proxy") and "@" in value:
            login = value.split("://", 1)[-1].rpartition("@")[0]
            password = login.split(":", 1)[-1]
            for form in (password, unquote(password), basic(login)):
                remember(form)


def redact(text: str) -> str:
    text = _CREDENTIALS.sub("***", text)
    if not _known:
        return text
    text = _WORD.sub(lambda word: "***" if _known_pieces & _pieces(word[0]) else word[0], text)
    for secret in sorted(_known, key=len, reverse=True):
        if secret not in text:
            continue
        if len(secret) < _SHORT:
            text = re.sub(rf"(?<![\w-]){re.escape(secret)}(?![\w-])", "***", text)
        else:
            text = text.replace(secret, "***")
    return text


def without_secrets(environ: Mapping[str, str]) -> dict[str, str]:
    """Returns the variables that are not named like a secret and do not hold a known one."""
    long = [secret for secret in _known if len(secret) >= _PIECE]
    return {
        name: value
        for name, value in environ.items()
        if not _SECRET_NAME.search(name) and not any(secret in value for secret in long)
    }


def without_github_logins(environ: Mapping[str, str]) -> dict[str, str]:
    """Returns the variables that hold no GitHub token and no App's key. Other secrets stay."""
    names = (*TOKEN_VARIABLES, *ENTERPRISE_VARIABLES, KEY_VARIABLE)
    logins = [environ.get(name, "").strip() for name in names]
    logins = [login for login in logins if len(login) >= _PIECE]
    logins += [_basic_credentials(login) for login in logins]
    return {
        name: value
        for name, value in environ.items()
        if name not in LOGIN_VARIABLES
        and not _GITHUB_TOKEN.search(value)
        and not any(login in value for login in logins)
    }


def _pieces(text: str) -> set[str]:
    return {text[start : start + _PIECE] for start in range(len(text) - _PIECE + 1)}
