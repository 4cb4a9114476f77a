"""A stored file of JSON lines, as people really save it, and within limits."""

import gzip
import io
import itertools
import json
import zipfile
import zlib
from collections.abc import Iterator
from typing import Any

from iris_batch.errors import UsageError
from iris_batch.snapshot.records import Record

SIZE_LIMIT = 256 * 2**20  # Characters. GitHub's largest organization needs an eighth of it.
LINE_LIMIT = 64 * 2**20
LINE_COUNT_LIMIT = 1_000_000

_MEMBER = "snapshot.jsonl"

NULL = type(None)

Line = tuple[int, str]  # With its number.
# Only the keys that are used are checked. A key that may be null may also be absent.
Shape = dict[str, tuple[type, ...]]


class CutOff(ValueError):
    """The file ends inside a record, as after a kill or on a full disk."""


def source_name(path: str) -> str:
    return "stdin" if path == "-" else path


def read_lines(path: str) -> Iterator[Line]:
    """Without blank lines, and without our own messages, as `&>` saves them. `-` is stdin."""
    source = source_name(path)
    try:
        with _open(path) as file:
            encoding = json.detect_encoding(file.peek(4)[:4])
            yield from _bounded(io.TextIOWrapper(file, encoding, errors="replace"), source)
    except (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError, RuntimeError) as error:
        raise UsageError(f"cannot unpack {source} ({error}). Download it again.") from None
    except OSError as error:
        raise UsageError(
            f"cannot read {source}: {error.strerror or error}. Check the path."
        ) from None


def is_packed(path: str) -> bool:
    return path.lower().endswith((".gz", ".zip"))


def _open(path: str) -> Any:
    if not is_packed(path):
        return open(0 if path == "-" else path, "rb", closefd=path != "-")
    if path.lower().endswith(".gz"):
        return gzip.open(path)
    with zipfile.ZipFile(path) as archive:
        if _MEMBER not in archive.namelist():
            raise UsageError(
                f"{path} holds no {_MEMBER}. Give the workflow's artifact, or unpack it."
            )
        return archive.open(_MEMBER)


def _bounded(file: io.TextIOBase, source: str) -> Iterator[Line]:
    size = 0
    for number in itertools.count(1):
        line = file.readline(LINE_LIMIT + 1)
        if not line:
            return
        size += len(line)
        if len(line) > LINE_LIMIT or size > SIZE_LIMIT or number > LINE_COUNT_LIMIT:
            raise UsageError(
                f"{source}, line {number}: over the limit of {SIZE_LIMIT >> 20} MiB, "
                f"{LINE_COUNT_LIMIT} lines or {LINE_LIMIT >> 20} MiB a line. Is it the right file?"
            )
        if not line.isspace() and not line.startswith("iris-batch:"):
            yield number, line


def decode(line: str) -> Record:
    try:
        record = json.loads(line)
    except (ValueError, RecursionError):
        if line.strip() in ("{", "[") and line.endswith("\n"):
            raise ValueError("a record spread over lines, which `jq -c` would join") from None
        is_cut = line.startswith("{") and not line.endswith("\n")
        raise (CutOff if is_cut else ValueError)("not valid JSON") from None
    if not isinstance(record, dict):
        raise ValueError("not a JSON object")
    return record


def check(record: Any, shape: Shape) -> None:
    if not isinstance(record, dict):
        raise ValueError("a failure is not a JSON object")
    for key, types in shape.items():
        if type(record.get(key)) not in types:
            raise ValueError(f"{key} is missing or has the wrong type")
