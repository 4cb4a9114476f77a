"""Where the token comes from. A stored login goes only to the server that it is for.

https://docs.github.com/en/rest/apps/apps#create-an-installation-access-token-for-an-app
"""

import contextlib
import json
import os
import re
import shutil
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any

import requests

from iris_batch import secrets, urls
from iris_batch.errors import IrisError, UsageError
from iris_batch.github.client import unreachable
from iris_batch.github.query import PageError
from iris_batch.model import Reply
from iris_batch.network.session import Session, in_background
from iris_batch.reasons import timed_out
from iris_batch.retry import backoff
from iris_batch.settings.load import Settings, first_set, token_in
from iris_batch.settings.server import gh_host, is_same_server

GH_SECONDS = 10.0
_REVOKE_SECONDS = 5
_TRIES = 4
_LIMIT = 2**20  # Of a key, and of a reply.
_ID, _KEY, _KEY_FILE = "IRIS_WORKER_APP_ID", secrets.KEY_VARIABLE, f"{secrets.KEY_VARIABLE}_FILE"

Say = Callable[[str], None]


@dataclass(frozen=True)
class Login:
    source: str
    secret: str = field(repr=False)
    is_app: bool = False  # Then the secret is a JWT, with which a token is minted.


def find_login(settings: Settings, environ: Mapping[str, str], say: Say) -> Login:
    if settings.token:
        return Login(first_set(secrets.TOKEN_VARIABLES, environ), settings.token)
    login = _enterprise(settings, environ) or _app(environ) or _gh(settings, environ, say)
    if not settings.is_api_paired:
        raise UsageError(
            f"the login from {login.source} is for {settings.github_url}, and may not go to "
            f"{settings.graphql_url}. Add --github-url beside --graphql-url, or set GH_TOKEN."
        )
    secrets.remember(login.secret)
    return login


def _enterprise(settings: Settings, environ: Mapping[str, str]) -> Login | None:
    server, named = settings.github_url, gh_host(environ)
    # GH_HOST names no scheme.
    is_other = named and not any(
        is_same_server(named, url) for url in (server, f"https://{urls.host(server)}")
    )
    variable = first_set(secrets.ENTERPRISE_VARIABLES, environ)
    if not variable or urls.is_cloud(server) or is_other:
        return None
    return Login(variable, token_in((variable,), environ))


def _app(environ: Mapping[str, str]) -> Login | None:
    app_id, key, path = (environ.get(name, "").strip() for name in (_ID, _KEY, _KEY_FILE))
    if not (app_id or key or path):
        return None
    if not (app_id and (key or path)):
        raise UsageError(f"the App is half set up: set {_ID}, and {_KEY} or {_KEY_FILE}.")
    if not re.fullmatch(r"[\w.-]{1,39}", app_id, re.ASCII):
        raise UsageError(f"{_ID} must be the App's client ID or App ID: copy it from its page.")
    try:
        import cryptography  # noqa: F401  # PyJWT imports without it, but cannot sign.
        import jwt
    except ImportError:
        raise UsageError(
            "an App's key needs the extra iris-batch[app]: `pip install '.[app]'` in the checkout."
        ) from None
    # Where a variable holds one line, the key's line ends are often written as \n.
    pem, now = secrets.remember(key.replace("\\n", "\n") or _read_key(path)), int(time.time())
    try:
        signed = jwt.encode({"iss": app_id, "iat": now - 60, "exp": now + 540}, pem, "RS256")
    except Exception:  # Of many kinds, and any might quote the key.
        raise UsageError(
            f"{_KEY if key else _KEY_FILE} gives no RSA private key: use the App's .pem file as "
            "GitHub made it."
        ) from None
    return Login(f"the App {app_id}", signed, is_app=True)


def _read_key(path: str) -> str:
    try:
        with open(os.path.expanduser(path), encoding="utf-8-sig", errors="replace") as file:
            return file.read(_LIMIT)
    except OSError as error:  # The value is not shown, since it may be the key itself.
        raise UsageError(
            f"cannot read the file in {_KEY_FILE} ({error.strerror}): give the key's path."
        ) from None


def _gh(settings: Settings, environ: Mapping[str, str], say: Say) -> Login:
    host, remark = urls.host(settings.github_url), "gh is not installed"
    if shutil.which("gh"):
        try:
            token, remark = (
                _ask_gh(host, environ, settings.waits.moment, say),
                "gh has no login there",
            )
        except subprocess.TimeoutExpired:
            token, remark = "", f"gh gave no answer in {GH_SECONDS:g} s"
        except OSError as error:
            token, remark = "", f"gh cannot be run: {error.strerror}"
        if re.fullmatch(r"[!-~]+", token):
            return Login("gh", token)
    raise UsageError(
        f"no token for {host} ({remark}): set GH_TOKEN, or run `gh auth login --hostname {host}`, "
        f"or name an App in {_ID} and {_KEY_FILE}."
    )


