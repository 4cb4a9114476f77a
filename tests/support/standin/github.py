"""One organization: GraphQL, refs from `git http-backend`, and a token that both demand."""

import base64
import json
import ssl
import subprocess
import threading
import time
import urllib.parse

import trustme

from tests.support.standin import api, repos
from tests.support.standin.wire import Reply, Server, json_reply

TOKEN = "ghs_" + "Zq7.stand-In_k3V9" * 30

BAD_TOKEN = Reply(
    401, b"Invalid username or token.", headers={"WWW-Authenticate": 'Basic realm="GitHub"'}
)
BAD_CREDENTIALS = json_reply({"message": "Bad credentials"}, 401, {"x-ratelimit-remaining": 0})
NOT_FOUND = Reply(404, b"Repository not found.")
DISABLED = Reply(403, b"Access to this repository has been disabled by GitHub staff.")
THROTTLED = Reply(429, b"This request was rate-limited due to too many requests.")


def certificate(ca_path, ca=None):
    """Returns a server's TLS context, and writes its CA certificate to `ca_path`."""
    ca = ca or trustme.CA()
    ca.cert_pem.write_to_path(ca_path)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    ca.issue_cert("127.0.0.1", "localhost").configure_cert(context)
    return context


def token_of(request):
    kind, _, value = request.headers.get("authorization", "").partition(" ")
    if kind == "Basic":
        user, _, password = base64.b64decode(value).decode().partition(":")
        return password if user == "x-access-token" else None
    return value if kind == "Bearer" else None


def http_backend(path, method, target, protocol, body):
    route, _, query = target.partition("?")
    env = {
        **repos.GIT_ENV,
        "GIT_HTTP_EXPORT_ALL": "1",
        "PATH_TRANSLATED": f"{path}/{route}",
        "QUERY_STRING": query,
        "REQUEST_METHOD": method,
        "CONTENT_TYPE": f"application/x-{route}-request",
        "REMOTE_USER": "stand-in",  # Without a user, it takes no push.
        "GIT_PROTOCOL": protocol,
    }
    done = subprocess.run(["git", "http-backend"], input=body, env=env, capture_output=True)
    head, _, content = done.stdout.partition(b"\r\n\r\n")
    headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
    status = int(headers.get("Status", "200").split()[0])
    return Reply(status, content, headers.get("Content-Type", "text/plain"))


class GitHub(Server):
    """`fault(request)` runs first and may return a reply of its own."""

    def __init__(self, organization="acme", tls=None):
        super().__init__(self.respond, tls)
        self.organization = organization
        self.repos = {}
        self.requests = []
        self.fault = lambda request: None
        self.page_delay = 0
        self.tokens = {TOKEN}  # Those that are valid.
        self.caller = None  # The repository whose workflow runs. It is not listed.
        self._created = 0
        self._replies = {}
        self._backend = threading.Lock()

    def add(self, name, path, **facts):
        self._created += 1
        self.repos[name] = api.Repo(self._created, name, path, **facts)
        return self.repos[name]

    def rename(self, name, new_name):
        self.repos[name].name = new_name
        self.repos = {repo.name: repo for repo in self.repos.values()}

    def push(self, name, message="a new commit", **details):
        with self._backend:
            repos.push(self.repos[name].path, message, **details)
            self.replies_for(self.repos[name].path).clear()
        self.repos[name].pushed_at = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())

    def git(self, name, *arguments):
        """Runs git in the repository, to change it in another way than by a push."""
        with self._backend:
            self.replies_for(self.repos[name].path).clear()
            return repos.git(self.repos[name].path, *arguments)

    def remote(self, name):
        return f"{self.url}/{self.organization}/{name}.git"

    def has_token(self, request):
        return token_of(request) in self.tokens

    def respond(self, request):
        self.requests.append(request)
        return self.fault(request) or self.normal_reply(request)

    def normal_reply(self, request):
        if self.caller and request.repository == self.caller.name:
            return self.caller.reply(request)
        if not self.has_token(request):
            return BAD_CREDENTIALS if request.is_graphql else BAD_TOKEN
        if request.is_graphql:
            time.sleep(self.page_delay)
            listed = list(self.repos.values())
            return json_reply(api.execute(self.organization, listed, json.loads(request.body)))
        repo = self.repos.get(urllib.parse.unquote(request.repository))
        return self.refs_reply(request, repo.path) if repo else NOT_FOUND

    def refs_reply(self, request, path):
        route = request.target.split("/", 3)[3]
        key = (path, request.method, route, request.headers.get("git-protocol", ""), request.body)
        with self._backend:
            replies = self.replies_for(path)
            replies[key] = replies.get(key) or http_backend(*key)
            return replies[key]

    def replies_for(self, path):
        """Returns git's earlier replies, each of which costs two processes. A push clears them."""
        return self._replies.setdefault(path, {})
