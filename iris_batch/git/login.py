"""The settings that give git the token for one server alone. They go through its environment.

A read uses a credential helper, because git then relays the server's words about a rejected token,
which the snapshot quotes. A clone uses a header, because a git older than 2.46 would otherwise
download public repositories anonymously, which GitHub throttles.
"""

from iris_batch import urls
from iris_batch.secrets import git_headers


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
