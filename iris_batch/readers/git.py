"""The default reader. It runs the real `git ls-remote --heads`, as the digest's formula does."""

from dataclasses import replace

from iris_batch.digest import digest
from iris_batch.git.errors import refuse_if_not_git, unusable_reply
from iris_batch.git.remote import Remote
from iris_batch.model import Heads, Repository
from iris_batch.network.access import Access


def read_heads(repository: Repository, access: Access, timeout: float) -> Heads:
    # The caller enforces the timeout. This limit ends a stalled git even if the caller is killed.
    remote = Remote(repository.remote_url, access, longest_silence=int(timeout) + 2)
    lines = remote.run(["ls-remote", "--heads"]).stdout.split(b"\n")[:-1]
    if not lines and not repository.empty:
        # A proxy's HTML page also makes git succeed with no lines. Look again, for any sign of git.
        refs, trace = replace(remote, is_traced=True).run(["ls-remote"])
        refuse_if_not_git(bool(refs), trace)
        if not refs and repository.empty is False:
            raise unusable_reply("GitHub lists it as non-empty, but it shows no ref")
        lines = [line for line in refs.split(b"\n") if b"\trefs/heads/" in line]
    return Heads(digest(lines), len(lines), "git")
