"""The default reader. It runs the real `git ls-remote --heads`, as the digest's formula does."""

from collections.abc import Callable
from typing import TypeVar
from urllib.parse import urljoin

import requests

from iris_batch import urls
from iris_batch.digest import digest
from iris_batch.model import Failure, Heads, Repository
from iris_batch.network.access import Access
from iris_batch.network.session import Session
from iris_batch.readers.errors import ReadError, reply_error
from iris_batch.readers.ls_remote import ls_remote
from iris_batch.secrets import git_headers

_MAX_REDIRECTS = 3
_REDIRECT_STATUSES = (301, 302, 303, 307, 308)
_DISCOVERY = "/info/refs?service=git-upload-pack"


Result = TypeVar("Result")


def read_heads(repository: Repository, access: Access, timeout: float) -> Heads:
    lines = following_redirects(
        repository.remote_url,
        lambda url: _head_lines(url, repository.empty, access, timeout),
        lambda url: redirect_target(url, access),
    )
    return Heads(digest(lines), len(lines), "git")


def following_redirects(
    url: str, run_at: Callable[[str], Result], find_target: Callable[[str], str]
) -> Result:
    """Follows the redirects that git must not follow, since it would take the token along."""
    for _ in range(_MAX_REDIRECTS + 1):
        try:
            return run_at(url)
        except ReadError as error:
            if error.http_status not in _REDIRECT_STATUSES:
                raise
            url = find_target(url)
    raise _unusable_reply(f"more than {_MAX_REDIRECTS} redirects; check --github-url")


def refuse_if_not_git(has_refs: bool, packet_trace: str) -> None:
    if not has_refs and " packet: " not in packet_trace:
        raise ReadError(Failure("server", "the reply is not git's; a proxy may have answered"))


def _head_lines(url: str, listed_empty: bool | None, access: Access, timeout: float) -> list[bytes]:
    lines = ls_remote(url, access, timeout, "--heads").lines
    if lines or listed_empty:
        return lines
    # A proxy's HTML page also makes git succeed with no lines. Look again, for any sign of git.
    refs, trace = ls_remote(url, access, timeout, trace=True)
    refuse_if_not_git(bool(refs), trace)
    if not refs and listed_empty is False:
        raise _unusable_reply("GitHub lists it as non-empty, but it shows no ref")
    return [line for line in refs if b"\trefs/heads/" in line]


def redirect_target(url: str, access: Access) -> str:
    """Asks the server where it redirects to, since git does not say."""
    headers = git_headers(access.token_for(url))
    try:
        with Session(access.certificates) as session:
            reply = session.fetch("GET", url + _DISCOVERY, 0, headers=headers)
        if reply.status >= 400:
            raise reply_error(reply)
        target = urljoin(url + _DISCOVERY, reply.headers.get("location", ""))
        if target.endswith(_DISCOVERY):
            return urls.web_url(target.removesuffix(_DISCOVERY))
    except requests.RequestException as error:
        raise ReadError(Failure("network", f"cannot follow a redirect: {error}")) from None
    except ValueError:
        pass
    raise _unusable_reply("redirected to something that is not a git remote over https")


def _unusable_reply(detail: str) -> ReadError:
    return ReadError(Failure("server", detail, is_about_repository=True))
