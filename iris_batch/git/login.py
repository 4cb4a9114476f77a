"""Gives git the token through its environment, for the chosen server alone.

There are two ways. A read uses a credential helper, because git then relays the server's words
about a rejected token, which the snapshot quotes. A clone uses a header, because a git older than
2.46 would otherwise download public repositories anonymously, which GitHub throttles.
"""

from iris_batch import urls
from iris_batch.git.environment import config_parameters
from iris_batch.network.access import Access
from iris_batch.secrets import git_headers

# git appends the action to this command, and the comment sign drops it.
_CREDENTIAL_HELPER = r"""!printf 'username=x-access-token\npassword=%s\n' "$IRIS_GIT_TOKEN" #"""
_NO_REDIRECTS = "http.followRedirects=false"  # git would send the token on to the new host.


def login_by_helper(url: str, access: Access) -> dict[str, str]:
    """Returns the variables to add."""
    token = access.token_for(url)
    if not token:
        return {}
    variables = _login_variables(
        f"credential.{urls.origin(url)}.helper={_CREDENTIAL_HELPER}",
        "http.proactiveAuth=basic",  # Saves the round trip of a 401, from git 2.46.
        _NO_REDIRECTS,
    )
    return variables | {"IRIS_GIT_TOKEN": token}


def login_by_header(url: str, access: Access) -> dict[str, str]:
    """Returns the variables to add."""
    settings = [
        f"http.{urls.origin(url)}/.extraHeader={name}: {value}"
        for name, value in git_headers(access.token_for(url)).items()
    ]
    return _login_variables(*settings, _NO_REDIRECTS) if settings else {}


def _login_variables(*settings: str) -> dict[str, str]:
    # The empty helper comes first. It resets the list, so that no other helper stores the token.
    return {"GIT_CONFIG_PARAMETERS": config_parameters("credential.helper=", *settings)}
