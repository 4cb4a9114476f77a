"""Finds the files that git or GitHub would refuse, or would silently leave out."""

import os
import re
import tempfile
from collections.abc import Iterable

from iris_batch.git.errors import GitGaveUp
from iris_batch.git.run import run_git
from iris_batch.process.limits import NO_LIMIT
from iris_batch.text import clean

_LARGEST_FILE = 100 * 2**20
# git also refuses each name that Windows or macOS would take for .git.
_IGNORED_BY_MACOS = re.compile("[\u200c-\u200f\u202a-\u202e\u206a-\u206f\ufeff]")
_LIKE_DOT_GIT = re.compile(r"(^|\\)(\.git|git~1)[ .]*($|[:\\])", re.I)
_LIKE_GITMODULES = re.compile(r"(\.gitmodules|gitmod~[1-4])[ .]*(:.*)?", re.I)
_READ_BY_GIT = (".gitmodules", ".gitattributes")
_FSCK_SECONDS = 60


def first_problem(folder: str, entries: Iterable[os.DirEntry[str]]) -> str | None:
    """Returns a sentence about the first entry that cannot be saved, with its remedy."""
    for entry in entries:
        if problem := _problem_of(entry):
            return f"{_path_of(entry, folder)} {problem}."
    return None


def first_invalid_file(folder: str, entries: Iterable[os.DirEntry[str]]) -> str | None:
    """Is like `first_problem`, for the files whose content a server checks. It starts git."""
    for entry in entries:
        is_checked = entry.name.lower() in _READ_BY_GIT and not entry.is_symlink()
        if is_checked and (entry.is_dir() or not _passes_fsck(entry)):
            return (
                f"{_path_of(entry, folder)} is not valid for git. Rename it, or pack it with tar."
            )
    return None


def _path_of(entry: os.DirEntry[str], folder: str) -> str:
    return clean(os.path.relpath(entry.path, folder), 200)


def _problem_of(entry: os.DirEntry[str]) -> str | None:
    name = _IGNORED_BY_MACOS.sub("", entry.name)
    if _LIKE_DOT_GIT.search(name) or (entry.is_symlink() and _LIKE_GITMODULES.fullmatch(name)):
        return "has a name that git cannot store. Leave it out, or pack it with tar"
    if entry.is_symlink() or entry.is_dir():
        return None
    if not entry.is_file():
        return "is a pipe, a socket or a device, which git cannot store. Leave it out"
    if entry.stat().st_size > _LARGEST_FILE:
        return "is over GitHub's limit of 100 MiB. Compress or split it, or store it elsewhere"
    return None


def _passes_fsck(entry: os.DirEntry[str]) -> bool:
    """Makes the check that a server makes of a pushed file with that name."""
    limit = NO_LIMIT.separate(_FSCK_SECONDS)
    with tempfile.TemporaryDirectory() as git_dir:
        git = f"--git-dir={git_dir}"
        run_git([git, "init", "--quiet", "--bare", "--template="], limit)
        blob = run_git([git, "hash-object", "-w", "--no-filters", entry.path], limit).stdout
        line = f"100644,{blob.decode().strip()},{entry.name}"
        run_git([git, "update-index", "--add", "--cacheinfo", line], limit)
        run_git([git, "write-tree"], limit)
        try:
            run_git([git, "fsck", "--strict"], limit)
        except GitGaveUp:
            return False
    return True
