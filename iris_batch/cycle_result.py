"""What a cycle reports about itself: its progress while it runs, and its result at the end."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime

from iris_batch.errors import ErrorKind
from iris_batch.filters import Filters
from iris_batch.model import Failed, Reader


@dataclass(frozen=True, kw_only=True)
class Progress:
    done: int = 0
    total: int = 0  # 0 until the first page has arrived.
    failed: int = 0
    is_paused: bool = False


@dataclass(frozen=True, kw_only=True)
class CycleResult:
    """The defaults describe a cycle that ended before it listed anything."""

    organization: str
    filters: Filters
    reader: Reader  # The one in use at the end.
    parallelism: int  # The limit at the end.
    started_at: datetime
    seconds: float
    error: str | None  # Why the cycle is incomplete.
    error_kind: ErrorKind
    traceback: str | None = None  # If the error is a bug.
    expected: int | None = None
    listed: int = 0
    excluded_ids: Sequence[str] = ()
    digests_by_reader: Counter[Reader] = field(default_factory=Counter)
    failures: Sequence[Failed] = ()
    reader_fallback: str | None = None  # Why the cycle fell back from the http reader to git.
    was_parallelism_lowered: bool = False
    paused_seconds: float = 0
