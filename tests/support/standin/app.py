"""The part of GitHub's REST API that turns an App's key into a token."""

import functools
import json
import time
import uuid
from datetime import UTC, datetime, timedelta

import jwt
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from tests.support.standin.github import TOKEN, token_of
from tests.support.standin.wire import Reply, json_reply

APP_ID = "Iv23.standin"


@functools.cache
def key(name="the App's"):
    private = rsa.generate_private_key(65537, 2048)
    form = serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL
    return private.private_bytes(*form, serialization.NoEncryption()).decode()


class App:
    """A `fault` for the stand-in, which leaves other requests to it."""

    def __init__(self, github):
        self.github = github
        self.owner, self.selection, self.has_contents, self.clock_error = "acme", "all", True, 0
        self.minted, self.revoked, self.other_permissions = [], 0, {}
        self.variables = {
            "GH_TOKEN": None,
            "IRIS_WORKER_APP_ID": APP_ID,
            "IRIS_WORKER_APP_KEY": key(),
        }

    def __call__(self, request):
        if not request.target.startswith("/api/v3/"):
            return None
        route = f"{request.method} {request.target.removeprefix('/api/v3')}"
        if route == "DELETE /installation/token" and self.github.has_token(request):
            self.revoked += 1
            return Reply(204)
        if problem := self._problem(request.headers["authorization"].removeprefix("Bearer ")):
            return json_reply({"message": problem}, 401)
        if route == f"GET /users/{self.owner}/installation":
            installation = {"id": 7, "repository_selection": self.selection}
            permissions = {"contents": "read", "metadata": "read", **self.other_permissions}
            return json_reply({**installation, "permissions": permissions})
        if route != "POST /app/installations/7/access_tokens":
            return json_reply({"message": "Not Found"}, 404)
        if not self.has_contents:
            return json_reply({"message": "The permissions requested are not granted"}, 422)
        self.minted.append(json.loads(request.body))
        return json_reply({"token": TOKEN}, 201)

    def _problem(self, signed):
        public = serialization.load_pem_private_key(
            key().encode(), None, unsafe_skip_rsa_key_validation=True
        ).public_key()
        try:
            claims = jwt.decode(signed, public, ["RS256"], issuer=APP_ID)
        except jwt.InvalidTokenError:
            return f"A JSON web token could not be decoded: {signed}"
        now = time.time() + self.clock_error
        is_current = claims["iat"] <= now < claims["exp"]
        if not is_current or claims["exp"] > now + 600:
            return "'Expiration time' claim ('exp') must be a numeric value in the future"
        return None


class AppWithManyTokens(App):
    """Mints another token each time. Only those are valid, and each only until it is revoked."""

    def __init__(self, github, lifetime=3600):
        super().__init__(github)
        self.lifetime = lifetime
        github.tokens = set()

    def __call__(self, request):
        reply = super().__call__(request)
        if reply and reply.status == 204:
            self.github.tokens.remove(token_of(request))
        if not reply or reply.status != 201:
            return reply
        token = f"{TOKEN}.{uuid.uuid4().hex}"
        self.github.tokens.add(token)
        expires_at = datetime.now(UTC) + timedelta(seconds=self.lifetime)
        return json_reply({"token": token, "expires_at": expires_at.isoformat()}, 201)
