"""Formats text, and keeps it text in a terminal, an Actions log, JSON and Markdown."""

import json
import re
from collections.abc import Mapping, Sequence

from iris_batch.secrets import redact

DETAIL_LIMIT = 300
LENGTH_WITH_NAMES = 3000  # For a message that has a list of names, of up to 100 characters each.

_JSON = json.JSONEncoder(separators=(",", ":"))

_ESCAPE_SEQUENCE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_MARKDOWN = re.compile(
    r"[\\`*\[\]|~!#$@]"
    r"|(?<![^\W_])_|_(?![^\W_])"  # Inside a word, an underscore is plain.
    r"|:(?=\S)(?!\d\dZ?\b)|(?<=www)\.",  # GitHub's emoji and bare links, but not a time of day.
    re.I,
)


def clean(text: str, limit: int = DETAIL_LIMIT) -> str:
    """Returns one short printable line, with no secret and no Actions command in it."""
    text = " ".join(_ESCAPE_SEQUENCE.sub("", text[:65536]).split())
    if not text.isprintable():
        text = "".join(filter(str.isprintable, text))
    text = redact(text)
    text = re.sub(r":(?=:[A-Za-z])", ": ", text).replace("##[", "## [")
    return text if len(text) <= limit else text[: limit - 3] + "..."


def json_line(record: Mapping[str, object]) -> str:
    # The Actions runner obeys ##[command] anywhere in a line. The escape decodes to the same text.
    return _JSON.encode(record).replace("##[", "#\\u0023[") + "\n"


def markdown(text: str, limit: int = DETAIL_LIMIT) -> str:
    """Escapes the text for the inside of a line or a table cell."""
    text = _MARKDOWN.sub(r"\\\g<0>", clean(text, limit=limit))
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def count_of(count: int, singular: str, plural: str) -> str:
    return f"{count} {singular if count == 1 else plural}"


def list_of(names: Sequence[str], most: int = 20) -> str:
    """Returns text such as "api, web and 3 more"."""
    listed = ", ".join(names[:most])
    return f"{listed} and {len(names) - most} more" if len(names) > most else listed


def size(kib: int | None) -> str:
    if kib is None:
        return "-"
    for unit, scale in (("TiB", 2**30), ("GiB", 2**20), ("MiB", 2**10)):
        if kib >= scale:
            amount = kib / scale
            digits = f"{amount:.1f}" if amount < 10 else f"{amount:.0f}"
            return f"{digits.removesuffix('.0')} {unit}"
    return f"{kib} KiB"


def total_size(sizes: list[int | None]) -> str:
    known = [kib for kib in sizes if kib is not None]
    unknown = len(sizes) - len(known)
    total = f"about {size(sum(known))}"
    return f"{total} and {unknown} of unknown size" if unknown else total
