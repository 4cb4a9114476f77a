"""What a person sees on stderr during a cycle: notices, and a bar or an occasional line."""

import contextlib
import os
import sys
import threading
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, NoReturn

from iris_batch.cli.outlet import Outlet, OutputError
from iris_batch.text import TOKEN_VARIABLES, clean

if TYPE_CHECKING:
    from tqdm import tqdm

    from iris_batch.snapshot.records import Tally

LINE_SECONDS = 10
_BAR_SECONDS = 0.1
_BAR_FORMAT = (
    "{desc}: {percentage:3.0f}%|{bar}| {n_fmt}/{total_fmt}{postfix} [{elapsed}<{remaining}]"
)


def say(text: str) -> None:
    with contextlib.suppress(OSError):
        os.write(2, _line(text).encode(errors="replace"))


def inert(text: str) -> str:
    for variable in TOKEN_VARIABLES:
        text = clean(text, os.environ.get(variable, "").strip(), limit=900)
    return text


def _line(text: str) -> str:
    # The prefix also keeps foreign text from the start of a line, where Actions obeys `::`.
    return f"iris-batch: {inert(text)}\n"


class _Stderr:
    """A file for tqdm. Closed, full or stalled, it costs the messages and never the snapshot."""

    def __init__(self) -> None:
        self.encoding = sys.stderr and sys.stderr.encoding
        self.outlet = Outlet(2)

    def fileno(self) -> int:
        return 2

    def write(self, text: str) -> None:
        with contextlib.suppress(OSError, OutputError):
            self.outlet.write(text)

    def flush(self) -> None:
        """`write` has sent all that can be sent."""


class Console:
    def __init__(self, organization: str, progress: bool | None) -> None:
        self._stderr = _Stderr()
        has_bar = os.isatty(2) if progress is None else progress
        self._bar = _bar(organization, self._stderr) if has_bar else None
        self._prints_lines = progress is None
        self._shares_screen = os.isatty(1)
        self._shown = time.monotonic()

    def say(self, text: str) -> None:
        if self._bar is not None:
            self._bar.clear()
        self._stderr.write(_line(text))

    def make_way_for_record(self) -> None:
        if self._bar is not None and self._shares_screen:
            self._bar.clear()

    def show(self, tally: "Tally", *, at_once: bool = False) -> None:
        now = time.monotonic()
        interval = LINE_SECONDS if self._bar is None else _BAR_SECONDS
        if now - self._shown < interval and not at_once:
            return
        self._shown = now
        failed = len(tally.failures)
        done = tally.served.total() + len(tally.excluded_ids) + failed
        total = max(tally.expected or 0, tally.listed)
        if self._bar is not None:
            self._bar.n, self._bar.total = done, total or None
            self._bar.set_postfix_str(f"{failed} failed")
        elif self._prints_lines and not at_once:
            self.say(f"{done} of {total or '?'} repositories done, {failed} failed")

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
            self._bar = None

    def drain(self, interrupted: Callable[[], object]) -> None:
        with contextlib.suppress(OSError, OutputError):
            self._stderr.outlet.drain(interrupted)


def _bar(organization: str, file: _Stderr) -> "tqdm[NoReturn]":
    from tqdm import tqdm  # Only a terminal pays for the import.

    tqdm.monitor_interval = 0  # No thread before the workers are forked.
    tqdm.set_lock(threading.RLock())  # Its own lock can start a helper process.
    return tqdm(desc=organization, file=file, bar_format=_BAR_FORMAT, dynamic_ncols=True)
