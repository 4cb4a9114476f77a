"""Follows a server's redirects in place of git, which would take the token along."""

from collections.abc import Callable
from typing import TypeVar
from urllib.parse import urljoin

import requests

from iris_batch import urls
from iris_batch.git.errors import ReadError, reply_error, unusable_reply
from iris_batch.model import Failure
from iris_batch.network.access import Access
from iris_batch.network.session import Session
from iris_batch.secrets import git_headers

_MAX_REDIRECTS = 3
_REDIRECT_STATUSES = (301, 302, 303, 307, 308)
_DISCOVERY = "/info/refs?service=git-upload-pack"


Result = TypeVar("Result")


def following_redirects(
    url: str, run_at: Callable[[str], Result], find_target: Callable[[str], str]
) -> Result:
    for _ in range(_MAX_REDIRECTS + 1):
        try:
            return run_at(url)
        except ReadError as error:
            if error.http_status not in _REDIRECT_STATUSES:
                raise
            url = find_target(url)
    raise unusable_reply(f"more than {_MAX_REDIRECTS} redirects; check --github-url")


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
    raise unusable_reply("redirected to something that is not a git remote over https")
