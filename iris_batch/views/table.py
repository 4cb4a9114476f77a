"""Formats a comparison as a table for a terminal."""

import shutil
from collections.abc import Iterator

from iris_batch.changes.comparison import Change, Comparison
from iris_batch.text import clean, count_of, size
from iris_batch.times import parse_time, readable_time
from iris_batch.views import wording

Row = dict[str, str]  # By the column's title.

_NAME = "REPOSITORY"
_FAILED = "ANALYSIS FAILED"
_RIGHT_ALIGNED = ("SIZE", "TOOK", "WAITING")
_DROPPED_WHEN_NARROW = ("LAST PUSH (UTC)", "SIZE", "TOOK")  # In this order.
_READABLE_NAME_WIDTH = 24
_REASON_LIMIT = 16
_FAILURE_LIMIT = 40
_GAP = "  "


def table(comparison: Comparison) -> Iterator[str]:
    changes = comparison.to_clone_largest_first()
    for kind in ("renamed", "removed", "unknown"):
        changes += comparison.of(kind)
    if not changes:
        return
    rows = [_row(change, comparison) for change in changes]
    widths = _column_widths(rows, shutil.get_terminal_size().columns)
    yield _line({title: title for title in widths}, widths)
    for row in rows:
        yield _line(row, widths)


def _row(change: Change, comparison: Comparison) -> Row:
    return {
        "CHANGE": change.kind,
        _NAME: ascii_text(wording.name_with_previous(change)),
        "SIZE": size(change.last_read.disk_kb),
        "TOOK": wording.last_duration(change),
        "WAITING": wording.waiting_time(change, comparison),
        "LAST PUSH (UTC)": readable_time(parse_time(change.pushed_at)),
        "REASON": ascii_text(_reason(change))[:_REASON_LIMIT],
        _FAILED: ascii_text(_failures(change))[:_FAILURE_LIMIT],
    }


def _reason(change: Change) -> str:
    if change.kind == "unknown":
        return change.why_unknown
    return "redo" if change.is_only_marked else ""


def _failures(change: Change) -> str:
    known = change.known
    if not known.job.failures:
        return ""
    return f"{count_of(known.job.failures, 'time', 'times')}: {known.job.last_failure}"


def _column_widths(rows: list[Row], screen_width: int) -> dict[str, int]:
    """Chooses the columns that fit the screen. The names get the room that the others leave."""
    widths = {}
    for title in rows[0]:
        longest = max(len(row[title]) for row in rows)
        if longest or title == _NAME:
            widths[title] = max(longest, len(title))

    def room_for_names() -> int:
        others = [width + len(_GAP) for title, width in widths.items() if title != _NAME]
        return screen_width - sum(others)

    for title in _DROPPED_WHEN_NARROW:
        if room_for_names() < min(widths[_NAME], _READABLE_NAME_WIDTH):
            widths.pop(title, None)
    if _FAILED in widths and room_for_names() < len(_NAME):
        lacking = len(_NAME) - room_for_names()
        widths[_FAILED] = max(widths[_FAILED] - lacking, len(_FAILED))
    widths[_NAME] = min(widths[_NAME], max(room_for_names(), len(_NAME)))
    return widths


def _line(row: Row, widths: dict[str, int]) -> str:
    cells = []
    for title, width in widths.items():
        text = _shorten(row[title], width)
        cells.append(text.rjust(width) if title in _RIGHT_ALIGNED else text.ljust(width))
    return _GAP.join(cells).rstrip() + "\n"


def ascii_text(text: str) -> str:
    """Escapes whatever is not ASCII, so that each character takes one column."""
    return clean(text).encode("ascii", "backslashreplace").decode()


def _shorten(text: str, width: int) -> str:
    """Cuts out the middle, since long names often differ at their ends."""
    if len(text) <= width:
        return text
    end = width // 3
    return f"{text[: width - end - 3]}...{text[-end:]}"
