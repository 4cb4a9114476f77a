"""Messages on stderr. Closed, full or stalled, it costs the messages and never the snapshot."""

import contextlib
from collections.abc import Callable

from iris_batch.cli.outlet import OutputError, outlet
from iris_batch.text import clean


def inert(text: str) -> str:
    return clean(text, limit=900)


def say(text: str) -> None:
    # The prefix also keeps foreign text from the start of a line, where Actions obeys `::`.
    write(f"iris-batch: {inert(text)}\n")


def write(text: str) -> None:
    with contextlib.suppress(OSError, OutputError):
        outlet(2).write(text)


def has_caught_up() -> bool:
    with contextlib.suppress(OSError, OutputError):
        return outlet(2).flush()
    return False


def finish(interrupted: Callable[[], object]) -> None:
    """Only a consumer of stdout is worth waiting for."""
    with contextlib.suppress(OSError, OutputError):
        if outlet(2) is outlet(1):
            outlet(2).drain(interrupted)
        else:
            outlet(2).leave()
