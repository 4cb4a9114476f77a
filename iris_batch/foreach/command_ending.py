"""Decides whether a command that has ended has failed, and says how."""

import signal

from iris_batch import waits
from iris_batch.errors import JobFailed
from iris_batch.process.child import Exit


def raise_if_failed(ending: Exit) -> None:
    if ending.status:
        raise JobFailed(_describe(ending.status))
    if ending.has_left_processes:
        raise JobFailed(
            "left processes running",
            f"They were ended {waits.WAITS.after_command:g} s after the command, so its result "
            "may be incomplete. Make the command wait for them, or end them itself.",
        )


def _describe(status: int) -> str:
    if status > 0:
        return f"status {status}"
    try:
        return f"killed by {signal.Signals(-status).name}"
    except ValueError:
        return f"killed by signal {-status}"
