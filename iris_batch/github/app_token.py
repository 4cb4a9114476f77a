"""Mints a read-only token for a GitHub App, and revokes it at the end.

https://docs.github.com/en/rest/apps/apps#create-an-installation-access-token-for-an-app
"""

import contextlib
import re
import threading
from typing import Any

from iris_batch import secrets, urls
from iris_batch.github.api import Api, Request
from iris_batch.github.app_key import ID_VARIABLE, AppKey
from iris_batch.github.errors import (
    ApiError,
    Body,
    NoAccess,
    TemporaryError,
    describe,
    parse_body,
    raise_if_address_refused,
    raise_if_temporary,
)
from iris_batch.github.retry import Retrier
from iris_batch.model import Notice, Reply
from iris_batch.network.certificates import Certificates
from iris_batch.network.headers import seconds_until
from iris_batch.settings.load import Settings
from iris_batch.times import parse_time

_HEADERS = {"Accept": "application/vnd.github+json"}
_LATE_REPLY_SECONDS = 1
_REVOKE_SECONDS = 5
_USUAL_LIFETIME = 3600.0


class AppToken:
    def __init__(
        self, key: AppKey, organization: str, certificates: Certificates, retrier: Retrier
    ) -> None:
        self.lifetime = _USUAL_LIFETIME  # In seconds, from when it was minted.
        self._key = key
        self._organization = organization
        self._certificates = certificates
        self._retrier = retrier
        self._api = Api(certificates)
        self._url = _rest_url(retrier.settings)
        self._mint_requests: list[Request] = []
        self._is_revoked = False
        self._lock = threading.Lock()  # One thread may revoke while another still tries to mint.

    def mint(self, *, with_pull_requests: bool = False) -> str:
        try:
            installation = self._retrier.run(self._find_installation)
            if installation.get("repository_selection") == "selected":
                self._warn(
                    "the App is installed on selected repositories, so other private ones are "
                    "not listed; install it on all repositories"
                )
            permissions = {"contents": "read"}
            # Asking for a permission that the installation lacks would get no token at all.
            if with_pull_requests and "pull_requests" in (installation.get("permissions") or {}):
                permissions["pull_requests"] = "read"
            token = self._retrier.run(
                lambda timeout: self._mint(installation["id"], permissions, timeout)
            )
        except ApiError as error:
            error.args = (f"cannot log in as the App: {error}",)
            raise
        return secrets.remember(token)

    def revoke(self) -> None:
        """Revokes every token that was minted, even one whose reply came after a signal."""
        with self._lock:
            if not self._is_revoked:
                self._is_revoked = True
                self._revoke_all()

    def _revoke_all(self) -> None:
        for request in self._mint_requests:
            try:
                reply = request.reply.result(_LATE_REPLY_SECONDS)
            except Exception:
                self._warn(
                    "a request for the App's token got no reply, so a token may have been minted "
                    "that cannot be revoked; it may be live for an hour"
                )
                continue
            token = parse_body(reply).document.get("token")
            if token and not self._revoke(token):
                self._warn("the App's token could not be revoked; it may be live for an hour")

    def _find_installation(self, timeout: float) -> dict[str, Any]:
        url = f"{self._url}/users/{self._organization}/installation"
        # Each attempt is signed anew, since the waits between them can outlast a JWT.
        request = Request("GET", url, self._key.sign(), headers=_HEADERS)
        return self._api.call(request, lambda reply: self._document(reply, "id", int), timeout)

    def _mint(self, installation_id: int, permissions: dict[str, str], timeout: float) -> str:
        url = f"{self._url}/app/installations/{installation_id}/access_tokens"
        request = Request("POST", url, self._key.sign(), {"permissions": permissions}, _HEADERS)
        with self._lock:
            if self._is_revoked:
                raise ApiError("the token is no longer needed")
            self._mint_requests.append(request)
        minted = self._api.call(request, lambda reply: self._document(reply, "token", str), timeout)
        if expires_at := parse_time(minted.get("expires_at")):
            seconds = seconds_until(expires_at.timestamp(), request.reply.result().headers)
            self.lifetime = min(seconds or _USUAL_LIFETIME, _USUAL_LIFETIME)
        return str(minted["token"])

    def _revoke(self, token: str) -> bool:
        request = Request("DELETE", f"{self._url}/installation/token", token, headers=_HEADERS)
        with contextlib.suppress(Exception):
            api = Api(self._certificates)  # The first connection has been idle for the whole cycle.
            status = api.call(request, lambda reply: reply.status, _REVOKE_SECONDS)
            return status in (204, 401)  # After a 401 the token is dead already.
        return False

    def _document(self, reply: Reply, key: str, value_type: type) -> dict[str, Any]:
        """Returns the reply's JSON object, which must have that key. Raises ApiError otherwise."""
        body = parse_body(reply)
        raise_if_temporary(reply, body)
        if reply.status >= 300:
            raise_if_address_refused(reply, body)
            raise NoAccess(f"{self._remedy(reply.status, body)} ({describe(reply, body)})")
        if type(body.document.get(key)) is not value_type:
            raise TemporaryError(f"the reply is cut off, or is not GitHub's (HTTP {reply.status})")
        return body.document

    def _remedy(self, status: int, body: Body) -> str:
        if status == 401 and re.search(r"\b(iat|exp)\b|Issued at|Expiration time", body.message):
            return "this machine's clock is wrong; set it right"
        if status == 401 or "Integration not found" in body.message:
            return f"the key is not this App's; check {ID_VARIABLE} and the key"
        if status == 404:
            return f"it is not installed on {self._organization}; install it, or check the name"
        if status == 422:
            return "it lacks the permission Contents: read; grant it, and have the owner accept it"
        return "check --github-url, and that the App is not suspended"

    def _warn(self, text: str) -> None:
        self._retrier.say(Notice(text, is_warning=True))


def _rest_url(settings: Settings) -> str:
    """Returns the URL of the REST API that stands beside the GraphQL API."""
    if urls.origin(settings.graphql_url) == urls.origin(settings.github_url):
        return urls.rest_url(settings.github_url)
    base = settings.graphql_url.removesuffix("/graphql")
    return f"{base}/v3" if base.endswith("/api") else base
