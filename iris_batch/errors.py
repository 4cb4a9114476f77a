"""The errors that reach the user. Each message names the cause and the remedy."""

import errno
import signal
from typing import Literal

ENDING_SIGNALS = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP}

# What `snapshot --error-kind` writes, so that a script can choose a remedy.
ErrorKind = Literal["none", "usage", "access", "other"]


class IrisError(Exception):
    status = 1
    kind: ErrorKind = "other"


class UsageError(IrisError):
    """An argument, a setting or an input file is wrong."""

    status = 2
    kind = "usage"


class OutputError(IrisError):
    """stdout cannot be written."""

    def __init__(self, error: OSError) -> None:
        super().__init__(
            f"cannot write the output ({error.strerror}), so it is cut off. "
            "Make room, or write elsewhere."
        )


class CutShort(BaseException):
    """A signal came or a time limit passed. It is no Exception, so that no library catches it."""


def deadline_message(seconds: float) -> str:
    return f"the deadline of {seconds:g} s passed; raise --deadline or narrow the filters"


def explain_resource_limit(error: BaseException) -> str | None:
    """Returns a message if the error means that the machine ran out of something."""
    code, text = getattr(error, "errno", None), str(error)
    if isinstance(error, MemoryError) or code == errno.ENOMEM or "failed to map segment" in text:
        return "the machine refuses more memory; free some, or raise its limit"
    if code in (errno.EMFILE, errno.ENFILE):
        what, limit = "open files", "ulimit -n"
    elif code == errno.EAGAIN or "start new thread" in text:
        what, limit = "threads or processes", "its limits on them and on memory"
    else:
        return None
    return (
        f"the machine refuses more {what} ({text}); raise {limit}, or lower --parallelism or --jobs"
    )


def explain(error: BaseException) -> str:
    """Returns one sentence for any error, to print in place of a traceback."""
    if isinstance(error, IrisError | CutShort):
        return str(error)
    return explain_resource_limit(error) or f"unexpected {type(error).__name__}: {error}"


def kind_of(error: BaseException) -> ErrorKind:
    return error.kind if isinstance(error, IrisError) else "other"
