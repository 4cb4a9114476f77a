"""Reads a GitHub App's id and private key from the environment, and signs with the key."""

import os
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass, field

from iris_batch import packages, secrets
from iris_batch.errors import UsageError
from iris_batch.secrets import KEY_FILE_VARIABLE
from iris_batch.settings.environment import refuse_quotes

ID_VARIABLE = "IRIS_WORKER_APP_ID"

_KEY_LIMIT = 2**20
_INSTALL_EXTRA = "`pip install '.[app]'` in the checkout."


@dataclass(frozen=True)
class AppKey:
    app_id: str
    pem: str = field(repr=False)

    def sign(self) -> str:
        """Returns a JWT that is good for nine minutes."""
        import jwt

        now = int(time.time())
        claims = {"iss": self.app_id, "iat": now - 60, "exp": now + 540}
        return secrets.remember(jwt.encode(claims, self.pem, "RS256"))


def app_key_in(environ: Mapping[str, str]) -> AppKey | None:
    """Returns the key, or None if no App is set up. Raises UsageError if the set-up is broken."""
    app_id = environ.get(ID_VARIABLE, "").strip()
    text = environ.get(secrets.KEY_VARIABLE, "").strip()
    path = environ.get(KEY_FILE_VARIABLE, "").strip()
    if not (app_id or text or path):
        return None
    if not (app_id and (text or path)):
        raise UsageError(
            f"the App is half set up: set {ID_VARIABLE}, "
            f"and {secrets.KEY_VARIABLE} or {KEY_FILE_VARIABLE}."
        )
    refuse_quotes(ID_VARIABLE, app_id)
    if not re.fullmatch(r"[\w.-]{1,39}", app_id, re.ASCII):
        raise UsageError(
            f"{ID_VARIABLE} must be the App's client ID or App ID: copy it from the App's page."
        )
    _require_extra()
    # Where a variable holds one line, the key's line ends are often written as \n.
    pem = text.replace("\\n", "\n") if text else _read_key(path)
    key = AppKey(app_id, secrets.remember(pem))
    try:
        key.sign()
    except Exception:  # There are many kinds, and any of them might quote the key.
        raise UsageError(
            f"{secrets.KEY_VARIABLE if text else KEY_FILE_VARIABLE} gives no RSA private key: "
            "use the App's .pem file as GitHub made it, and not encoded in base64."
        ) from None
    return key


def _require_extra() -> None:
    try:
        import cryptography  # noqa: F401  # PyJWT imports without it, but cannot sign.

        packages.require("jwt", _INSTALL_EXTRA)
    except ImportError:
        raise UsageError(
            f"an App's key needs the extra iris-batch[app]: {_INSTALL_EXTRA}"
        ) from None


def _read_key(path: str) -> str:
    refuse_quotes(KEY_FILE_VARIABLE, path)
    try:
        with open(os.path.expanduser(path), encoding="utf-8-sig", errors="replace") as file:
            return file.read(_KEY_LIMIT)
    except OSError as error:  # The value is not shown, since it may be the key itself.
        raise UsageError(
            f"cannot read the file in {KEY_FILE_VARIABLE} ({error.strerror}): give the key's path."
        ) from None
