"""Shows how far a cycle has come, as a bar or as an occasional line."""

import os
import time

from iris_batch.model import Progress
from iris_batch.output import console
from iris_batch.output.bar import Bar

LINE_SECONDS = 10
_BAR_FORMAT = (
    "{desc}: {percentage:3.0f}%|{bar}| {n_fmt}/{total_fmt}{postfix} [{elapsed}<{remaining}]"
)


class ProgressDisplay:
    """Shows progress inside a `with` block. `setting` is the value of --progress."""

    def __init__(self, organization: str, setting: bool | None) -> None:
        self._organization = organization
        self._wants_bar = os.isatty(2) if setting is None else setting
        self._wants_lines = setting is None
        self._last_line_at = time.monotonic()
        self._progress = Progress()
        self._bar: Bar | None = None

    def __enter__(self) -> None:
        if self._wants_bar:
            self._bar = Bar(_BAR_FORMAT, self._organization)

    def __exit__(self, *_: object) -> None:
        if self._bar:
            self._bar.finish(self._progress.done, self._progress.total, self._remark())

    def update(self, progress: Progress) -> None:
        self._progress = progress
        if not console.flush():
            return
        if self._bar:
            if self._bar.is_due():
                self._bar.draw(progress.done, progress.total, self._remark())
        elif self._wants_lines and time.monotonic() - self._last_line_at >= LINE_SECONDS:
            self._last_line_at = time.monotonic()
            total = progress.total or "?"
            console.say(f"{progress.done} of {total} repositories done, {self._remark()}")

    def _remark(self) -> str:
        failed = f"{self._progress.failed} failed"
        return f"{failed}, paused" if self._progress.is_paused else failed
