"""Reads a file of JSON lines as people really save it, within limits on its size."""

import gzip
import hashlib
import io
import itertools
import json
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from iris_batch.errors import UsageError
from iris_batch.snapshot.records import Record

SIZE_LIMIT = 256 * 2**20  # Characters. GitHub's largest organization needs an eighth of it.
LINE_LIMIT = 64 * 2**20
LINE_COUNT_LIMIT = 1_000_000

_MEMBER = "snapshot.jsonl"

NULL = type(None)

# Only the keys that are used are checked. A key that may be null may also be absent.
Shape = dict[str, tuple[type, ...]]


class Line(NamedTuple):
    number: int
    text: str


class CutOff(ValueError):
    """The file ends inside a record, as after a kill or on a full disk."""


class CannotRead(UsageError):
    """The file may be sound, but the system refuses it, or it is in a later format."""


class NoSuchFile(CannotRead):
    pass


def source_name(path: str) -> str:
    return "stdin" if path == "-" else path


def refuse_two_stdins(paths: Sequence[str | None]) -> None:
    if paths.count("-") > 1:
        raise UsageError("only one input can come from stdin: name a file for the other.")


def read_lines(path: str) -> Iterator[Line]:
    """Yields the lines of a file, or of stdin for `-`, except blank ones and our own messages."""
    source = source_name(path)
    try:
        with _open(path) as file:
            encoding = json.detect_encoding(file.peek(4)[:4])
            yield from _bounded(io.TextIOWrapper(file, encoding, errors="replace"), source)
    except (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError, RuntimeError) as error:
        raise UsageError(f"cannot unpack {source} ({error}). Download it again.") from None
    except OSError as error:
        message = f"cannot read {source}: {error.strerror or error}. Check the path."
        if isinstance(error, FileNotFoundError):
            raise NoSuchFile(message) from None
        raise CannotRead(message) from None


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
        # Python unpacks the other methods without any limit on the size of one step.
        if archive.getinfo(_MEMBER).compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise UsageError(
                f"{path} is packed with a method other than stored or deflated. Unpack it first."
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
        is_our_message = line.startswith("iris-batch:")  # `&>` saves these among the records.
        if not line.isspace() and not is_our_message:
            yield Line(number, line)


def decode(line: str) -> Record:
    try:
        record = json.loads(line)
    except (ValueError, RecursionError):
        if line.strip() in ("{", "[") and line.endswith("\n"):
            raise ValueError("a record spread over lines, which `jq -c` would join") from None
        if line.startswith("{") and not line.endswith("\n"):
            raise CutOff("not valid JSON") from None
        raise ValueError("not valid JSON") from None
    if not isinstance(record, dict):
        raise ValueError("not a JSON object")
    return record


def check(record: Any, shape: Shape) -> None:
    """Raises ValueError unless each key of the shape has one of its types."""
    if not isinstance(record, dict):
        raise ValueError("an item of a list is not a JSON object")
    for key, types in shape.items():
        if type(record.get(key)) not in types:
            raise ValueError(f"{key} is missing or has the wrong type")


def sha256_of_values(values: object) -> str:
    """Hashes a file's values and not its bytes, so that CRLF or `jq -c` does no harm."""
    return hashlib.sha256(json.dumps(values, separators=(",", ":")).encode()).hexdigest()
