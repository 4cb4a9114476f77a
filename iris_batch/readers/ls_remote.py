"""Runs `git ls-remote` with the token, the proxy and the certificates of the cycle."""

from iris_batch.git.environment import git_environment, give_up_if_slower
from iris_batch.git.login import login_by_helper
from iris_batch.git.network import with_proxy_and_certificates
from iris_batch.network.access import Access
from iris_batch.readers.git_process import GitOutput, run_git


def ls_remote(
    url: str, access: Access, timeout: float, *options: str, trace: bool = False
) -> GitOutput:
    """Returns what git printed, or raises ReadError. The caller enforces the timeout."""
    command = ["git", "ls-remote", *options, "--", url]
    env = git_environment() | login_by_helper(url, access)
    # Ends a stalled git even if its worker and the main process are killed together.
    env |= give_up_if_slower(1, int(timeout) + 2)
    if trace:
        env["GIT_TRACE_PACKET"] = "1"
    return with_proxy_and_certificates(lambda more: run_git(command, env | more), url, access)
