"""The progress bar of `snapshot` and `foreach`. tqdm formats it, and stderr's outlet places it."""

import contextlib
import os
import sys
import threading
import time
from collections.abc import Iterator
from typing import Any

from iris_batch.output import console

_SECONDS_BETWEEN_DRAWINGS = 0.1
_USUAL_WIDTH = 80


class _Nowhere:
    """A file for tqdm, which chooses its characters by the encoding."""

    encoding = sys.stderr and sys.stderr.encoding

    def write(self, text: str) -> None:
        pass


class Bar:
    def __init__(self, bar_format: str, title: str = "") -> None:
        self._drawn_at = 0.0
        self._tqdm: Any = None
        with self._dropped_if_it_fails():
            from tqdm import tqdm  # Only a terminal pays for the import.

            tqdm.monitor_interval = 0  # It needs no thread of its own.
            tqdm.set_lock(threading.RLock())  # Its own lock can start a helper process.
            file: Any = _Nowhere()
            self._tqdm = tqdm(desc=title, file=file, bar_format=bar_format)

    def is_due(self) -> bool:
        return time.monotonic() - self._drawn_at >= _SECONDS_BETWEEN_DRAWINGS

    def draw(self, done: int, total: int, remark: str) -> None:
        self._drawn_at = time.monotonic()
        if text := self._text(done, total, remark):
            console.show_status(text)

    def finish(self, done: int, total: int, remark: str) -> None:
        """Leaves the bar on the screen as an ordinary line."""
        if text := self._text(done, total, remark):
            console.write(f"{text}\n")

    def _text(self, done: int, total: int, remark: str) -> str | None:
        if self._tqdm is None or self._tqdm.disable:
            return None
        with self._dropped_if_it_fails():
            self._tqdm.n, self._tqdm.total = done, total or None
            self._tqdm.ncols = _screen_width() - 1  # A full line would wrap on some terminals.
            self._tqdm.set_postfix_str(remark, refresh=False)
            return str(self._tqdm).rstrip()
        return None

    @contextlib.contextmanager
    def _dropped_if_it_fails(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._tqdm = None
            console.warn(f"no progress bar ({error}); check the TQDM_ variables")


def _screen_width() -> int:
    try:
        return max(os.get_terminal_size(2).columns or _USUAL_WIDTH, 2)
    except OSError:
        return _USUAL_WIDTH
