"""Decides whether a command that has ended has failed, and says how."""

import os
import signal

from iris_batch import waits
from iris_batch.errors import JobFailed
from iris_batch.process.child import Exit
from iris_batch.text import clean, list_of

_MOST_PROGRAMS = 5
_LONGEST_REASON = 200
_BYTES_OF_REASON = 2**16  # Far more than is kept, so that no secret is cut before it is redacted.


def raise_if_failed(ending: Exit) -> None:
    if ending.status:
        raise JobFailed(_describe(ending.status))
    if ending.left_programs is not None:
        names = list_of([clean(name) for name in ending.left_programs], _MOST_PROGRAMS)
        they = f"They ({names})" if names else "They"
        raise JobFailed(
            "left processes running",
            f"{they} were ended {waits.WAITS.after_command:g} s after the command, so its result "
            "may be incomplete. Make the command wait for them, or end them itself.",
        )


def with_reason(failure: JobFailed, reason_file: str) -> JobFailed:
    """Adds the line that the command has written into that file, if it has."""
    try:
        # Neither a named pipe nor a link to another file may take its place.
        descriptor = os.open(reason_file, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW)
    except OSError:
        return failure
    try:
        text = os.read(descriptor, _BYTES_OF_REASON).decode("utf-8-sig", errors="replace")
    except OSError:
        return failure
    finally:
        os.close(descriptor)
    reason = clean(text.strip().partition("\n")[0], _LONGEST_REASON)
    if not reason:
        return failure
    return JobFailed(f"{failure.how}: {reason}", failure.detail, may_be_local=failure.may_be_local)


def _describe(status: int) -> str:
    if status > 0:
        return f"status {status}"
    try:
        return f"killed by {signal.Signals(-status).name}"
    except ValueError:
        return f"killed by signal {-status}"
