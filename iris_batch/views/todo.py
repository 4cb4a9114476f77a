"""The words of a line of the todo list, each of which is safe in a shell."""

import re
from typing import NamedTuple
from urllib.parse import quote

from iris_batch import urls
from iris_batch.baseline.record import Kind
from iris_batch.changes.comparison import Change, Comparison
from iris_batch.errors import UsageError

# An id becomes a folder's name and an argument, so it must not begin with `.` or `-`.
_SAFE_ID = re.compile(r"[\w+=][\w+=.-]{0,254}", re.ASCII)


class TodoWords(NamedTuple):
    """Each is one word to a shell."""

    kind: Kind
    github_id: str
    name: str
    url: str


def todo_words(change: Change, comparison: Comparison) -> TodoWords:
    if not _SAFE_ID.fullmatch(change.github_id):
        raise UsageError(
            f"the id {change.github_id!r} of {change.name} cannot be the name of a folder. "
            "Check where the file came from, or use diff --format jsonl."
        )
    name = name_word(change.name) or "-"
    return TodoWords(change.kind, change.github_id, name, url_word(change, comparison))


def name_word(name: str) -> str:
    return quote(name, safe="", errors="replace")


def url_word(change: Change, comparison: Comparison) -> str:
    """Returns the remote URL as one word that no shell and no log can take for anything else."""
    url = change.last_read.remote_url or ""
    if urls.is_web(url):
        return quote(url, safe=":/%@[]+=,", errors="replace")
    if change.kind == "removed":  # Nobody needs its URL, and it must not block the other lines.
        return "-"
    raise UsageError(
        f"{comparison.new.source} has no web URL for {change.name}. Use diff --format jsonl."
    )
