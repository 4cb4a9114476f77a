"""Makes bare clones, brings mirrors up to date, and makes working copies from either.

A working copy always comes from a bare repository, because only that shows the server's branch
names for the digest. In a working copy, `origin/HEAD` hides a branch that is named HEAD.
"""

import contextlib
import os
import re
from collections.abc import Iterator
from pathlib import Path

from iris_batch.digest import digest
from iris_batch.foreach.folders import remove_folder
from iris_batch.foreach.git import GitFailed, GitResult, run_git, set_origin
from iris_batch.foreach.jobs import Cloned, Job, JobFailed
from iris_batch.foreach.limits import Limit
from iris_batch.foreach.mirrors import Mirrors, has_empty_object, remove_stale_files
from iris_batch.foreach.retries import AskServer, Retries
from iris_batch.git.errors import ReadError, refuse_if_not_git
from iris_batch.reasons import advice

MANY_CLONES = 100

_REFSPECS = ("+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*")
_FETCH = ("fetch", "--quiet", "--prune", "--no-tags", "--no-recurse-submodules")
_NO_HEAD = "couldn't find remote ref HEAD"
# git's words for a damaged repository, which can come together with those for a broken connection.
_DAMAGE = re.compile(r" is (empty|corrupt)|inflate:|bad object|unresolved delta|necessary objects")
_UNUSABLE_FOLDER_NAMES = (".", "..", ".git")


class _DamagedMirror(Exception):
    pass


class Clones:
    def __init__(self, retries: Retries, mirrors: Mirrors | None, fetch_count: int) -> None:
        # Protocol 0 saves one of a clone's five round trips, but lists every pull request's ref.
        # So it suits a whole organization, which is mostly small repositories, but not the
        # few busy ones of a usual night.
        self._clone_protocol = 0 if fetch_count >= MANY_CLONES else 2
        self._retries = retries
        self._mirrors = mirrors

    def fetch(self, job: Job, folder: str, limit: Limit) -> Cloned:
        """Returns the up-to-date mirror, or else a bare clone in the folder. Raises JobFailed."""
        with _failing_as_clone():
            if self._mirrors is None:
                return self._clone(job.words.url, os.path.join(folder, "bare"), limit)
            if self._mirrors.exists(job.github_id) and not job.is_restore:
                with contextlib.suppress(_DamagedMirror):
                    return self._update(self._mirrors.path(job.github_id), job.words.url, limit)
            with self._mirrors.scratch() as path:
                cloned = self._clone(job.words.url, path, limit)
                # If the digest is another, the name may have passed to another repository.
                if job.is_restore and cloned.digest != job.change.before.digest:
                    return cloned
                return cloned._replace(path=self._mirrors.install(job.github_id, path))

    def working_copy(
        self, job: Job, cloned: Cloned, folder: str, limit: Limit
    ) -> tuple[str, Cloned]:
        """Returns the path of a working copy in the folder, and what it was made from."""
        name = job.words.name
        if name.lower() in _UNUSABLE_FOLDER_NAMES:
            name = job.github_id
        copy = os.path.join(folder, "work", name)
        _require_default_branch(cloned)
        try:
            self._check_out(cloned, copy, job.words.url, limit)
        except JobFailed:
            if self._mirrors is None:
                raise
            # The mirror is to blame, and is replaced, only if the checkout works from a new one.
            remove_folder(copy)
            with self._mirrors.scratch() as path, _failing_as_clone():
                cloned = self._clone(job.words.url, path, limit)
                _require_default_branch(cloned)
                self._check_out(cloned, copy, job.words.url, limit)
                cloned = cloned._replace(path=self._mirrors.install(job.github_id, path))
        return copy, cloned

    def _clone(self, url: str, path: str, limit: Limit) -> Cloned:
        def arguments(from_url: str) -> list[str]:
            remove_folder(path)  # A git that died has left its last try there.
            protocol = ["-c", f"protocol.version={self._clone_protocol}"]
            return [*protocol, "clone", "--quiet", "--bare", "--template=", "--", from_url, path]

        def attempt(ask_server: AskServer) -> Cloned:
            trace = ask_server(arguments).stderr
            self._set_origin(path, url, limit)  # A redirect has changed it.
            branches, head = self._branches(path, limit)
            refuse_if_not_git(bool(branches), trace)
            return _cloned(path, branches, has_default_branch=head is not None)

        return self._retries.run(attempt, url, limit)

    def _update(self, mirror: str, url: str, limit: Limit) -> Cloned:
        def attempt(ask_server: AskServer) -> Cloned:
            try:
                self._set_origin(mirror, url, limit)
                return self._fetch_into(mirror, ask_server, limit)
            except Exception as error:
                remove_stale_files(mirror)
                if _shows_damage(error):
                    raise _DamagedMirror from None
                raise

        remove_stale_files(mirror)
        if has_empty_object(mirror):
            raise _DamagedMirror
        return self._retries.run(attempt, url, limit)

    def _fetch_into(self, mirror: str, ask_server: AskServer, limit: Limit) -> Cloned:
        def fetch(*refspecs: str) -> None:
            ask_server(lambda url: [f"--git-dir={mirror}", *_FETCH, "--", url, *refspecs])

        try:
            fetch("HEAD", *_REFSPECS)
        except GitFailed as error:
            if not _lacks_head(error):
                raise
            # A proxy's page has no HEAD either, and fetching from it would prune every branch.
            self._ask_for_head(ask_server)
            fetch(*_REFSPECS)
            return _cloned(mirror, self._branches(mirror, limit)[0], has_default_branch=False)

        # A fetch names only the commit of the server's HEAD. That is enough if one branch has it.
        branches, head = self._branches(mirror, limit)
        commit = _fetched_head(mirror)
        candidates = [name for name, target in branches.items() if target == commit]
        default = candidates[0] if len(candidates) == 1 else self._ask_for_head(ask_server)
        if default is not None and default != head:
            self._local(
                [f"--git-dir={mirror}", "symbolic-ref", "HEAD", os.fsdecode(default)], limit
            )
        return _cloned(mirror, branches, has_default_branch=default in branches)

    def _ask_for_head(self, ask_server: AskServer) -> bytes | None:
        """Returns the ref that the server's HEAD names. Raises ReadError if it is no git server."""
        result = ask_server(lambda url: ["ls-remote", "--symref", "--", url, "HEAD"])
        refuse_if_not_git(bool(result.stdout), result.stderr)
        found = re.search(rb"^ref: (refs/heads/[^\t]+)\tHEAD$", result.stdout, re.MULTILINE)
        return found[1] if found else None

    def _branches(self, path: str, limit: Limit) -> tuple[dict[bytes, bytes], bytes | None]:
        """Returns each branch's commit by its ref, and the ref that HEAD names, if it exists."""
        listing = ["for-each-ref", "--format=%(HEAD)\t%(objectname)\t%(refname)", "refs/heads/"]
        branches, head = {}, None
        for line in self._local([f"--git-dir={path}", *listing], limit).stdout.split(b"\n")[:-1]:
            star, commit, name = line.split(b"\t")
            branches[name] = commit
            if star == b"*":
                head = name
        return branches, head

    def _check_out(self, cloned: Cloned, copy: str, url: str, limit: Limit) -> None:
        # With hard links, a command that writes into the copy's objects would damage the mirror.
        links = ["--no-hardlinks"] if self._mirrors else []
        result = run_git(["clone", "--quiet", *links, "--", cloned.path, copy], limit)
        if not result.status:
            result = set_origin(f"{copy}/.git", url, limit)
        if result.status:
            raise JobFailed("checkout failed", result.problem)

    def _set_origin(self, path: str, url: str, limit: Limit) -> None:
        with contextlib.suppress(OSError):  # Looking is far quicker than starting git.
            if f'[remote "origin"]\n\turl = {url}\n'.encode() in Path(path, "config").read_bytes():
                return
        _raise_if_failed(set_origin(path, url, limit))

    def _local(self, arguments: list[str], limit: Limit) -> GitResult:
        return _raise_if_failed(run_git(arguments, limit))


