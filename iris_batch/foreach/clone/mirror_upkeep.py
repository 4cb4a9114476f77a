"""Checks one mirror for damage, and tidies it. Nothing here talks to the server."""

import contextlib
import fnmatch
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from iris_batch.git.errors import GitGaveUp, ReadError
from iris_batch.git.run import run_git
from iris_batch.process.limits import Limit, TimeIsUp

_UPKEEP_SECONDS = 3600  # For the full check, and for git's maintenance, in case either hangs.
# What a killed git leaves. At the top, only git's own names count, as a command may write there.
_STALE_AT_TOP = (
    "HEAD.lock",
    "FETCH_HEAD.lock",
    "config.lock",
    "packed-refs.lock",
    "packed-refs.new",
    "shallow.lock",
    "gc.pid",
    "gc.pid.lock",
    "gc.log.lock",
)
_STALE_IN_OBJECTS = ("*.lock", "tmp_*", ".tmp-*")
_FOLDERS_OF_REFS = ("refs", "logs", "reftable")


def has_branches(mirror: str) -> bool:
    """Is the quick check of an unchanged mirror. It also fails for what a killed clone leaves."""
    if not (os.path.isfile(f"{mirror}/HEAD") and os.path.isdir(f"{mirror}/objects")):
        return False
    if not os.path.isdir(f"{mirror}/refs"):
        return False
    if os.path.isfile(f"{mirror}/packed-refs") or os.path.isdir(f"{mirror}/reftable"):
        return True
    return any(names for _, _, names in os.walk(f"{mirror}/refs/heads"))


def restore_empty_folder(mirror: str) -> None:
    """A backup may drop `refs` while it is empty, and git then sees no repository."""
    if not os.path.isdir(f"{mirror}/refs") and os.path.isfile(f"{mirror}/HEAD"):
        with contextlib.suppress(OSError):
            os.mkdir(f"{mirror}/refs")


def find_damage(mirror: str, limit: Limit) -> str | None:
    """Is the full check. It reads every object that a ref reaches, outside the time limit."""
    if has_empty_object(mirror):
        return "an object's file was empty"
    # `git fsck` would also condemn a sound mirror for one commit with an odd time zone.
    check = ["rev-list", "--verify-objects", "--quiet", "--single-worktree", "--all"]
    with contextlib.suppress(TimeIsUp), limit.paused(_UPKEEP_SECONDS) as own_limit:
        try:
            messages = run_git(
                [f"--git-dir={mirror}", *check], own_limit, variables={"GIT_REF_PARANOIA": "1"}
            ).stderr
            if "hash mismatch" in messages:  # For a damaged loose blob, git still exits with 0.
                return messages
            # git takes a damaged reftable for one with no refs, but then it finds no HEAD either.
            run_git([f"--git-dir={mirror}", "symbolic-ref", "--quiet", "HEAD"], own_limit)
        except GitGaveUp as error:
            return error.own_words or None
        except ReadError:
            return None  # A git that was killed says nothing about the mirror.
    return None


def run_maintenance(mirror: str, limit: Limit) -> None:
    """Lets git repack if it wants to, outside the time limit. A failure costs only room."""
    with contextlib.suppress(TimeIsUp, ReadError), limit.paused(_UPKEEP_SECONDS) as own_limit:
        run_git([f"--git-dir={mirror}", "maintenance", "run", "--auto", "--quiet"], own_limit)


def set_origin(git_dir: str, url: str, limit: Limit) -> None:
    with contextlib.suppress(OSError):  # Looking is far quicker than starting git.
        if f'[remote "origin"]\n\turl = {url}\n'.encode() in Path(git_dir, "config").read_bytes():
            return
    setting = ["--replace-all", "remote.origin.url", url]
    run_git(["config", "--file", f"{git_dir}/config", *setting], limit)


def remove_stale_files(mirror: str) -> None:
    """Removes what a killed git has left. The folder's lock shows that none is running."""
    stale = [Path(mirror, name) for name in _STALE_AT_TOP]
    for folder in _FOLDERS_OF_REFS:
        stale += _files_in(f"{mirror}/{folder}", ["*.lock"])
    stale += _files_in(f"{mirror}/objects", _STALE_IN_OBJECTS)
    for path in stale:
        with contextlib.suppress(OSError):
            path.unlink()


def has_empty_object(mirror: str) -> bool:
    """Returns whether a power cut has left an empty object, which a fetch may not notice."""
    names = ["[0-9a-f]" * 38 + "*", "pack-*.pack", "pack-*.idx"]
    with contextlib.suppress(OSError):
        return any(not path.stat().st_size for path in _files_in(f"{mirror}/objects", names))
    return False


def _files_in(top: str, patterns: Iterable[str]) -> Iterator[Path]:
    for folder, _, names in os.walk(top):
        for pattern in patterns:
            yield from (Path(folder, name) for name in fnmatch.filter(names, pattern))