def _ask_gh(host: str, environ: Mapping[str, str], moment: float, say: Say) -> str:
    with subprocess.Popen(
        ["gh", "auth", "token", "--hostname", host],
        # With the token variables, gh would give one host's token for any other.
        env=secrets.without_secrets(environ)
        | {"GH_PROMPT_DISABLED": "1", "GH_NO_UPDATE_NOTIFIER": "1"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        start_new_session=True,  # No terminal to prompt on, and a group to end.
    ) as gh:
        try:
            try:
                output, _ = gh.communicate(timeout=min(moment, GH_SECONDS))
            except subprocess.TimeoutExpired:
                say(f"waiting for gh to give its token for {host}")
                output, _ = gh.communicate(timeout=max(GH_SECONDS - moment, 0))
        except BaseException:
            with contextlib.suppress(OSError):
                os.killpg(gh.pid, signal.SIGKILL)
            raise
    return "" if gh.returncode else output.decode(errors="replace").strip()


@contextlib.contextmanager
def token_of(login: Login, organization: str, settings: Settings, say: Say) -> Iterator[str]:
    if not login.is_app:
        yield login.secret
        return
    with contextlib.closing(_App(login.secret, organization, settings, say)) as app:
        yield app.mint()


class _App:
    def __init__(self, signed: str, organization: str, settings: Settings, say: Say) -> None:
        self._signed = signed
        self._organization = organization
        self._settings = settings
        self._say = say
        self._sent: list[Future[Reply]] = []
        server, api = settings.github_url, settings.graphql_url
        is_on_server = urls.origin(api) == urls.origin(server)
        self._url = (
            urls.rest_url(server)
            if is_on_server
            else re.sub(r"/api$", "/api/v3", api.removesuffix("/graphql"))
        )

    def mint(self) -> str:
        installation = self._ask("GET", f"/users/{self._organization}/installation", "id", int)
        if installation.get("repository_selection") == "selected":
            self._say(
                "warning: the App is installed on selected repositories, so other private ones "
                "are not listed; install it on all repositories"
            )
        path = f"/app/installations/{installation['id']}/access_tokens"
        minted = self._ask("POST", path, "token", str, {"permissions": {"contents": "read"}})
        return secrets.remember(minted["token"])

    def close(self) -> None:
        """Revokes what was minted, also if a signal came while the reply was on its way."""
        for sent in self._sent[:]:
            token = status = None
            with contextlib.suppress(Exception):
                token = _document(sent.result(1))["token"]
                status = (
                    self._send("DELETE", "/installation/token", token)
                    .result(_REVOKE_SECONDS)
                    .status
                )
            if token and status not in (204, 401):
                self._say(
                    "warning: the App's token could not be revoked; it expires within an hour"
                )

    def _ask(self, method: str, path: str, key: str, kind: type, payload: object = None) -> Any:
        tries = 0
        while True:
            tries += 1
            try:
                reply = self._wait_for(self._send(method, path, self._signed, payload))
                if reply.status < 300 and type((document := _document(reply)).get(key)) is kind:
                    return document
                raise self._refusal(reply)
            except PageError as error:
                if error.trouble == "final" or tries == _TRIES:
                    raise IrisError(f"cannot log in as the App: {error}") from None
                self._say(f"waiting to try the App's login again: {error}")
                time.sleep(backoff(self._settings.waits.transient, tries))

    def _wait_for(self, sent: Future[Reply]) -> Reply:
        timeout, moment = self._settings.timeout, self._settings.waits.moment
        with contextlib.suppress(TimeoutError):
            return sent.result(min(moment, timeout))
        self._say(f"waiting for {self._url} to give the App a token")
        with contextlib.suppress(TimeoutError):
            return sent.result(max(timeout - moment, 0))
        raise PageError("transient", timed_out(timeout).detail)

    def _send(self, method: str, path: str, bearer: str, payload: object = None) -> Future[Reply]:
        def exchange() -> Reply:
            headers = {"Authorization": f"Bearer {bearer}", "Accept": "application/vnd.github+json"}
            options = {"headers": headers, "json": payload, "timeout": self._settings.timeout + 1}
            try:
                with Session(self._settings.ca_bundle) as session:
                    return session.fetch(method, self._url + path, _LIMIT, **options)
            except (requests.RequestException, ValueError) as error:
                raise unreachable(self._url, error) from None

        self._sent.append(sent := in_background(exchange))
        return sent

    def _refusal(self, reply: Reply) -> PageError:
        said = str(_document(reply).get("message", ""))
        what = f"HTTP {reply.status}: {said}".rstrip(": ")
        if reply.status == 401 and re.search(r"\b(iat|exp)\b|Issued at|Expiration time", said):
            remedy = "this machine's clock is wrong; set it right"
        elif reply.status == 401 or "Integration not found" in said:
            remedy = f"the key is not this App's; check {_ID} and the key"
        elif reply.status == 404:
            remedy = f"it is not installed on {self._organization}; install it, or check the name"
        elif reply.status == 422:
            remedy = (
                "it lacks the permission Contents: read; grant that, and have the owner accept it"
            )
        elif reply.status >= 500 or reply.status in (200, 201, 408, 429):
            return PageError("transient", f"no usable reply; run again later ({what})")
        else:
            remedy = "check --github-url, and that the App is not suspended"
        return PageError("final", f"{remedy} ({what})")


def _document(reply: Reply) -> dict[str, Any]:
    with contextlib.suppress(ValueError, RecursionError):
        if isinstance(document := json.loads(reply.body), dict):
            return document
    return {}
