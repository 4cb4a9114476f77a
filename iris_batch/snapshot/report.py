"""A snapshot as Markdown. Every table and cell is bounded, to fit a job summary's 1 MiB."""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from iris_batch.filters import NO_FILTERS, Filters
from iris_batch.reasons import ADVICE, advice
from iris_batch.snapshot.file import Entry, Snapshot
from iris_batch.snapshot.records import Record
from iris_batch.snapshot.sizes import size, total_size
from iris_batch.text import DETAIL_LIMIT, markdown

_NAME_LIMIT = 100  # GitHub's own.
_FAILURE_ROWS = 25  # For each reason.
_RECENT_ROWS = 10


def render(snapshot: Snapshot) -> str:
    digested = list(snapshot.digested().values())
    title = f" of {markdown(snapshot.organization)}" if snapshot.organization else ""
    blocks = [f"# Refs snapshot{title}", _verdict(snapshot)]
    if last := snapshot.last:
        keys = ("expected", "listed", "digested", "excluded", "failed")
        blocks.append(table([key.title() for key in keys], [[last.get(key) for key in keys]]))
        blocks.append("\n".join(f"- {fact}" for fact in _facts(last, snapshot.filters, digested)))
        blocks += _failures(last["failures"])
    else:
        blocks.append(f"Repositories digested before the cut: {len(digested)}.")
    return "\n\n".join([*blocks, *_recent(digested)]) + "\n"


def _verdict(snapshot: Snapshot) -> str:
    if snapshot.gap or not snapshot.last:
        return f"**Not whole:** {markdown(snapshot.gap or '', limit=700)}."
    if not snapshot.last["failed"]:
        return "**Complete.** No repository failed."
    if not snapshot.last["digested"]:
        return "**Every read failed,** although the listing is complete."
    return f"**Complete,** with {snapshot.last['failed']} failed and skipped."


def _facts(last: Record, filters: Filters | None, digested: list[Entry]) -> Iterator[str]:
    def cell(key: str) -> str:
        return _cell(last.get(key), DETAIL_LIMIT)

    yield f"Started {cell('started_at')}, took {cell('seconds')} s, version {cell('cli_version')}."
    if digested:
        yield f"Size of the digested repositories: {total_size([e.disk_kb for e in digested])}."
    readers = last.get("readers") or {}
    served = [
        f"{name} served {_cell(readers[name])}" for name in ("git", "http") if readers.get(name)
    ]
    by_reader = f" ({', '.join(served)})" if served else ""
    yield f"Reader: {cell('reader')}{by_reader}, {cell('parallelism')} at a time."
    if last.get("paused_seconds"):
        yield f"The reads paused for {cell('paused_seconds')} s, while the server was in trouble."
    if last.get("fell_back"):
        yield f"Fallback: reads were throttled, so parallelism fell back to {cell('parallelism')}."
    if last.get("reader_fallback"):
        yield f"Fallback to git: {cell('reader_fallback')}."
    if filters and filters != NO_FILTERS:
        yield f"Filters: {markdown(', '.join(_filter_words(filters)))}."


def _filter_words(filters: Filters) -> list[str]:
    return [
        *([] if filters.archived else ["no archived"]),
        *([] if filters.forks else ["no forks"]),
        *(f"include {glob}" for glob in filters.include),
        *(f"exclude {glob}" for glob in filters.exclude),
    ]


def _failures(failures: list[Record]) -> Iterator[str]:
    groups = defaultdict(list)
    for failure in failures:
        reason = failure["reason"] if failure["reason"] in ADVICE else "unknown"
        groups[reason, advice(reason, str(failure.get("detail")))].append(failure)
    if groups:
        yield "## Failures"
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


def _recent(digested: list[Entry]) -> Iterator[str]:
    pushed = (entry for entry in digested if entry.pushed_at)
    if recent := heapq.nlargest(_RECENT_ROWS, pushed, key=lambda e: (e.pushed_at, e.name)):
        yield "## Most recently pushed"
        rows = ([e.name, e.pushed_at, e.branches, size(e.disk_kb)] for e in recent)
        yield table(["Repository", "Pushed at", "Branches", "Size"], rows)


def _cell(value: object, limit: int = _NAME_LIMIT) -> str:
    return "-" if value is None else markdown(str(value), limit)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    limits = [DETAIL_LIMIT if title == "Detail" else _NAME_LIMIT for title in header]
    lines = [header, ["---"] * len(header), *(map(_cell, row, limits) for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
