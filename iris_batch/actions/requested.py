"""Runs the commands of the input `requests` on the baseline in the current folder."""

import re
import shlex

from iris_batch.actions.state import BASELINE
from iris_batch.cli.main import main
from iris_batch.output import console
from iris_batch.process.interruption import Interruption
from iris_batch.text import clean

_COMMANDS = ("redo", "snooze", "forget")
_FORBIDDEN_WORDS = ("--baseline", "-", "-h", "--help")


def split_requests(text: str) -> list[str]:
    return [request.strip() for request in re.split(r"[;\r\n]", text) if request.strip()]


def run_request(request: str, interruption: Interruption) -> str | None:
    """Returns an error if the request was refused, in whole or in part."""
    console.say(f"running the request: {request}")
    why = _why_refused(request, interruption)
    return why and f'the request "{clean(request, 100)}" was refused: {why}'


def _why_refused(request: str, interruption: Interruption) -> str | None:
    try:
        command, *words = shlex.split(request)
    except ValueError:
        return "it has a quote that is not closed. Remove it."
    if command not in _COMMANDS:
        return "a request must begin with redo, snooze or forget, as in `redo api`."
    for word in words:
        if (flag := word.partition("=")[0]) in _FORBIDDEN_WORDS:
            return f"a request cannot have {flag}. Remove it."
    with console.collecting() as messages:
        status = main([command, "--baseline", BASELINE, *words], interruption)
    console.set_quiet(False)
    if status == 0:
        return None
    return "; ".join(messages.errors) or f"status {status}"
