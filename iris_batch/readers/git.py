"""The default reader: the real `git ls-remote --heads`, and so the contract by construction."""

from urllib.parse import urljoin

import requests

from iris_batch import urls
from iris_batch.digest import digest
from iris_batch.model import Failure, Heads, Repository
from iris_batch.network.session import Session
from iris_batch.readers.git_process import ls_remote
from iris_batch.reasons import ReadError
from iris_batch.secrets import git_headers
from iris_batch.settings.load import Settings

_MAX_REDIRECTS = 3
_DISCOVERY = "/info/refs?service=git-upload-pack"


def read_heads(repository: Repository, settings: Settings) -> Heads:
    url = repository.remote_url
    for _ in range(_MAX_REDIRECTS + 1):
        try:
            lines = _heads(url, repository.empty, settings)
        except ReadError as error:
            if error.http_status not in (301, 302, 303, 307, 308):
                raise
            url = _redirect_target(url, settings)
        else:
            return Heads(digest(lines), len(lines), "git")
    raise _odd_answer(f"more than {_MAX_REDIRECTS} redirects; check --github-url")


def _heads(url: str, listed_empty: bool | None, settings: Settings) -> list[bytes]:
    lines, _ = ls_remote(url, settings, "--heads")
    if lines or listed_empty:
        return lines
    # A proxy's HTML page also makes git succeed with no lines. Look again, for any sign of git.
    refs, trace = ls_remote(url, settings, trace=True)
    if not refs and " packet: " not in trace:
        raise ReadError(Failure("server", "the reply is not git's; a proxy may have answered"))
    if not refs and listed_empty is False:
        raise _odd_answer("GitHub lists it as non-empty, but it shows no ref")
    return [line for line in refs if b"\trefs/heads/" in line]


def _redirect_target(url: str, settings: Settings) -> str:
    """git does not say where it was sent. The next read decides anew who gets the token."""
    headers = git_headers(settings.token_for(url))
    try:
        with Session(settings.ca_bundle) as session:
            reply = session.fetch("GET", url + _DISCOVERY, 0, headers=headers)
        target = urljoin(url + _DISCOVERY, reply.headers.get("location", ""))
        if target.endswith(_DISCOVERY):
            return urls.web_url(target.removesuffix(_DISCOVERY))
    except requests.RequestException as error:
        raise ReadError(Failure("network", f"cannot follow a redirect: {error}")) from None
    except ValueError:
        pass
    raise _odd_answer("redirected to something that is not a git remote over https")


def _odd_answer(detail: str) -> ReadError:
    return ReadError(Failure("server", detail, local=True))
