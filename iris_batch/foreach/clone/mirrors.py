"""The folder of mirrors. A mirror appears under its name, and leaves it, in one step.

No mirror is ever deleted, since it may be the last copy. It is set aside instead.
"""

import contextlib
import os
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from iris_batch.errors import JobFailed, UsageError, failing_job_as
from iris_batch.foreach.clone import mirror_upkeep
from iris_batch.foreach.storage.folder import LOCK, SET_ASIDE, StorageFolder
from iris_batch.git.errors import ReadError
from iris_batch.model import Cloned
from iris_batch.output import console
from iris_batch.process.folders import remove_folder
from iris_batch.process.limits import Limit
from iris_batch.views.todo import Words

if TYPE_CHECKING:  # It loads requests, which a night with nothing to fetch does not need.
    from iris_batch.foreach.clone.server import Server


class Mirrors(StorageFolder):
    def path(self, github_id: str) -> str:
        return os.path.join(self.folder, github_id)

    def exists(self, github_id: str) -> bool:
        return os.path.lexists(self.path(github_id))

    def is_usable(self, github_id: str) -> bool:
        """Repairs what is simple to repair. It is quick, and runs no git."""
        mirror_upkeep.restore_empty_folder(self.path(github_id))
        return mirror_upkeep.has_branches(self.path(github_id))

    def refuse_shared_folders(self, github_ids: Iterable[str]) -> None:
        ignores_case = os.path.exists(os.path.join(self.folder, LOCK.upper()))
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

    def update(
        self, source: Words, server: "Server", limit: Limit, *, has_failed_before: bool
    ) -> Cloned:
        """Returns the up-to-date mirror. The full check is slow, so it follows only a failure."""
        if not self.exists(source.github_id):
            with self._fresh_clone(source, server, limit) as fresh:
                return self._install(source, fresh)
        mirror = self.path(source.github_id)
        mirror_upkeep.restore_empty_folder(mirror)
        is_suspect = has_failed_before or mirror_upkeep.has_empty_object(mirror)
        if is_suspect and (replaced := self.replace_if_damaged(source, server, limit)):
            return replaced
        try:
            cloned = server.download(source.url, mirror, limit, is_update=True)
        except Exception as error:
            mirror_upkeep.remove_stale_files(mirror)
            may_be_damaged = isinstance(error, JobFailed) and error.may_be_local and not is_suspect
            if may_be_damaged and (replaced := self.replace_if_damaged(source, server, limit)):
                return replaced
            raise
        mirror_upkeep.run_maintenance(mirror, limit)
        return cloned

    def replace_if_damaged(self, source: Words, server: "Server", limit: Limit) -> Cloned | None:
        """Replaces the mirror only if it fails a check that a fresh clone passes.

        Otherwise the fault may be the machine's, such as too little memory.
        """
        damage = mirror_upkeep.find_damage(self.path(source.github_id), limit)
        if damage is None:
            return None
        with contextlib.suppress(JobFailed), self._fresh_clone(source, server, limit) as fresh:
            if mirror_upkeep.find_damage(fresh.path, limit) is None:
                return self._install(source, fresh, damage)
        return None

    def restore(self, source: Words, digest: str | None, server: "Server", limit: Limit) -> Cloned:
        """Fetches a missing mirror, and keeps it only if it has the digest.

        It is fetched by name, and that name may have passed to another repository since the
        snapshot. Only the digest shows that the clone belongs under this id.
        """
        with self._fresh_clone(source, server, limit) as fresh:
            if fresh.digest != digest:
                return fresh
            return self._install(source, fresh, "it was no repository with branches")

    def follow_rename(self, source: Words, limit: Limit) -> None:
        """Sets the URL if it can. A mirror too damaged for that is replaced at its next fetch."""
        if self.exists(source.github_id):
            mirror_upkeep.remove_stale_files(self.path(source.github_id))
            with contextlib.suppress(ReadError):
                mirror_upkeep.set_origin(self.path(source.github_id), source.url, limit)

    def set_aside(self, github_id: str) -> str | None:
        """Returns where the mirror is now, or None if there was none."""
        if not self.exists(github_id):
            return None
        with failing_job_as("mirror not set aside", os.path.join(self.folder, SET_ASIDE)):
            return self.move_aside(github_id, github_id)

    @contextlib.contextmanager
    def _fresh_clone(self, source: Words, server: "Server", limit: Limit) -> Iterator[Cloned]:
        """Deletes the clone afterwards, unless the block has installed it."""
        with failing_job_as("mirror not written", self.folder):
            folder = tempfile.mkdtemp(dir=self.staging)
        try:
            yield server.download(source.url, os.path.join(folder, "mirror"), limit)
        finally:
            remove_folder(folder)

    def _install(self, source: Words, fresh: Cloned, damage: str = "") -> Cloned:
        old = self.set_aside(source.github_id)
        with failing_job_as("mirror not written", self.folder):
            os.rename(fresh.path, self.path(source.github_id))
        if old:
            console.warn(
                f"{source.name}: its mirror was damaged, and has been replaced. "
                f"The old one is now {old} ({damage})"
            )
        return replace(fresh, path=self.path(source.github_id))
