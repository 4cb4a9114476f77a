"""Locks, reads and replaces a stored baseline, for every command that changes one."""

import contextlib
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from iris_batch.baseline.file import DamagedBaseline, baseline_lines, read_baseline
from iris_batch.baseline.record import Baseline
from iris_batch.baseline.replacement import Replacement, explaining_errors, replacing
from iris_batch.errors import UsageError
from iris_batch.snapshot.lines import is_packed

DAMAGED_ENDING = ".damaged"


@dataclass(frozen=True)
class BaselineUpdate:
    before: Baseline
    _replacement: Replacement

    def write(self, after: Baseline) -> str:
        """Writes the draft that replaces the file when the `with` block ends without an error.

        Returns the first line, whose checksum tells this version of the file from any other.
        """
        lines = baseline_lines(after)
        self._replacement.write(lines)
        return lines[0]


@contextlib.contextmanager
def updating(
    path: str,
    on_wait: Callable[[], None] = lambda: None,
    read: Callable[[str], Baseline] = read_baseline,
) -> Iterator[BaselineUpdate]:
    """Locks and reads the baseline. `on_wait` is called if another update holds the lock."""
    check_path_for_update(path)
    with replacing(path, on_wait) as replacement:
        before = read(path)
        if before.is_snapshot:
            raise UsageError(
                f"{path} is a snapshot, and an update would destroy it. "
                f"Start a baseline from it: iris-batch diff --baseline NEW_FILE {path} --update"
            )
        yield BaselineUpdate(before, replacement)


def set_aside_if_damaged(path: str) -> str | None:
    """Renames a damaged baseline, and returns what was wrong. Any other error is raised."""
    check_path_for_update(path)
    with replacing(path, on_wait=lambda: None):
        try:
            read_baseline(path)
        except DamagedBaseline as error:
            target = os.path.realpath(path)
            with explaining_errors(path, os.path.dirname(target)):
                os.replace(target, target + DAMAGED_ENDING)
            return error.problem
    return None


def check_path_for_update(path: str) -> None:
    if path in ("", "-"):
        raise UsageError("the baseline must be a file to be updated: name it with --baseline FILE.")
    if is_packed(path):
        raise UsageError("a baseline is written as plain text: name one that is not .gz or .zip.")
