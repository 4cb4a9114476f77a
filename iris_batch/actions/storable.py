"""Finds the files that git or GitHub would refuse, or would silently leave out."""

import os
import re
from collections.abc import Iterable

from iris_batch.text import clean

_LARGEST_FILE = 100 * 2**20
# git also refuses each name that Windows or macOS would take for .git.
_IGNORED_BY_MACOS = re.compile("[\u200c-\u200f\u202a-\u202e\u206a-\u206f\ufeff]")
_LIKE_DOT_GIT = re.compile(r"(^|\\)(\.git|git~1)[ .]*($|[:\\])", re.I)
_LIKE_GITMODULES = re.compile(r"(\.gitmodules|gitmod~[1-4])[ .]*(:.*)?", re.I)


def first_problem(folder: str, entries: Iterable[os.DirEntry[str]]) -> str | None:
    """Returns a sentence about the first entry that cannot be saved, with its remedy."""
    for entry in entries:
        if problem := _problem_of(entry):
            return f"{clean(os.path.relpath(entry.path, folder), 200)} {problem}."
    return None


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
