"""Makes a working copy from a bare clone or a mirror.

It never comes straight from the server, because only a bare repository shows the server's branch
names for the digest. In a working copy, `origin/HEAD` hides a branch that is named HEAD.
"""

import os
import shutil
from pathlib import Path

from iris_batch.errors import JobFailed
from iris_batch.foreach.clone.mirror_upkeep import set_origin
from iris_batch.git.errors import GitGaveUp, ReadError
from iris_batch.git.run import run_git
from iris_batch.model import Cloned
from iris_batch.process.folders import remove_folder
from iris_batch.process.limits import Limit
from iris_batch.text import size
from iris_batch.views.todo import Words

_UNUSABLE_FOLDER_NAMES = (".", "..", ".git")
_TRUST_ANY_OWNER = {"GIT_CONFIG_GLOBAL": str(Path(__file__).with_name("safe-directory.gitconfig"))}


def check_out(
    source: Words, cloned: Cloned, folder: str, limit: Limit, *, is_from_mirror: bool
) -> str:
    """Returns the path of the working copy, which is in the folder. Raises JobFailed."""
    if cloned.default_branch is None:
        raise JobFailed(
            "no default branch",
            "The server's HEAD names no branch, so there is nothing to check out. "
            "Choose a default branch in the repository's settings.",
        )
    is_name_usable = source.name.lower() not in _UNUSABLE_FOLDER_NAMES
    copy = os.path.join(folder, source.name if is_name_usable else source.github_id)
    # With hard links, a command that writes into the copy's objects would damage the mirror.
    links = ["--no-hardlinks"] if is_from_mirror else []
    try:
        arguments = ["clone", "--quiet", *links, "--", cloned.path, copy]
        run_git(arguments, limit, variables=_TRUST_ANY_OWNER)
        set_origin(f"{copy}/.git", source.url, limit)
    except ReadError as error:
        # git often says only that it is unable to write a file.
        room = f"{size(shutil.disk_usage(folder).free // 1024)} was free in {folder}"
        remove_folder(copy)
        detail = f"{room}, and git said: {_words_of(error)}"
        raise JobFailed("checkout failed", detail, may_be_local=True) from None
    return copy


def _words_of(error: ReadError) -> str:
    if isinstance(error, GitGaveUp) and error.own_words:
        return error.own_words
    return error.failure.detail
