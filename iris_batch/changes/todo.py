"""The list of work: its order, and its words. `diff --format todo` prints what `foreach` does."""

import re
from datetime import UTC, datetime
from typing import NamedTuple
from urllib.parse import quote

from iris_batch import urls
from iris_batch.changes.comparison import TO_CLONE, Change, Comparison, Kind
from iris_batch.changes.stored_times import refuse_if_too_old
from iris_batch.errors import UsageError
from iris_batch.times import parse_time

# An id becomes a folder's name and an argument, so it must not begin with `.` or `-`.
_SAFE_ID = re.compile(r"[\w+=][\w+=.-]{0,254}", re.ASCII)
_EARLIEST = datetime.min.replace(tzinfo=UTC)


class TodoWords(NamedTuple):
    """Each is one word to a shell."""

    kind: Kind
    github_id: str
    name: str
    url: str


def in_todo_order(comparison: Comparison) -> list[Change]:
    """Returns the changes that can be acted on, in the order to work in."""
    refuse_if_too_old(comparison.new, comparison.old)

    def place_in_queue(change: Change) -> tuple[bool, datetime, int]:
        # One that failed goes to the back, or a few that always fail would use up every budget.
        work = change.work
        waiting_since = work.tried_at if work.failures else comparison.since(change)
        return change.is_only_marked, parse_time(waiting_since) or _EARLIEST, work.failures

    return [
        *comparison.of("removed"),
        *comparison.of("renamed"),
        *sorted(comparison.of(*TO_CLONE), key=place_in_queue),
    ]


def longest_wait_first(changes: list[Change], comparison: Comparison) -> list[Change]:
    """Sorts by `since`. A repository that was never recorded has waited longest."""
    return sorted(changes, key=lambda change: parse_time(comparison.since(change)) or _EARLIEST)


def todo_words(change: Change, comparison: Comparison) -> TodoWords:
    if not _SAFE_ID.fullmatch(change.github_id):
        raise UsageError(
            f"the id {change.github_id!r} of {change.name} cannot be the name of a folder. "
            "Check where the file came from, or use diff --format jsonl."
        )
    name = quote(change.name, safe="", errors="replace") or "-"
    return TodoWords(change.kind, change.github_id, name, url_word(change, comparison))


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
