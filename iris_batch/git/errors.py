"""Turns an HTTP status, or what git printed, into a failure with a reason."""

import re

from iris_batch import reasons
from iris_batch.errors import IrisError
from iris_batch.model import Failure, Reply
from iris_batch.network.headers import retry_after

REF_LIST_LIMIT = 32 * 2**20
TOO_MANY_REFS = Failure(
    "unknown",
    f"the list of refs is over the limit of {REF_LIST_LIMIT // 2**20} MiB; exclude the repository",
    is_final=True,
)

# These words mean `throttled` under any status.
_THROTTLED = re.compile(r"rate-limited due|rate limit|too many requests|temporarily limiting", re.I)
_STATUS = re.compile(r"(?:returned error:|RPC failed; HTTP) ([3-5]\d\d)")


class ReadError(IrisError):
    """A read failed. The failure's detail may quote the server, so clean it before showing it."""

    def __init__(self, failure: Failure, http_status: int | None = None) -> None:
        super().__init__(failure.reason)
        self.failure = failure
        self.http_status = http_status


class GitGaveUp(ReadError):
    """git ended by itself with an error. One that was killed raises a plain ReadError."""

    def __init__(self, failure: Failure, http_status: int | None, own_words: str) -> None:
        super().__init__(failure, http_status)
        self.own_words = own_words  # What git said, without what it relayed from the server.


def reply_error(reply: Reply) -> ReadError:
    is_text = reply.headers.get("content-type", "").startswith("text/plain")
    message = reply.body[:4096].decode(errors="replace") if is_text else ""
    return _status_error(reply.status, message, retry_after(reply.headers))


def git_error(stderr: str, returncode: int) -> ReadError:
    lines = [line for line in stderr.split("\n") if " packet: " not in line]
    relayed = [line.removeprefix("remote:") for line in lines if line.startswith("remote:")]
    own = "\n".join(line for line in lines if not line.startswith("remote:")).strip()
    error = _error_for(own, " ".join(relayed).strip(), returncode)
    was_killed = returncode < 0
    if was_killed:
        return error
    return GitGaveUp(error.failure, error.http_status, own)


def _error_for(own: str, relayed: str, returncode: int) -> ReadError:
    """The server chose the words that git relays, so git's own words decide."""
    if status := _STATUS.search(own):
        return _status_error(int(status[1]), relayed)
    if cause := reasons.connection_cause(own):
        detail = f"{cause.remedy}: {own}"
        return ReadError(Failure("network", detail, is_final=cause.is_final, cause=cause))
    if re.search(r"[Oo]ut of memory", own):
        detail = f"git ran out of memory: the machine allows too little, or {TOO_MANY_REFS.detail}"
        return ReadError(Failure("unknown", detail, is_final=True))
    detail = f"{relayed} {own}".strip() or f"git ended with status {returncode} and no message"
    reason = "throttled" if _THROTTLED.search(detail) else reasons.reason_for_git_message(own)
    return ReadError(_failure(reason, detail))


def refuse_if_not_git(has_refs: bool, packet_trace: str) -> None:
    if not has_refs and " packet: " not in packet_trace:
        raise ReadError(Failure("server", "the reply is not git's; a proxy may have answered"))


def unusable_reply(detail: str) -> ReadError:
    return ReadError(Failure("server", detail, is_about_repository=True))


def _status_error(status: int, message: str, wait: float | None = None) -> ReadError:
    reason = reasons.reason_for_status(status)
    if _THROTTLED.search(message) or (status == 403 and wait is not None):
        reason = "throttled"
    if status == 407:
        cause = reasons.PROXY_REFUSAL
        failure = Failure(reason, f"{cause.remedy} (HTTP 407)", is_final=True, cause=cause)
        return ReadError(failure, status)
    detail = f"HTTP {status}: {message}" if message else f"HTTP {status}"
    if reasons.NO_CONTENTS in message:
        detail += " (the token lacks the permission Contents: read)"
    return ReadError(_failure(reason, detail, wait), status)


def _failure(reason: reasons.ReasonName, detail: str, wait: float | None = None) -> Failure:
    cause = reasons.blocking_cause(reason, detail)
    return Failure(reason, detail, is_final=cause is not None, retry_after=wait, cause=cause)
