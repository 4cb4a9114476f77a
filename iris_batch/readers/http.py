"""The opt-in reader: one `ls-refs` POST. Whatever it does not fully understand, git reads."""

import functools
from dataclasses import replace

import requests

from iris_batch import urls
from iris_batch.digest import digest
from iris_batch.model import Heads, Reply, Repository
from iris_batch.network.session import Session
from iris_batch.readers import git
from iris_batch.readers.pktline import LS_REFS, NotUnderstood, head_lines
from iris_batch.reasons import REF_LIST_LIMIT, TOO_MANY_REFS, ReadError, status_error
from iris_batch.retry import retry_after
from iris_batch.secrets import git_headers
from iris_batch.settings.load import Settings
from iris_batch.text import clean

_HEADERS = {
    "Git-Protocol": "version=2",
    "Content-Type": "application/x-git-upload-pack-request",
    "Accept": "application/x-git-upload-pack-result",
}

# A server that answers so needs a pause. Any other error could be about the shortcut alone.
_OVERLOADED = (502, 503, 504)


def read_heads(repository: Repository, settings: Settings) -> Heads:
    declined = None
    if urls.is_web(repository.remote_url):
        try:
            lines = _ls_refs(repository.remote_url, settings)
        except (NotUnderstood, requests.RequestException) as error:
            declined = clean(str(error))
        else:
            if lines or repository.empty:  # Otherwise git tells "only tags" from "no refs".
                return Heads(digest(lines), len(lines), "http")
    return replace(git.read_heads(repository, settings), declined=declined)


@functools.cache
def _kept_session(ca_bundle: str | None) -> Session:
    """One for each worker."""
    return Session(ca_bundle)


def _ls_refs(url: str, settings: Settings) -> list[bytes]:
    headers = _HEADERS | git_headers(settings.token_for(url))
    session, service = _kept_session(settings.ca_bundle), f"{url}/git-upload-pack"
    try:
        return _lines(session.fetch("POST", service, REF_LIST_LIMIT, data=LS_REFS, headers=headers))
    except BaseException:  # A timeout too.
        _kept_session.cache_clear()
        session.close()
        raise


def _lines(reply: Reply) -> list[bytes]:
    content_type = reply.headers.get("content-type", "").partition(";")[0]
    if reply.status != 200:
        message = reply.body[:4096].decode(errors="replace") if content_type == "text/plain" else ""
        error = status_error(reply.status, message, retry_after(reply.headers))
        if error.failure.reason == "throttled" or reply.status in _OVERLOADED:
            raise error
        raise NotUnderstood(f"HTTP {reply.status}")
    if content_type != _HEADERS["Accept"]:
        raise NotUnderstood(f"a reply of type {content_type!r}")
    if len(reply.body) > REF_LIST_LIMIT:
        raise ReadError(TOO_MANY_REFS)
    return head_lines(reply.body)
