"""The default reader. It runs the real `git ls-remote --heads`, as the digest's formula does."""

from iris_batch.digest import digest
from iris_batch.git.errors import refuse_if_not_git, unusable_reply
from iris_batch.git.redirects import following_redirects, redirect_target
from iris_batch.model import Heads, Repository
from iris_batch.network.access import Access
from iris_batch.readers.ls_remote import ls_remote


def read_heads(repository: Repository, access: Access, timeout: float) -> Heads:
    lines = following_redirects(
        repository.remote_url,
        lambda url: _head_lines(url, repository.empty, access, timeout),
        lambda url: redirect_target(url, access),
    )
    return Heads(digest(lines), len(lines), "git")


def _head_lines(url: str, listed_empty: bool | None, access: Access, timeout: float) -> list[bytes]:
    lines = ls_remote(url, access, timeout, "--heads").lines
    if lines or listed_empty:
        return lines
    # A proxy's HTML page also makes git succeed with no lines. Look again, for any sign of git.
    refs, trace = ls_remote(url, access, timeout, trace=True)
    refuse_if_not_git(bool(refs), trace)
    if not refs and listed_empty is False:
        raise unusable_reply("GitHub lists it as non-empty, but it shows no ref")
    return [line for line in refs if b"\trefs/heads/" in line]
