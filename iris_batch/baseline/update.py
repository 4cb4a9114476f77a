"""Locks, reads and replaces a stored baseline, for every command that changes one."""

import contextlib
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from iris_batch.baseline.file import (
    DamagedBaseline,
    baseline_lines,
    is_foreach_running,
    read_baseline,
)
from iris_batch.baseline.record import Baseline
from iris_batch.baseline.replacement import Replacement, explaining_errors, replacing
from iris_batch.errors import UsageError
from iris_batch.output import console
from iris_batch.snapshot.lines import is_packed

DAMAGED_ENDING = ".damaged"


@dataclass
class BaselineUpdate:
    path: str
    before: Baseline
    _replacement: Replacement
    # What was written, and its first line, whose checksum tells it from any other version.
    written: tuple[Baseline, str] | None = None

    def write(self, after: Baseline) -> None:
        """Writes the draft that replaces the file when the `with` block ends without an error."""
        lines = baseline_lines(after)
        self._replacement.write(lines)
        self.written = after, lines[0]


@contextlib.contextmanager
def updating(
    path: str,
    on_wait: Callable[[], None] = lambda: None,
    read: Callable[[str], Baseline] = read_baseline,
) -> Iterator[BaselineUpdate]:
    """Locks and reads the baseline. `on_wait` is called if another update holds the lock.

    Beside a running `foreach`, it may change only marks and snoozes.
    """
    check_path_for_update(path)
    with replacing(path, on_wait) as replacement:
        before = read(path)
        if before.is_snapshot:
            raise UsageError(
                f"{path} is a snapshot, and an update would destroy it. "
                f"Start a baseline from it: iris-batch diff --baseline NEW_FILE {path} --update"
            )
        yield BaselineUpdate(path, before, replacement)


@contextlib.contextmanager
def updating_between_runs(
    path: str, on_wait: Callable[[], None] = lambda: None
) -> Iterator[BaselineUpdate]:
    """Is like `updating`, for a change that the jobs of a running `foreach` could contradict."""

    with updating(path, on_wait) as update:
        # It is asked under the lock, so a foreach that starts later waits for this update.
        if is_foreach_running(path):
            raise UsageError(
                f"foreach is running on {path}, and its jobs may still change any result, so "
                "nothing was changed. Try again when it has ended."
            )
        yield update


def say_waiting(path: str) -> None:
    console.say(f"waiting for another update of {path}")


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
