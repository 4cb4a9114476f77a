"""Shows how far a cycle has come, as a bar or as an occasional line."""

import contextlib
import os
import sys
import threading
import time
from collections.abc import Iterator
from typing import Any

from iris_batch.model import Notice
from iris_batch.output import console
from iris_batch.result import Progress

LINE_SECONDS = 10
_BAR_SECONDS = 0.1
_BAR_FORMAT = (
    "{desc}: {percentage:3.0f}%|{bar}| {n_fmt}/{total_fmt}{postfix} [{elapsed}<{remaining}]"
)


class _Stderr:
    """A file for tqdm."""

    encoding = sys.stderr and sys.stderr.encoding
    write = staticmethod(console.write)

    def fileno(self) -> int:
        return 2


class ProgressDisplay:
    """Shows progress inside a `with` block. `setting` is the value of --progress."""

    def __init__(self, organization: str, setting: bool | None) -> None:
        self._organization = organization
        self._wants_bar = os.isatty(2) if setting is None else setting
        self._wants_lines = setting is None
        self._shares_screen = os.isatty(1)
        self._shown_at = time.monotonic()
        self._progress = Progress()
        self._bar: Any = None

    def __enter__(self) -> None:
        if self._wants_bar:
            with self._drawing():
                self._bar = _bar(self._organization)

    def __exit__(self, *_: object) -> None:
        self._draw()
        if self._bar is not None:
            with self._drawing():
                self._bar.close()
        self._bar = None

    def notify(self, notice: Notice) -> None:
        self._clear()
        console.notify(notice)

    def make_way_for_record(self) -> None:
        if self._shares_screen:
            self._clear()

    def update(self, progress: Progress) -> None:
        self._progress = progress
        now = time.monotonic()
        interval = LINE_SECONDS if self._bar is None else _BAR_SECONDS
        if not console.has_caught_up() or now - self._shown_at < interval:
            return
        self._shown_at = now
        if self._bar is not None:
            self._draw()
        elif self._wants_lines:
            total = progress.total or "?"
            console.say(f"{progress.done} of {total} repositories done, {self._remark()}")

    def _remark(self) -> str:
        failed = f"{self._progress.failed} failed"
        return f"{failed}, paused" if self._progress.is_paused else failed

    def _draw(self) -> None:
        if self._bar is not None:
            with self._drawing():
                self._bar.n = self._progress.done
                self._bar.total = self._progress.total or None
                self._bar.set_postfix_str(self._remark())

    def _clear(self) -> None:
        if self._bar is not None:
            with self._drawing():
                self._bar.clear()

    @contextlib.contextmanager
    def _drawing(self) -> Iterator[None]:
        """Drops the bar if a call fails, which a TQDM_ variable can cause."""
        try:
            yield
        except Exception as error:
            self._bar = None
            console.warn(f"no progress bar ({error}); check the TQDM_ variables")


def _bar(organization: str) -> Any:
    from tqdm import tqdm  # Only a terminal pays for the import.

    tqdm.monitor_interval = 0  # It needs no thread of its own.
    tqdm.set_lock(threading.RLock())  # Its own lock can start a helper process.
    file: Any = _Stderr()
    return tqdm(desc=organization, file=file, bar_format=_BAR_FORMAT, dynamic_ncols=True)
