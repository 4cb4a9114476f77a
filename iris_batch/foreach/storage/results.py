"""The folder of `--results`, with one NAME@ID for each repository. Only the main thread uses it.

A result is replaced in two moves. In between, the earlier one has a hidden name that also ends
in @ID. `tidy` gives whatever ends in @ID the right name, so it also repairs a kill at that moment.
"""

import contextlib
import os
from collections import defaultdict

from iris_batch.baseline.record import Baseline
from iris_batch.baseline.replacement import explaining_errors
from iris_batch.changes.comparison import Comparison
from iris_batch.errors import failing_job_as
from iris_batch.foreach.storage.folder import SET_ASIDE, StorageFolder
from iris_batch.foreach.storage.new_result import NOT_STORED
from iris_batch.output import console
from iris_batch.process.folders import flush_to_disk, make_movable, remove_folder, unique_name
from iris_batch.views.todo import name_word

_EARLIER_PREFIX = ".iris-batch-earlier-"


class Results(StorageFolder):
    def __init__(self, folder: str) -> None:
        super().__init__(folder)
        self._names: dict[str, str] = {}  # Of the entries, by GitHub id.
        self._has_unflushed_changes = False

    def tidy(self, comparison: Comparison, after: Baseline) -> None:
        """Leaves each repository one result, under the name that it has after this snapshot."""
        with explaining_errors(self.folder, self.folder):
            names_by_id = defaultdict(list)
            for name in os.listdir(self.folder):
                if "@" in name:
                    names_by_id[name.rpartition("@")[2]].append(name)
            for github_id, names in names_by_id.items():
                if known := after.repositories.get(github_id):
                    self._keep_one(names, _entry_name(known.present_name, github_id), github_id)
                elif _is_dropped_as_gone(github_id, comparison):
                    for name in names:
                        self._move_aside(name, name)
        self.flush_to_disk()

    def replace(self, name: str, github_id: str, new_folder: str) -> None:
        """Moves a folder that is already on disk into place. Raises JobFailed."""
        entry, earlier = _entry_name(name, github_id), self._names.get(github_id)
        with failing_job_as(NOT_STORED, self._path(entry)):
            if earlier is None or not os.path.lexists(self._path(earlier)):
                self._rename(new_folder, entry)
            else:
                self._swap(earlier, new_folder, entry, github_id)
        self._names[github_id] = entry

    def set_aside(self, github_id: str) -> None:
        """Raises JobFailed."""
        name = self._names.get(github_id)
        if name and os.path.lexists(self._path(name)):
            with failing_job_as("result not set aside", f"{self._path(name)} or {SET_ASIDE}"):
                self._move_aside(name, name)

    def flush_to_disk(self) -> None:
        """Call it before the baseline says that a job is done. Raises UsageError."""
        if self._has_unflushed_changes:
            with explaining_errors(self.folder, self.folder):
                flush_to_disk(self.folder)
            self._has_unflushed_changes = False

    def _keep_one(self, names: list[str], right_name: str, github_id: str) -> None:
        def preference(name: str) -> tuple[bool, bool, float]:
            modified_at = os.lstat(self._path(name)).st_mtime
            return name == right_name, not name.startswith(_EARLIER_PREFIX), modified_at

        kept = names[0] if len(names) == 1 else max(names, key=preference)
        for name in names:
            if name.startswith(_EARLIER_PREFIX) and name != kept:
                self._move_aside(name, right_name)
            elif name != kept:
                place = self._move_aside(name, name)
                console.warn(f"{name} was a second result with that id, and is now {place}")
        if kept != right_name:
            self._rename(self._path(kept), right_name)
        self._names[github_id] = right_name

    def _swap(self, earlier: str, new_folder: str, entry: str, github_id: str) -> None:
        waiting = f"{unique_name(_EARLIER_PREFIX)}@{github_id}"
        self._rename(self._path(earlier), waiting)
        try:
            self._rename(new_folder, entry)
        except OSError:
            self._rename(self._path(waiting), earlier)
            raise
        # It is deleted in the staging folder, so that no half-deleted result is ever put back, and
        # so that the watchdog finishes the deletion after a kill.
        with contextlib.suppress(OSError):
            to_delete = os.path.join(self.staging, unique_name(_EARLIER_PREFIX))
            make_movable(self._path(waiting))
            os.rename(self._path(waiting), to_delete)
            remove_folder(to_delete)

    def _rename(self, path: str, name: str) -> None:
        self._has_unflushed_changes = True
        os.rename(path, self._path(name))

    def _move_aside(self, name: str, as_name: str) -> str:
        self._has_unflushed_changes = True
        return self.move_aside(name, as_name)

    def _path(self, name: str) -> str:
        return os.path.join(self.folder, name)


def _entry_name(repository: str, github_id: str) -> str:
    return f"{name_word(repository)}@{github_id}"


def _is_dropped_as_gone(github_id: str, comparison: Comparison) -> bool:
    """A new repository that is gone gets no removal job, since the baseline knows of no result.

    It can have one all the same, if a kill kept its first job from being saved.
    """
    return github_id in comparison.old.repositories and github_id not in comparison.new.excluded_ids
