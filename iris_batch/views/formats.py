"""Formats a comparison for programs: jsonl, todo, urls and summary."""

from collections.abc import Iterator

from iris_batch.changes.comparison import KINDS, TO_CLONE, Comparison
from iris_batch.changes.estimate import estimated_seconds
from iris_batch.changes.order import in_todo_order
from iris_batch.snapshot.records import Record
from iris_batch.text import json_line
from iris_batch.times import record_time
from iris_batch.views.todo import url_word, words_of_change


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
            "default_branch": change.after.default_branch,
            "remote_url": change.last_read.remote_url,
            "disk_kb": change.last_read.disk_kb,
            "since": change.known.read_at,
            "seen_at": seen_at,
            "pushed_at": change.pushed_at,
            "reason": change.failure_reason,
            "redo": change.known.requests.marked_at is not None,
            "failures": change.known.job.failures,
            "last_failure": change.known.job.last_failure,
            "last_seconds": change.known.last_seconds,
        }
        yield json_line(record)


def summary(comparison: Comparison) -> list[str]:
    return [json_line(summary_record(comparison))]


def summary_record(comparison: Comparison) -> Record:
    counts, sizes = comparison.counts(), comparison.sizes_to_clone()
    return {
        "type": "summary",
        **{str(kind): counts[kind] for kind in KINDS},
        "to_clone": len(sizes),
        "clone_kb": sum(size or 0 for size in sizes),
        "since": record_time(comparison.old.caught_up_at),
        "whole": comparison.new.why_not_whole is None,
        "failing": len(comparison.failing()),
        "estimated_seconds": estimated_seconds(comparison.changes, comparison.old),
    }


def remote_urls(comparison: Comparison) -> list[str]:
    """Returns all lines at once, so that an error comes before any line is printed."""
    return [url_word(change.after, comparison.new) + "\n" for change in comparison.of(*TO_CLONE)]


def todo(comparison: Comparison) -> list[str]:
    """Returns all lines at once, so that an error comes before any line is printed."""
    return [
        "\t".join([change.kind, *words_of_change(change, comparison.new)]) + "\n"
        for change in in_todo_order(comparison)
    ]