def _raise_if_failed(result: GitResult) -> GitResult:
    if result.status:
        raise GitFailed(result)
    return result


def _cloned(path: str, branches: dict[bytes, bytes], *, has_default_branch: bool) -> Cloned:
    # git stores only commits under refs/heads, so `ls-remote` would add no line for a tag's target.
    lines = [b"%s\t%s" % (commit, name) for name, commit in branches.items()]
    return Cloned(path, digest(lines), len(lines), has_default_branch)


def _fetched_head(mirror: str) -> bytes | None:
    """Returns the commit that a fetch got for HEAD, unless git took a ref of that name instead."""
    with open(f"{mirror}/FETCH_HEAD", "rb") as file:
        commit, _, description = file.readline().partition(b"\t\t")
    return commit if description.startswith(b"http") else None


def _require_default_branch(cloned: Cloned) -> None:
    if not cloned.has_default_branch:
        raise JobFailed(
            "no default branch",
            "The server's HEAD names no branch, so there is nothing to check out. "
            "Choose a default branch in the repository's settings.",
        )


def _lacks_head(error: Exception) -> bool:
    return isinstance(error, GitFailed) and _NO_HEAD in error.own_words


def _shows_damage(error: Exception) -> bool:
    """Returns whether git failed over the mirror's own files. A wrong yes costs only a clone."""
    if not isinstance(error, GitFailed) or error.http_status or error.failure.is_final:
        return False
    return error.failure.reason == "unknown" or bool(_DAMAGE.search(error.own_words))


@contextlib.contextmanager
def _failing_as_clone() -> Iterator[None]:
    try:
        yield
    except ReadError as error:
        reason, detail = error.failure.reason, error.failure.detail
        # The advice for other reasons names flags that only `snapshot` has.
        remedy = f" - {advice(reason, detail)}" if error.failure.is_refusal else ""
        raise JobFailed(f"clone failed: {reason}", detail + remedy) from None
