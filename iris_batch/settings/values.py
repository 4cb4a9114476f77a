"""The values that each setting accepts, whether they come from a flag, a variable or a file.

A parser takes text, and raises ValueError with what it expected.
"""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass

from iris_batch.errors import UsageError
from iris_batch.filters import SWITCHES
from iris_batch.urls import api_url, server_url

LOGIN = re.compile(r"\w[\w.-]{0,38}", re.ASCII)

_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


@dataclass(frozen=True)
class ValueKind:
    parse: Callable[[str], object]
    is_text: bool = False
    is_list: bool = False
    nullable: bool = False


def _whole_number(low: int, high: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not re.fullmatch(r"[0-9]{1,9}", text) or not low <= int(text) <= high:
            raise ValueError(f"a whole number from {low} to {high}")
        return int(text)

    return parse


def _seconds(text: str) -> float:
    if not re.fullmatch(r"[0-9]+(\.[0-9]*)?|\.[0-9]+", text) or not 0.001 <= float(text) <= 86400:
        raise ValueError("a number of seconds from 0.001 to 86400")
    return float(text)


def _boolean(text: str) -> bool:
    if text.lower() not in _BOOLEANS:
        raise ValueError("true or false")
    return _BOOLEANS[text.lower()]


def _reader(text: str) -> str:
    if text not in ("git", "http"):
        raise ValueError("git or http")
    return text


def _glob(text: str) -> str:
    if not text or "/" in text:
        raise ValueError("a glob on the bare name, such as api-*, without the owner")
    return text


def _path(text: str) -> str:
    if not os.path.exists(text):
        raise ValueError("an existing file or directory")
    return os.path.abspath(text)


KINDS = {
    "github_url": ValueKind(server_url, is_text=True),
    "graphql_url": ValueKind(api_url, is_text=True, nullable=True),
    "ca_bundle": ValueKind(_path, is_text=True, nullable=True),
    "reader": ValueKind(_reader, is_text=True),
    "parallelism": ValueKind(_whole_number(1, 128)),
    "fallback_parallelism": ValueKind(_whole_number(1, 128)),
    "timeout": ValueKind(_seconds),
    "attempts": ValueKind(_whole_number(1, 20)),
    "deadline": ValueKind(_seconds),
    "patience": ValueKind(_seconds),
    "max_failures": ValueKind(_whole_number(0, 1_000_000), nullable=True),
    **dict.fromkeys(SWITCHES, ValueKind(_boolean)),
    "include": ValueKind(_glob, is_text=True, is_list=True),
    "exclude": ValueKind(_glob, is_text=True, is_list=True),
    "progress": ValueKind(_boolean, nullable=True),
}


def parse(key: str, given: str | list[str], source: str) -> object:
    """Returns the value. `source` names the flag, the variable or the line for an error message."""
    if isinstance(given, list):
        return tuple(parse(key, item, source) for item in given)
    try:
        return KINDS[key].parse(given)
    except ValueError as expected:
        raise UsageError(f"{source} must be {expected}, not {given!r}.") from None
