"""Tells a temporary failure of a load or a save from a final one, and finds the remedy."""

import re

from iris_batch.errors import IrisError
from iris_batch.git.errors import ReadError
from iris_batch.github.errors import ALLOW_LIST_WORDS
from iris_batch.process.limits import TimeIsUp
from iris_batch.text import clean

_LONGEST_QUOTE = 500
_TOO_LARGE = re.compile(r"HTTP 413|GH001|exceeds .*(size|limit)|size quota|No space left", re.I)
_TEMPORARY = re.compile(r"Unable to determine if workflow can be|Internal Server Error|\(failure\)")
_SMALLER = "Write smaller results, or let your command store the large ones elsewhere."


class FolderError(IrisError):
    """The job's folder cannot be loaded or saved."""


def is_temporary(error: ReadError) -> bool:
    detail = error.failure.detail
    if _TEMPORARY.search(detail):
        return True
    is_refused = "rejected]" in detail or _TOO_LARGE.search(detail)
    return error.failure.may_be_an_outage and not is_refused


def explain_failure(error: ReadError | TimeIsUp, verb: str) -> str:
    """`verb` is load or save."""
    if isinstance(error, TimeIsUp):
        return f"it took too long. Check GitHub's status. If that is fine: {_SMALLER}"
    # That remark is for the token that reads the organization, and not for the job's own.
    detail = error.failure.detail.partition(" (the token lacks the permission")[0]
    return f'{_cause_and_remedy(error, verb)} git said: "{clean(detail, _LONGEST_QUOTE)}"'


def _cause_and_remedy(error: ReadError, verb: str) -> str:
    detail = error.failure.detail
    if ALLOW_LIST_WORDS in detail:
        return "an IP allow list refuses this runner. Use a runner whose address is on that list."
    if _TOO_LARGE.search(detail):
        return f"it is too large. {_SMALLER}"
    if error.failure.is_refusal:
        level = "write" if verb == "save" else "read"
        return f"the job's token may not {level} it. Give the job `permissions: contents: {level}`."
    if is_temporary(error):
        return "the server keeps failing. Check GitHub's status, and run again."
    if "rejected]" in detail:
        return "the server refuses it. Check the repository's push rules, and what it may not hold."
    return "git has failed. Remove the cause that it names, and run again."
