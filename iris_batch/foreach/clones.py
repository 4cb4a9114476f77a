"""Gets a job its bare clone or its up-to-date mirror, and a working copy from either.

A working copy always comes from a bare repository, because only that shows the server's branch
names for the digest. In a working copy, `origin/HEAD` hides a branch that is named HEAD.

A mirror is replaced only if a check of the mirror itself fails. The full check is slow, so it is
made only after something has failed.
"""

import contextlib
import functools
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from iris_batch.foreach import bare, mirror_upkeep
from iris_batch.foreach.folders import remove_folder
from iris_batch.foreach.git import GitFailed, run_or_raise, set_origin
from iris_batch.foreach.jobs import Cloned, Job, JobFailed
from iris_batch.foreach.limits import Limit
from iris_batch.foreach.mirrors import Mirrors
from iris_batch.foreach.retries import AskServer, Retries
from iris_batch.foreach.room import (
    NoRoom,
    no_room_for_mirrors,
    no_room_in_tmpdir,
    says_disk_is_full,
)
from iris_batch.git.errors import ReadError
from iris_batch.model import Notice, Say
from iris_batch.network.certificate_copies import CopyError
from iris_batch.reasons import advice

MANY_CLONES = 100

_UNUSABLE_FOLDER_NAMES = (".", "..", ".git")


class _Damaged(Exception):
    """Its text says what is wrong with the mirror."""


@dataclass(frozen=True, kw_only=True)
class Clones:
    """Each public method raises JobFailed."""

    retries: Retries
    mirrors: Mirrors | None
    fetch_count: int  # In the whole run.
    say: Say

    def fetch(self, job: Job, path: str, limit: Limit) -> Cloned:
        """Returns the up-to-date mirror, or else a bare clone at the path."""
        if self.mirrors is None:
            return self._clone(job, path, limit, no_room_in_tmpdir)
        if not self.mirrors.exists(job.github_id):
            return self._new_mirror(job, limit, damage=None)
        if job.is_restore:
            return self._new_mirror(job, limit, damage="it was no repository with branches")
        try:
            return self._update(job, self.mirrors.path(job.github_id), limit)
        except _Damaged as damage:
            return self._new_mirror(job, limit, str(damage))

    def working_copy(
        self, job: Job, cloned: Cloned, folder: str, limit: Limit
    ) -> tuple[str, Cloned]:
        """Returns the path of a working copy in the folder, and what it was made from."""
        name = job.words.name
        if name.lower() in _UNUSABLE_FOLDER_NAMES:
            name = job.github_id
        copy = os.path.join(folder, name)
        _require_default_branch(cloned)
        try:
            self._check_out(job, cloned, copy, limit)
        except NoRoom:
            raise
        except JobFailed:
            damage = mirror_upkeep.find_damage(cloned.path, limit) if self.mirrors else None
            if damage is None:
                raise
            remove_folder(copy)
            cloned = self._new_mirror(job, limit, damage)
            _require_default_branch(cloned)
            self._check_out(job, cloned, copy, limit)
        return copy, cloned

    def _new_mirror(self, job: Job, limit: Limit, damage: str | None) -> Cloned:
        assert self.mirrors
        with self.mirrors.scratch() as path:
            cloned = self._clone(job, path, limit, no_room_for_mirrors)
            # If the digest is another, the name may have passed to another repository.
            if job.is_restore and cloned.digest != job.change.before.digest:
                return cloned
            cloned = cloned._replace(path=self.mirrors.install(job.github_id, path))
        if damage:
            text = f"{job.change.name}: its mirror was damaged, and has been replaced ({damage})"
            self.say(Notice(text, is_warning=True))
        return cloned

    def _clone(self, job: Job, path: str, limit: Limit, no_room: Callable[[], NoRoom]) -> Cloned:
        # Protocol 0 saves one of a clone's five round trips, but lists every pull request's ref.
        # So it suits a whole organization, which is mostly small repositories, but not the
        # few busy ones of a usual night.
        protocol = 0 if self.fetch_count >= MANY_CLONES else 2

        def attempt(ask_server: AskServer) -> Cloned:
            with _noticing_full_disk(no_room):
                return bare.clone(ask_server, job.words.url, path, protocol, limit)

        return self._with_retries(attempt, job, limit)

    def _update(self, job: Job, mirror: str, limit: Limit) -> Cloned:
        @functools.cache
        def check_once() -> None:
            if damage := mirror_upkeep.find_damage(mirror, limit):
                raise _Damaged(damage)

        def attempt(ask_server: AskServer) -> Cloned:
            try:
                with _noticing_full_disk(no_room_for_mirrors):
                    return bare.fetch(ask_server, job.words.url, mirror, limit)
            except Exception as error:
                mirror_upkeep.remove_stale_files(mirror)
                if isinstance(error, GitFailed) and not error.http_status:
                    check_once()
                raise

        mirror_upkeep.restore_empty_folder(mirror)
        mirror_upkeep.remove_stale_files(mirror)
        if mirror_upkeep.has_empty_object(mirror):
            raise _Damaged("an object's file was empty")
        if job.has_failed_before:
            check_once()
        cloned = self._with_retries(attempt, job, limit)
        mirror_upkeep.run_maintenance(mirror, limit)
        return cloned

    def _with_retries(
        self, attempt: Callable[[AskServer], Cloned], job: Job, limit: Limit
    ) -> Cloned:
        try:
            return self.retries.run(attempt, job.words.url, limit)
        except ReadError as error:
            reason, detail = error.failure.reason, error.failure.detail
            # The advice for other reasons names flags that only `snapshot` has.
            remedy = f" - {advice(reason, detail)}" if error.failure.is_refusal else ""
            raise JobFailed(f"clone failed: {reason}", detail + remedy) from None

    def _check_out(self, job: Job, cloned: Cloned, copy: str, limit: Limit) -> None:
        # With hard links, a command that writes into the copy's objects would damage the mirror.
        links = ["--no-hardlinks"] if self.mirrors else []
        try:
            with _noticing_full_disk(no_room_in_tmpdir):
                run_or_raise(["clone", "--quiet", *links, "--", cloned.path, copy], limit)
                set_origin(f"{copy}/.git", job.words.url, limit)
        except GitFailed as error:
            raise JobFailed("checkout failed", error.own_words or error.failure.detail) from None


def _require_default_branch(cloned: Cloned) -> None:
    if not cloned.has_default_branch:
        raise JobFailed(
            "no default branch",
            "The server's HEAD names no branch, so there is nothing to check out. "
            "Choose a default branch in the repository's settings.",
        )


@contextlib.contextmanager
def _noticing_full_disk(no_room: Callable[[], NoRoom]) -> Iterator[None]:
    try:
        yield
    except GitFailed as error:
        if says_disk_is_full(error.own_words):
            raise no_room() from None
        raise
    except CopyError as error:
        if says_disk_is_full(str(error)):
            raise no_room_in_tmpdir() from None
        raise
