"""Writes messages to stderr, from any thread.

If stderr is closed, full or not read, only the messages are lost.
"""

import contextlib
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from iris_batch.errors import OutputError
from iris_batch.model import Notice
from iris_batch.output.outlet import outlet
from iris_batch.secrets import redact
from iris_batch.text import clean

_USUAL_LIMIT = 900

_is_quiet = False


@dataclass(frozen=True)
class Messages:
    warnings: list[str]
    errors: list[str]


_collectors: list[Messages] = []


@contextlib.contextmanager
def collecting() -> Iterator[Messages]:
    """Also keeps the warnings and the errors that are printed during the block."""
    _collectors.append(Messages([], []))
    try:
        yield _collectors[-1]
    finally:
        _collectors.pop()


def set_quiet(is_quiet: bool) -> None:
    global _is_quiet
    _is_quiet = is_quiet


def is_quiet() -> bool:
    return _is_quiet


def one_line(text: str, limit: int = _USUAL_LIMIT) -> str:
    """Makes the text safe to print, within the length of a message."""
    return clean(text, limit)


def say(text: str) -> None:
    """Prints a message that --quiet leaves out."""
    if not _is_quiet:
        _print(text)


def warn(text: str, limit: int = _USUAL_LIMIT) -> None:
    for collector in _collectors:
        collector.warnings.append(one_line(text, limit))
    _print(f"warning: {text}", limit=limit)


def error(text: str) -> None:
    for collector in _collectors:
        collector.errors.append(one_line(text))
    _print(text)


def notify(notice: Notice) -> None:
    if notice.is_warning:
        warn(notice.text)
    else:
        say(notice.text)
    show_traceback(notice.traceback)


def show_traceback(traceback: str | None) -> None:
    """Prints it only if IRIS_DEBUG asks for it."""
    if traceback and os.environ.get("IRIS_DEBUG", "").strip() not in ("", "0"):
        for line in redact(traceback).splitlines():  # As a whole, since a key spans many lines.
            _print(line, indent=len(line) - len(line.lstrip(" ")))


def write(text: str) -> None:
    with contextlib.suppress(OSError, OutputError):
        outlet(2).write(text)


def show_status(text: str) -> None:
    with contextlib.suppress(OSError, OutputError):
        outlet(2).show_status(text)


def flush() -> bool:
    """Writes what stderr takes without waiting, and returns whether that was everything."""
    with contextlib.suppress(OSError, OutputError):
        return outlet(2).flush()
    return False


def finish(is_interrupted: Callable[[], bool]) -> None:
    """Writes what is left. It waits for a slow consumer only if stdout goes to the same place."""
    with contextlib.suppress(OSError, OutputError):
        if outlet(2) is outlet(1):
            outlet(2).drain(is_interrupted)
        else:
            outlet(2).flush_before_exit()


def _print(text: str, indent: int = 0, limit: int = _USUAL_LIMIT) -> None:
    # The prefix also keeps foreign text from the start of a line, where Actions obeys `::`.
    write(f"iris-batch: {' ' * indent}{one_line(text, limit)}\n")
