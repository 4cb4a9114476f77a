"""The opt-in reader. It sends one `ls-refs` POST, and leaves to git what it does not understand."""

import functools
from dataclasses import replace

import requests

from iris_batch import urls
from iris_batch.digest import digest
from iris_batch.git.errors import REF_LIST_LIMIT, TOO_MANY_REFS, ReadError, reply_error
from iris_batch.model import Heads, Reply, Repository
from iris_batch.network.access import Access
from iris_batch.network.certificates import Certificates
from iris_batch.network.session import Session
from iris_batch.readers import git
from iris_batch.readers.pktline import LS_REFS, NotUnderstood, head_lines
from iris_batch.secrets import git_headers
from iris_batch.text import clean

_HEADERS = {
    "Git-Protocol": "version=2",
    "Content-Type": "application/x-git-upload-pack-request",
    "Accept": "application/x-git-upload-pack-result",
}

_OVERLOADED = (502, 503, 504)


def read_heads(repository: Repository, access: Access, timeout: float) -> Heads:
    why_not_http = None
    if urls.is_web(repository.remote_url):
        try:
            lines = _ls_refs(repository.remote_url, access)
        except (NotUnderstood, requests.RequestException) as error:
            why_not_http = clean(str(error))
        else:
            if lines or repository.empty:  # Otherwise git must tell "only tags" from "no refs".
                return Heads(digest(lines), len(lines), "http")
    return replace(git.read_heads(repository, access, timeout), why_not_http=why_not_http)


@functools.cache
def _session(certificates: Certificates) -> Session:
    """Returns this worker's session, which keeps its connection open."""
    return Session(certificates)


def _ls_refs(url: str, access: Access) -> list[bytes]:
    headers = _HEADERS | git_headers(access.token_for(url))
    session, service = _session(access.certificates), f"{url}/git-upload-pack"
    is_reusable = False
    try:
        reply = session.fetch("POST", service, REF_LIST_LIMIT, data=LS_REFS, headers=headers)
        # A new connection costs two round trips, which adds up while a server is overloaded.
        is_reusable = reply.status in _OVERLOADED and len(reply.body) <= REF_LIST_LIMIT
        lines = _lines_in(reply)
        is_reusable = True
        return lines
    finally:
        if not is_reusable:
            _session.cache_clear()
            session.close()


def _lines_in(reply: Reply) -> list[bytes]:
    if reply.status != 200:
        error = reply_error(reply)
        # These ask for a wait. Any other error may concern this reader alone, so git tries.
        if (
            reply.status in _OVERLOADED
            or error.failure.reason == "throttled"
            or (reply.status >= 400 and error.failure.retry_after)
        ):
            raise error
        raise NotUnderstood(f"HTTP {reply.status}")
    content_type = reply.headers.get("content-type", "").partition(";")[0]
    if content_type != _HEADERS["Accept"]:
        raise NotUnderstood(f"a reply of type {content_type!r}")
    if len(reply.body) > REF_LIST_LIMIT:
        raise ReadError(TOO_MANY_REFS)
    return head_lines(reply.body)
