"""Makes one try at a bare clone, or at bringing one up to date."""

import os
import re

from iris_batch.digest import digest
from iris_batch.foreach.clone.mirror_upkeep import remove_stale_files, set_origin
from iris_batch.git.errors import GitGaveUp, refuse_if_not_git
from iris_batch.git.remote import Remote
from iris_batch.git.run import run_git
from iris_batch.model import Cloned
from iris_batch.process.folders import remove_folder
from iris_batch.process.limits import Limit

_REFSPECS = ("+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*")
_FETCH = (
    "fetch",
    "--quiet",
    "--prune",
    "--no-tags",
    "--no-recurse-submodules",
    "--no-auto-gc",  # It is run afterwards, outside the time limit.
    "--update-head-ok",  # The command may have checked a branch out with `git worktree add`.
)
_NO_HEAD = "couldn't find remote ref HEAD"


def clone(remote: Remote, path: str, protocol: int, limit: Limit) -> Cloned:
    remove_folder(path)  # A git that died has left its last try there.
    version = ["-c", f"protocol.version={protocol}"]
    trace = remote.run([*version, "clone", "--quiet", "--bare", "--template="], path).stderr
    set_origin(path, remote.url, limit)  # A redirect has changed it.
    branches, head = _branches(path, limit)
    refuse_if_not_git(bool(branches), trace)
    return _cloned(path, branches, head)


def fetch(remote: Remote, path: str, limit: Limit) -> Cloned:
    """If it is cut short after pruning, the mirror can lack a branch until the next fetch."""
    remove_stale_files(path)
    set_origin(path, remote.url, limit)
    command = [f"--git-dir={path}", *_FETCH]
    try:
        remote.run(command, "HEAD", *_REFSPECS)
    except GitGaveUp as error:
        if _NO_HEAD not in error.own_words:
            raise
        # A proxy's page has no HEAD either, and fetching from it would prune every branch.
        _ask_for_head(remote)
        remote.run(command, *_REFSPECS)
        return _cloned(path, _branches(path, limit)[0], head=None)

    # A fetch names only the commit of the server's HEAD. That is enough if one branch has it.
    branches, head = _branches(path, limit)
    commit = _fetched_head(path)
    candidates = [name for name, target in branches.items() if target == commit]
    default = candidates[0] if len(candidates) == 1 else _ask_for_head(remote)
    if default is not None and default != head:
        run_git([f"--git-dir={path}", "symbolic-ref", "HEAD", os.fsdecode(default)], limit)
    return _cloned(path, branches, default if default in branches else None)


def _ask_for_head(remote: Remote) -> bytes | None:
    """Returns the ref that the server's HEAD names. Raises ReadError if it is no git server."""
    result = remote.run(["ls-remote", "--symref"], "HEAD")
    refuse_if_not_git(bool(result.stdout), result.stderr)
    found = re.search(rb"^ref: (refs/heads/[^\t]+)\tHEAD$", result.stdout, re.MULTILINE)
    return found[1] if found else None


def _branches(path: str, limit: Limit) -> tuple[dict[bytes, bytes], bytes | None]:
    """Returns each branch's commit by its ref, and the ref that HEAD names, if it exists."""
    listing = ["for-each-ref", "--format=%(HEAD)\t%(objectname)\t%(refname)", "refs/heads/"]
    branches, head = {}, None
    for line in run_git([f"--git-dir={path}", *listing], limit).stdout.split(b"\n")[:-1]:
        star, commit, name = line.split(b"\t")
        branches[name] = commit
        if star == b"*":
            head = name
    return branches, head


def _cloned(path: str, branches: dict[bytes, bytes], head: bytes | None) -> Cloned:
    # git stores only commits under refs/heads, so `ls-remote` would add no line for a tag's target.
    lines = [b"%s\t%s" % (commit, name) for name, commit in branches.items()]
    default_branch = head.removeprefix(b"refs/heads/").decode(errors="replace") if head else None
    return Cloned(path, digest(lines), len(lines), default_branch)


def _fetched_head(path: str) -> bytes | None:
    """Returns the commit that a fetch got for HEAD, unless git took a ref of that name instead."""
    with open(f"{path}/FETCH_HEAD", "rb") as file:
        commit, _, description = file.readline().partition(b"\t\t")
    return commit if description.startswith(b"http") else None
