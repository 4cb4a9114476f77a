"""The errors that reach the user. Each message names the cause and the remedy."""

import errno
import signal

ENDING_SIGNALS = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP}


class IrisError(Exception):
    status = 1


class UsageError(IrisError):
    """A wrong argument, setting or input file."""

    status = 2


class CutShort(BaseException):
    """A signal or a timer. Not an Exception, so that no library takes it for its own."""


def deadline_passed(seconds: float) -> str:
    return f"the deadline of {seconds:g} s passed; raise --deadline or narrow the filters"


def refusal(error: BaseException) -> str | None:
    """What the machine refused, if that is what the error means."""
    code, text = getattr(error, "errno", None), str(error)
    if isinstance(error, MemoryError) or code == errno.ENOMEM or "failed to map segment" in text:
        return "the machine refuses more memory; free some, or raise its limit"
    if code in (errno.EMFILE, errno.ENFILE):
        what, limit = "open files", "ulimit -n"
    elif code == errno.EAGAIN or "start new thread" in text:
        what, limit = "threads or processes", "its limits on them and on memory"
    else:
        return None
    return f"the machine refuses more {what} ({text}); raise {limit}, or lower --parallelism"


def explain(error: BaseException) -> str:
    """One sentence for any error, in place of a traceback."""
    if isinstance(error, IrisError | CutShort):
        return str(error)
    return refusal(error) or f"unexpected {type(error).__name__}: {error}"
