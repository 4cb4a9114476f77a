"""The words of a line of the todo list, each of which is safe in a shell."""

import re
from typing import NamedTuple
from urllib.parse import quote

from iris_batch import urls
from iris_batch.changes.comparison import Change
from iris_batch.errors import UsageError
from iris_batch.snapshot.file import Entry, Snapshot

# An id becomes a folder's name and an argument, so it must not begin with `.` or `-`.
_SAFE_ID = re.compile(r"[\w+=][\w+=.-]{0,254}", re.ASCII)


class Words(NamedTuple):
    """What names a repository. Each is one word to a shell."""

    github_id: str
    name: str
    url: str


def words_of_change(change: Change, new: Snapshot) -> Words:
    if change.kind == "removed" and not urls.is_web(change.before.remote_url or ""):
        # Nobody needs its URL, and it must not block the other lines.
        return Words(_id_word(change.github_id, change.name), name_word(change.name) or "-", "-")
    return words_of(change.github_id, change.last_read, new)


def words_of(github_id: str, entry: Entry, new: Snapshot) -> Words:
    return Words(
        _id_word(github_id, entry.name), name_word(entry.name) or "-", url_word(entry, new)
    )


def name_word(name: str) -> str:
    return quote(name, safe="", errors="replace")


def url_word(entry: Entry, new: Snapshot) -> str:
    """Returns the remote URL as one word that no shell and no log can take for anything else."""
    url = entry.remote_url or ""
    if not urls.is_web(url):
        raise UsageError(f"{new.source} has no web URL for {entry.name}. Use diff --format jsonl.")
    return quote(url, safe=":/%@[]+=,", errors="replace")


def _id_word(github_id: str, name: str) -> str:
    if not _SAFE_ID.fullmatch(github_id):
        raise UsageError(
            f"the id {github_id!r} of {name} cannot be the name of a folder. "
            "Check where the file came from, or use diff --format jsonl."
        )
    return github_id
