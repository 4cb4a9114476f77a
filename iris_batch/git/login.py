"""The settings that give git the token for one server alone. They go through its environment.

The first request must carry the token. Otherwise git spends a round trip on a 401, and reads a
public repository anonymously, which GitHub throttles. A header does that on every git. A read has
a credential helper, because only then does git relay the server's words about a rejected token.
"""

from iris_batch import urls
from iris_batch.secrets import git_headers

_FIRST_WITH_PROACTIVE_AUTH = (2, 46)


def read_settings(
    url: str, token: str, variable: str, git_version: tuple[int, int] | None
) -> list[str]:
    """The token must be in the variable too."""
    if git_version and git_version >= _FIRST_WITH_PROACTIVE_AUTH:
        return [*helper_settings(url, variable), "http.proactiveAuth=basic"]
    return [*helper_settings(url, variable), *header_settings(url, token)]


def helper_settings(url: str, variable: str) -> list[str]:
    """The token must be in the variable. No other helper for that server is asked, or told."""
    # git appends the action to this command, and the comment sign drops it.
    helper = rf"""!printf 'username=x-access-token\npassword=%s\n' "${variable}" #"""
    key = f"credential.{urls.origin(url)}.helper"
    return [f"{key}=", f"{key}={helper}", _no_redirects(url)]


def header_settings(url: str, token: str) -> list[str]:
    key = f"http.{urls.origin(url)}/.extraHeader"
    headers = [f"{key}={name}: {value}" for name, value in git_headers(token).items()]
    return [*headers, _no_redirects(url)]


def _no_redirects(url: str) -> str:
    """git would send the token on to the new host."""
    return f"http.{urls.origin(url)}/.followRedirects=false"
