"""Runs `git ls-remote` with the token, the proxy and the certificates of the cycle."""

from iris_batch import urls
from iris_batch.git_environment import git_environment
from iris_batch.network.access import Access
from iris_batch.readers.git_network import with_proxy_and_certificates
from iris_batch.readers.git_process import GitOutput, run_git

# git appends the action to this command, and the comment sign drops it.
_CREDENTIAL_HELPER = r"""!printf 'username=x-access-token\npassword=%s\n' "$IRIS_GIT_TOKEN" #"""


def ls_remote(
    url: str, access: Access, timeout: float, *options: str, trace: bool = False
) -> GitOutput:
    """Returns what git printed, or raises ReadError. The caller enforces the timeout."""
    command = ["git", *_config_options(url, access, timeout), "ls-remote", *options, "--", url]
    env = git_environment() | {"IRIS_GIT_TOKEN": access.token_for(url)}
    if trace:
        env["GIT_TRACE_PACKET"] = "1"
    return with_proxy_and_certificates(lambda more: run_git(command, env | more), url, access)


def _config_options(url: str, access: Access, timeout: float) -> list[str]:
    config = ["credential.helper="]  # Resets the list, so that no other helper stores the token.
    if access.token_for(url):
        config += [
            f"credential.{urls.origin(url)}.helper={_CREDENTIAL_HELPER}",
            "http.proactiveAuth=basic",  # Saves the round trip of a 401, from git 2.46.
            "http.followRedirects=false",  # git would send the token on to the new host.
        ]
    # Ends a stalled git even if its worker and the main process are killed together.
    config += ["http.lowSpeedLimit=1", f"http.lowSpeedTime={int(timeout) + 2}"]
    return [word for entry in config for word in ("-c", entry)]
