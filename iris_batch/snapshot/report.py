"""Formats a snapshot as Markdown. Each table and cell has a limit, to fit a job summary's 1 MiB."""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from iris_batch.filters import NO_FILTERS
from iris_batch.reasons import REASONS, ReasonName, advice
from iris_batch.snapshot.file import Snapshot
from iris_batch.snapshot.records import Record
from iris_batch.text import DETAIL_LIMIT, count_of, markdown, size, total_size
from iris_batch.times import parse_time, readable_time

_NAME_LIMIT = 100  # GitHub's own.
_FAILURE_ROWS = 25  # For each reason.
_RECENT_ROWS = 10
_LONG_COLUMNS = ("Detail", "Last failure", "Why")


def render(snapshot: Snapshot) -> str:
    """Returns a report on the snapshot alone."""
    return "\n\n".join(blocks_of(snapshot)) + "\n"


def blocks_of(snapshot: Snapshot) -> list[str]:
    return [f"# {_title(snapshot)}", *_body(snapshot), *_most_recently_pushed(snapshot)]


def as_section(snapshot: Snapshot) -> list[str]:
    """Returns the blocks that follow the changes in a report that has a baseline."""
    return [f"## {_title(snapshot)}", *_body(snapshot)]


def _title(snapshot: Snapshot) -> str:
    return f"Snapshot of {markdown(snapshot.organization)}" if snapshot.organization else "Snapshot"


def _body(snapshot: Snapshot) -> Iterator[str]:
    yield _verdict(snapshot)
    last = snapshot.last
    if not last:
        yield f"Repositories digested before the cut: {len(snapshot.digested())}."
        return
    keys = ("expected", "listed", "digested", "excluded", "failed")
    header = ["Expected", "Listed", "Digested", "Excluded", "Failed reads"]
    yield table(header, [[last.get(key) for key in keys]])
    yield "\n".join(f"- {fact}" for fact in _facts(snapshot, last))
    yield from _failures(last["failures"])


def _verdict(snapshot: Snapshot) -> str:
    if snapshot.why_not_whole or not snapshot.last:
        return f"**Not whole:** {markdown(snapshot.why_not_whole or '', limit=700)}."
    if snapshot.has_digests and snapshot.last["failed"]:
        reads = count_of(snapshot.last["failed"], "failed read", "failed reads")
        return f"**Complete,** with {reads}."
    if snapshot.has_digests:
        return "**Complete.** No read failed."
    if snapshot.last["failed"]:
        return "**Every read failed,** although the listing is complete."
    return "**Nothing could be read:** the token sees no repository, or the filters leave none."


def _facts(snapshot: Snapshot, last: Record) -> Iterator[str]:
    def cell(key: str) -> str:
        return _cell(last.get(key), DETAIL_LIMIT)

    started = readable_time(snapshot.started_at)
    yield f"Started {started} UTC, took {cell('seconds')} s, version {cell('cli_version')}."
    if sizes := [entry.disk_kb for entry in snapshot.digested().values()]:
        yield f"Size of the digested repositories: {total_size(sizes)}."
    readers = last.get("readers") or {}
    served = [
        f"{name} served {_cell(readers[name])}" for name in ("git", "http") if readers.get(name)
    ]
    by_reader = f" ({', '.join(served)})" if served else ""
    yield f"Reader: {cell('reader')}{by_reader}, {cell('parallelism')} at a time."
    if last.get("paused_seconds"):
        yield f"The reads paused for {cell('paused_seconds')} s, during an outage."
    if last.get("fell_back"):
        yield f"Fallback: reads were throttled, so parallelism fell back to {cell('parallelism')}."
    if last.get("reader_fallback"):
        yield f"Fallback to git: {cell('reader_fallback')}."
    if snapshot.filters and snapshot.filters != NO_FILTERS:
        yield f"Filters: {markdown(', '.join(snapshot.filters.in_words()))}."


def _failures(failures: list[Record]) -> Iterator[str]:
    groups = defaultdict(list)
    for failure in failures:
        reason: ReasonName = failure["reason"] if failure["reason"] in REASONS else "unknown"
        groups[reason, advice(reason, str(failure.get("detail")))].append(failure)
    if groups:
        yield "## Failed reads"
    for (reason, what_to_do), group in sorted(
        groups.items(), key=lambda item: (-len(item[1]), item[0])
    ):
        yield f"### {reason}: {len(group)}"
        yield what_to_do
        shown = heapq.nsmallest(_FAILURE_ROWS, group, key=lambda f: f.get("repository") or "")
        rows = ([f.get(key) for key in ("repository", "attempts", "detail")] for f in shown)
        yield table(["Repository", "Attempts", "Detail"], rows)
        if len(group) > len(shown):
            yield f"And {len(group) - len(shown)} more, in the snapshot's last line."


def _most_recently_pushed(snapshot: Snapshot) -> Iterator[str]:
    pushed = [entry for entry in snapshot.digested().values() if entry.pushed_at]
    recent = heapq.nlargest(_RECENT_ROWS, pushed, key=lambda entry: (entry.pushed_at, entry.name))
    rows = [
        [
            entry.name,
            readable_time(parse_time(entry.pushed_at)),
            entry.branches,
            size(entry.disk_kb),
        ]
        for entry in recent
    ]
    if rows:
        yield "## Most recently pushed"
        yield table(["Repository", "Last push (UTC)", "Branches", "Size"], rows)


def _cell(value: object, limit: int = _NAME_LIMIT) -> str:
    return "-" if value is None else markdown(str(value), limit)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    limits = [DETAIL_LIMIT if title in _LONG_COLUMNS else _NAME_LIMIT for title in header]
    lines = [header, ["---"] * len(header), *(map(_cell, row, limits) for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
