"""A comparison as the lines that `diff` prints."""

from collections.abc import Iterable, Iterator
from urllib.parse import quote

from iris_batch import urls
from iris_batch.errors import UsageError
from iris_batch.snapshot.diff import KINDS, WORK, Change, Comparison
from iris_batch.snapshot.records import Record
from iris_batch.snapshot.sizes import size, total_size
from iris_batch.snapshot.times import minute, stamp
from iris_batch.text import clean, json_line

_NAME_WIDTH = 42  # What the other columns leave of 80.


def jsonl(comparison: Comparison) -> Iterator[str]:
    return (json_line(_record(change)) for change in comparison.changes)


def _record(change: Change) -> Record:
    return {
        "type": "change",
        "change": change.kind,
        "repository": change.name,
        "github_id": change.github_id,
        "previous_repository": change.before.name or None,
        "digest": change.after.digest,
        "previous_digest": change.before.digest,
        "remote_url": change.latest.remote_url,
        "disk_kb": change.latest.disk_kb,
    }


def summary(comparison: Comparison) -> Iterator[str]:
    counts, sizes = comparison.counts(), comparison.sizes_to_clone()
    yield json_line(
        {
            "type": "summary",
            **{kind: counts[kind] for kind in KINDS},
            "to_clone": len(sizes),
            "clone_kb": sum(filter(None, sizes)),
            "since": stamp(comparison.old.started_at),
            "whole": comparison.new.gap is None,
        }
    )


def remote_urls(comparison: Comparison) -> Iterable[str]:
    """A list, so that a refusal comes before any line."""
    lines = []
    for change in comparison.of(*WORK):
        url = change.after.remote_url or ""
        if not urls.is_web(url):
            raise UsageError(
                f"{comparison.new.source} has no web URL for {change.name}. Use --format jsonl."
            )
        # One word that no shell and no log can take for anything else.
        lines.append(quote(url, safe=":/%@[]+=,", errors="replace") + "\n")
    return lines


def table(comparison: Comparison) -> Iterator[str]:
    changes = comparison.largest_work_first()
    changes += [change for kind in KINDS if kind not in WORK for change in comparison.of(kind)]
    names = [_fit(label(change)) for change in changes]
    width = max(map(len, ["REPOSITORY", *names]))
    row = f"{{:7}}  {{:{width}}}  {{:>9.9}}  {{}}\n".format
    if changes:
        yield row("CHANGE", "REPOSITORY", "SIZE", "LAST PUSH (UTC)")
    for change, name in zip(changes, names, strict=True):
        pushed_at = change.after.pushed_at or change.before.pushed_at
        yield row(change.kind, name, size(change.latest.disk_kb), minute(pushed_at))


def label(change: Change) -> str:
    was = change.before.name
    return f"{change.name} (was {was})" if was and was != change.name else change.name


def _fit(name: str) -> str:
    """In ASCII, where a character is a column. Long names often differ at their ends."""
    name = clean(name).encode("ascii", "backslashreplace").decode()
    return name if len(name) <= _NAME_WIDTH else f"{name[: _NAME_WIDTH - 15]}...{name[-12:]}"


FORMATS = {"jsonl": jsonl, "table": table, "urls": remote_urls, "summary": summary}


def counted(comparison: Comparison) -> str:
    counts = comparison.counts()
    return ", ".join(f"{counts[kind]} {kind}" for kind in KINDS if counts[kind]) or "no changes"


def no_work(comparison: Comparison) -> str:
    return "nothing known to clone" if comparison.of("unknown") else "nothing to clone"


def sentence(comparison: Comparison) -> str:
    sizes = comparison.sizes_to_clone()
    work = f"{total_size(sizes)} to clone" if sizes else no_work(comparison)
    return f"{counted(comparison)}, {work}"
