"""Keeps text from outside as text: in a terminal, an Actions log, JSON and Markdown."""

import base64
import json
import re
from collections.abc import Mapping

TOKEN_VARIABLES = ("GH_TOKEN", "GITHUB_TOKEN")
DETAIL_LIMIT = 300

_JSON = json.JSONEncoder(separators=(",", ":"))

# A server may cut or wrap a token, so any piece this long counts as the token.
_PIECE = 16
_WORD = re.compile(rf"[\w.+/=%-]{{{_PIECE},}}")
_CREDENTIALS = re.compile(r"(?<=://)[^/\s]+(?=@)|\b(?:gh[pousr]_|github_pat_)[\w.-]{30,}")
_ESCAPE_SEQUENCE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_MARKDOWN = re.compile(
    r"[\\`*\[\]|~!#$@]"
    r"|(?<![^\W_])_|_(?![^\W_])"  # Inside a word, an underscore is plain.
    r"|:(?=\S)(?!\d\dZ?\b)|(?<=www)\.",  # GitHub's emoji and bare links, but not a time of day.
    re.I,
)


def basic_credentials(token: str) -> str:
    return base64.b64encode(f"x-access-token:{token}".encode(errors="replace")).decode()


def redact(text: str, token: str) -> str:
    text = _CREDENTIALS.sub("***", text)
    if not token:
        return text
    forms = (token, basic_credentials(token))
    pieces = {piece for form in forms for piece in _pieces(form)}
    text = _WORD.sub(lambda word: "***" if pieces & _pieces(word[0]) else word[0], text)
    return text.replace(token, "***")


def _pieces(text: str) -> set[str]:
    return {text[start : start + _PIECE] for start in range(len(text) - _PIECE + 1)}


def clean(text: str, token: str = "", limit: int = DETAIL_LIMIT) -> str:
    """One short printable line, with no secret and no Actions command in it."""
    text = " ".join(_ESCAPE_SEQUENCE.sub("", text[:65536]).split())
    if not text.isprintable():
        text = "".join(filter(str.isprintable, text))
    text = redact(text, token)
    text = re.sub(r":(?=:[A-Za-z])", ": ", text).replace("##[", "## [")
    return text if len(text) <= limit else text[: limit - 3] + "..."


def json_line(record: Mapping[str, object]) -> str:
    # The Actions runner obeys ##[command] anywhere in a line. The escape decodes to the same text.
    return _JSON.encode(record).replace("##[", "#\\u0023[") + "\n"


def markdown(text: str, limit: int = DETAIL_LIMIT) -> str:
    """For the inside of a line or a table cell."""
    text = _MARKDOWN.sub(r"\\\g<0>", clean(text, limit=limit))
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
