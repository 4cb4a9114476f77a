"""The folder of mirrors. A mirror appears under its name, and leaves it, in one step."""

import contextlib
import fnmatch
import os
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from iris_batch.errors import UsageError
from iris_batch.foreach.folders import remove_folder
from iris_batch.foreach.git import set_origin
from iris_batch.foreach.jobs import JobFailed
from iris_batch.foreach.limits import Limit
from iris_batch.foreach.locks import MIRRORS_LOCK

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


class Mirrors:
    def __init__(self, folder: str, staging: str) -> None:
        """`staging` is a temporary folder on the same file system."""
        self._folder = folder
        self._staging = staging

    def path(self, github_id: str) -> str:
        return os.path.join(self._folder, github_id)

    def exists(self, github_id: str) -> bool:
        return os.path.lexists(self.path(github_id))

    def has_branches(self, github_id: str) -> bool:
        """Returns False also for what a killed `git clone` leaves. It is quick, and runs no git."""
        mirror = self.path(github_id)
        if os.path.isfile(f"{mirror}/packed-refs") or os.path.isdir(f"{mirror}/reftable"):
            return True
        return any(names for _, _, names in os.walk(f"{mirror}/refs/heads"))

    def refuse_shared_folders(self, github_ids: Iterable[str]) -> None:
        ignores_case = os.path.exists(os.path.join(self._folder, MIRRORS_LOCK.upper()))
        owners: dict[object, str] = {}
        for github_id in github_ids:
            identities: list[object] = [github_id.lower() if ignores_case else github_id]
            with contextlib.suppress(OSError, ValueError):
                found = os.stat(self.path(github_id))
                identities.append((found.st_dev, found.st_ino))
            for identity in identities:
                if (other := owners.setdefault(identity, github_id)) != github_id:
                    raise UsageError(
                        f"the ids {other} and {github_id} would be one folder in {self._folder}. "
                        "Keep the mirrors on a file system that tells upper from lower case, "
                        "with no links between them."
                    )

    @contextlib.contextmanager
    def scratch(self) -> Iterator[str]:
        """Yields a temporary path for a mirror, and deletes what stays there."""
        with _failing_as("mirror not written"):
            folder = tempfile.mkdtemp(dir=self._staging)
        try:
            yield os.path.join(folder, "mirror")
        finally:
            remove_folder(folder)

    def install(self, github_id: str, whole_mirror: str) -> str:
        """Moves the mirror to its name, in place of any other, and returns its path."""
        with self.scratch() as old, _failing_as("mirror not written"):
            if self.exists(github_id):
                os.rename(self.path(github_id), old)
            os.rename(whole_mirror, self.path(github_id))
        return self.path(github_id)

    def delete(self, github_id: str) -> None:
        if self.exists(github_id):
            with self.scratch() as old, _failing_as("mirror not deleted"):
                os.rename(self.path(github_id), old)

    def follow_rename(self, github_id: str, url: str, limit: Limit) -> None:
        """Sets the URL if it can. A mirror too damaged for that is replaced at its next fetch."""
        if self.exists(github_id):
            remove_stale_files(self.path(github_id))
            set_origin(self.path(github_id), url, limit)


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


@contextlib.contextmanager
def _failing_as(how: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise JobFailed(how, f"{error}. Check the room and the permissions there.") from None
