"""How far a cycle has come: a bar, or an occasional line."""

import contextlib
import os
import sys
import threading
import time
from collections.abc import Iterator
from typing import Any

from iris_batch.cli import console
from iris_batch.model import Notice
from iris_batch.snapshot.records import Tally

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


class Progress:
    def __init__(self, tally: Tally, is_quiet: bool) -> None:
        wanted = False if is_quiet else tally.settings.progress
        self._tally = tally
        self._prints_lines = wanted is None
        self._shares_screen = os.isatty(1)
        self._shown = time.monotonic()
        self._bar: Any = None
        if os.isatty(2) if wanted is None else wanted:
            with self._drawing():
                self._bar = _bar(tally.organization)

    def notify(self, notice: Notice) -> None:
        self._clear()
        console.notify(notice)

    def make_way_for_record(self) -> None:
        if self._shares_screen:
            self._clear()

    def show(self) -> None:
        now = time.monotonic()
        interval = LINE_SECONDS if self._bar is None else _BAR_SECONDS
        if not console.has_caught_up() or now - self._shown < interval:
            return
        self._shown = now
        if self._bar is not None:
            self._draw()
        elif self._prints_lines:
            done, total, remark = self._state()
            console.say(f"{done} of {total or '?'} repositories done, {remark}")

    def close(self) -> None:
        if self._bar is not None:
            self._draw()
        if self._bar is not None:
            with self._drawing():
                self._bar.close()
        self._bar = None

    def _state(self) -> tuple[int, int, str]:
        tally, failed = self._tally, len(self._tally.failures)
        done = tally.served.total() + len(tally.excluded_ids) + failed
        remark = f"{failed} failed, paused" if tally.is_paused else f"{failed} failed"
        return done, max(tally.expected or 0, tally.listed), remark

    def _draw(self) -> None:
        done, total, remark = self._state()
        with self._drawing():
            self._bar.n, self._bar.total = done, total or None
            self._bar.set_postfix_str(remark)

    def _clear(self) -> None:
        if self._bar is not None:
            with self._drawing():
                self._bar.clear()

    @contextlib.contextmanager
    def _drawing(self) -> Iterator[None]:
        """A TQDM_ variable can make any call fail."""
        try:
            yield
        except Exception as error:
            self._bar = None
            console.warn(f"no progress bar ({error}); check the TQDM_ variables")


def _bar(organization: str) -> Any:
    from tqdm import tqdm  # Only a terminal pays for the import.

    tqdm.monitor_interval = 0  # No thread before the workers are forked.
    tqdm.set_lock(threading.RLock())  # Its own lock can start a helper process.
    file: Any = _Stderr()
    return tqdm(desc=organization, file=file, bar_format=_BAR_FORMAT, dynamic_ncols=True)
