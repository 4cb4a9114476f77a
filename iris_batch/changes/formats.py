"""Formats a comparison for programs: jsonl, todo, urls and summary."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from urllib.parse import quote

from iris_batch import urls
from iris_batch.changes.comparison import KINDS, TO_CLONE, Change, Comparison
from iris_batch.changes.stored_times import refuse_if_too_old
from iris_batch.errors import UsageError
from iris_batch.text import json_line
from iris_batch.times import parse_time, record_time

# Scripts use an id as a folder name and as an argument, so it must not begin with `.` or `-`.
_SAFE_ID = re.compile(r"[\w+=][\w+=.-]{0,254}", re.ASCII)
_EARLIEST = datetime.min.replace(tzinfo=UTC)


def jsonl(comparison: Comparison) -> Iterator[str]:
    seen_at = record_time(comparison.new.started_at)
    for change in comparison.changes:
        record = {
            "type": "change",
            "change": change.kind,
            "repository": change.name,
            "github_id": change.github_id,
            "previous_repository": change.before.name or None,
            "digest": change.after.digest,
            "previous_digest": change.before.digest,
            "remote_url": change.last_read.remote_url,
            "disk_kb": change.last_read.disk_kb,
            "since": comparison.since(change),
            "seen_at": seen_at,
            "pushed_at": change.pushed_at,
            "reason": change.failure_reason,
        }
        yield json_line(record)


def summary(comparison: Comparison) -> list[str]:
    counts, sizes = comparison.counts(), comparison.sizes_to_clone()
    record = {
        "type": "summary",
        **{kind: counts[kind] for kind in KINDS},
        "to_clone": len(sizes),
        "clone_kb": sum(size or 0 for size in sizes),
        "since": record_time(comparison.old.started_at),
        "whole": comparison.new.why_not_whole is None,
    }
    return [json_line(record)]


def remote_urls(comparison: Comparison) -> list[str]:
    """Returns all lines at once, so that an error comes before any line is printed."""
    return [_url_word(change, comparison) + "\n" for change in comparison.of(*TO_CLONE)]


def todo(comparison: Comparison) -> list[str]:
    """Returns all lines at once, so that an error comes before any line is printed."""
    refuse_if_too_old(comparison.new, comparison.old)
    changes = [
        *comparison.of("removed"),
        *comparison.of("renamed"),
        *longest_wait_first(comparison.of(*TO_CLONE), comparison),
    ]
    return [_todo_line(change, comparison) for change in changes]


def longest_wait_first(changes: list[Change], comparison: Comparison) -> list[Change]:
    """Sorts by `since`. A repository that was never recorded has waited longest."""
    return sorted(changes, key=lambda change: parse_time(comparison.since(change)) or _EARLIEST)


def _todo_line(change: Change, comparison: Comparison) -> str:
    if not _SAFE_ID.fullmatch(change.github_id):
        raise UsageError(
            f"the id {change.github_id!r} of {change.name} cannot be the name of a folder. "
            "Check where the file came from, or use --format jsonl."
        )
    name = quote(change.name, safe="", errors="replace") or "-"
    return "\t".join([change.kind, change.github_id, name, _url_word(change, comparison)]) + "\n"


def _url_word(change: Change, comparison: Comparison) -> str:
    """Returns the remote URL as one word that no shell and no log can take for anything else."""
    url = change.last_read.remote_url or ""
    if urls.is_web(url):
        return quote(url, safe=":/%@[]+=,", errors="replace")
    if change.kind == "removed":  # Nobody needs its URL, and it must not block the other lines.
        return "-"
    raise UsageError(
        f"{comparison.new.source} has no web URL for {change.name}. Use --format jsonl."
    )
