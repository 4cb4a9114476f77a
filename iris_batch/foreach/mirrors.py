"""The folder of mirrors. A mirror appears under its name, and leaves it, in one step."""

import contextlib
import os
import tempfile
from collections.abc import Iterable, Iterator

from iris_batch.errors import FULL_DISK, UsageError
from iris_batch.foreach.folders import remove_folder
from iris_batch.foreach.git import GitFailed, set_origin
from iris_batch.foreach.jobs import JobFailed
from iris_batch.foreach.limits import Limit
from iris_batch.foreach.locks import MIRRORS_LOCK
from iris_batch.foreach.mirror_upkeep import has_branches, remove_stale_files, restore_empty_folder
from iris_batch.foreach.room import no_room_for_mirrors


class Mirrors:
    def __init__(self, folder: str, staging: str) -> None:
        """`staging` is a temporary folder on the same file system."""
        self.folder = folder
        self._staging = staging

    def path(self, github_id: str) -> str:
        return os.path.join(self.folder, github_id)

    def exists(self, github_id: str) -> bool:
        return os.path.lexists(self.path(github_id))

    def is_usable(self, github_id: str) -> bool:
        """Repairs what is simple to repair. It is quick, and runs no git."""
        restore_empty_folder(self.path(github_id))
        return has_branches(self.path(github_id))

    def refuse_shared_folders(self, github_ids: Iterable[str]) -> None:
        ignores_case = os.path.exists(os.path.join(self.folder, MIRRORS_LOCK.upper()))
        owners: dict[object, str] = {}
        for github_id in github_ids:
            identities: list[object] = [github_id.lower() if ignores_case else github_id]
            with contextlib.suppress(OSError, ValueError):
                found = os.stat(self.path(github_id))
                identities.append((found.st_dev, found.st_ino))
            for identity in identities:
                if (other := owners.setdefault(identity, github_id)) != github_id:
                    raise UsageError(
                        f"the ids {other} and {github_id} would be one folder in {self.folder}. "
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
            with contextlib.suppress(GitFailed):
                set_origin(self.path(github_id), url, limit)


@contextlib.contextmanager
def _failing_as(how: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno in FULL_DISK:
            raise no_room_for_mirrors() from None
        raise JobFailed(how, f"{error}. Check the permissions there.") from None
