"""The errors that reach the user. Each message names the cause and the remedy."""

import contextlib
import errno
import os
import signal
import traceback
from collections.abc import Iterator
from typing import Literal

from iris_batch.text import clean

ENDING_SIGNALS = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP}
FULL_DISK = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)

_PACKAGE = os.path.dirname(__file__)
_MESSAGE_LIMIT = 120  # So that the place still fits into a failure's detail.

# What `snapshot --error-kind` writes, so that a script can choose a remedy.
ErrorKind = Literal["none", "usage", "access", "other"]


class IrisError(Exception):
    status = 1
    kind: ErrorKind = "other"


class UsageError(IrisError):
    """An argument, a setting or an input file is wrong."""

    status = 2
    kind = "usage"


class DiskIsFull(UsageError):
    """A file of ours cannot be written for lack of room."""


class OutputError(IrisError):
    """stdout cannot be written."""

    def __init__(self, error: OSError) -> None:
        super().__init__(
            f"cannot write the output ({error.strerror}), so it is cut off. "
            "Make room, or write elsewhere."
        )


class ServerIsDown(IrisError):
    """Waiting for the server has not helped. No more jobs start, but running ones may finish."""


class JobFailed(Exception):
    """The work of `foreach` on one repository has failed. The run goes on."""

    def __init__(self, how: str, detail: str = "", *, may_be_local: bool = False) -> None:
        super().__init__(how)
        self.how = how  # A few words, which the baseline keeps.
        self.detail = detail  # For stderr. It may quote the server.
        # Neither the server nor the command has said no, so the cause may be on this machine.
        self.may_be_local = may_be_local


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


@contextlib.contextmanager
def failing_job_as(how: str, what: str) -> Iterator[None]:
    """Turns an error in writing `what` into the failure of one job."""
    try:
        yield
    except OSError as error:
        if explain_resource_limit(error):
            raise
        detail = f"Cannot write {what}: {error.strerror}. Check the room and the permissions there."
        raise JobFailed(how, detail, may_be_local=True) from error


def explain(error: BaseException) -> str:
    """Returns one sentence for any error, to print in place of a traceback."""
    if isinstance(error, IrisError | CutShort):
        return str(error)
    if isinstance(error, ModuleNotFoundError):
        return f"the Python module {error.name} is missing: run `make install` or `pip install .`"
    if message := explain_resource_limit(error):
        return message
    what = f"unexpected {type(error).__name__}: {clean(str(error), _MESSAGE_LIMIT)}"
    return f"{what}{_place_of(error)}; IRIS_DEBUG=1 shows the traceback"


def exit_status(error: BaseException, for_unexpected: int = 1) -> int:
    if isinstance(error, BrokenPipeError):
        return 141
    if isinstance(error, ModuleNotFoundError):
        return 2
    return error.status if isinstance(error, IrisError) else for_unexpected


def traceback_of(error: BaseException | None) -> str | None:
    """Returns the traceback if the error is a bug. It may hold secrets."""
    if error is None or isinstance(error, IrisError | CutShort) or explain_resource_limit(error):
        return None
    return "".join(traceback.format_exception(error))


def _place_of(error: BaseException) -> str:
    """Names the line that raised the error, and our own last line if that one is a library's."""
    frames = traceback.extract_tb(error.__traceback__)
    if not frames:
        return ""
    own_frames = [frame for frame in frames if frame.filename.startswith(_PACKAGE + os.sep)]
    place = f" at {_file_and_line(frames[-1])}"
    if own_frames and own_frames[-1] is not frames[-1]:
        place += f", called from {_file_and_line(own_frames[-1])}"
    return place


def _file_and_line(frame: traceback.FrameSummary) -> str:
    if frame.filename.startswith(_PACKAGE + os.sep):
        return f"iris_batch{frame.filename.removeprefix(_PACKAGE)}:{frame.lineno}"
    return f"{os.sep.join(frame.filename.split(os.sep)[-2:])}:{frame.lineno}"


def kind_of(error: BaseException) -> ErrorKind:
    return error.kind if isinstance(error, IrisError) else "other"
