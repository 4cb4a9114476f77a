"""The progress bar of `snapshot` and `foreach`. tqdm formats it, and stderr's outlet places it.

If tqdm wrote it too, a terminal that is not read would stall the work and the handling of signals.
"""

import contextlib
import os
import sys
import time

from iris_batch import packages
from iris_batch.output import console

_SECONDS_BETWEEN_DRAWINGS = 0.1
_USUAL_WIDTH = 80


class Bar:
    def __init__(self, bar_format: str, title: str = "") -> None:
        with contextlib.suppress(ValueError):  # A wrong TQDM_ variable, as in `_text`.
            packages.require("tqdm")
        self._bar_format = bar_format
        self._title = title
        self._began = time.monotonic()
        self._drawn_at = 0.0

    def is_due(self) -> bool:
        return time.monotonic() - self._drawn_at >= _SECONDS_BETWEEN_DRAWINGS

    def draw(self, done: int, total: int, remark: str) -> None:
        self._drawn_at = time.monotonic()
        console.show_status(self._text(done, total, remark))

    def finish(self, done: int, total: int, remark: str) -> None:
        """Leaves the bar on the screen as an ordinary line."""
        console.write(self._text(done, total, remark) + "\n")

    def _text(self, done: int, total: int, remark: str) -> str:
        try:
            from tqdm import tqdm  # Only a terminal pays for the import.
        except ValueError:  # It rejects a wrong TQDM_ variable, which must cost only the bar.
            return f"{done}/{total}, {remark}".rstrip()
        columns = os.get_terminal_size(2).columns if os.isatty(2) else 0
        return tqdm.format_meter(
            done,
            total,
            elapsed=time.monotonic() - self._began,
            ncols=max(columns or _USUAL_WIDTH, 2) - 1,  # A full line would wrap on some terminals.
            prefix=self._title,
            ascii=not (sys.stderr and sys.stderr.encoding == "utf-8"),
            bar_format=self._bar_format,
            postfix=remark,
        ).rstrip()
