"""The records that carry a repository from the listing to the output."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal

from iris_batch.reasons import REASONS, Category, Cause, ReasonName

Reader = Literal["git", "http"]


@dataclass(frozen=True, slots=True)
class Repository:
    github_id: str
    name: str
    remote_url: str
    pushed_at: str | None = None
    disk_kb: int | None = None
    default_branch: str | None = None
    archived: bool = False
    fork: bool = False
    private: bool = False  # An internal repository is private too.
    empty: bool | None = None  # None if the repository did not come from a listing.


@dataclass(frozen=True, slots=True)
class Heads:
    """The result of a read that worked."""

    digest: str
    branches: int
    reader: Reader
    why_not_http: str | None = None  # Why the http reader left this read to git.


@dataclass(frozen=True, slots=True)
class Failure:
    """The result of a read that did not work."""

    reason: ReasonName
    detail: str
    is_final: bool = False  # Another attempt cannot help.
    is_about_repository: bool = False  # It is no sign of an outage, whatever its reason.
    retry_after: float | None = None  # In seconds, if the server names them.
    cause: Cause | None = None
    traceback: str | None = None  # If it is a bug.

    @property
    def is_refusal(self) -> bool:
        return REASONS[self.reason].category is Category.REFUSAL

    @property
    def may_be_an_outage(self) -> bool:
        """Returns whether a server that is down, hanging or throttling fails reads like this."""
        if self.is_final or self.is_about_repository:
            return False
        return REASONS[self.reason].category is Category.OUTAGE


def timed_out(seconds: float) -> Failure:
    return Failure("timeout", f"no complete reply within {seconds:g} s")


@dataclass(frozen=True, slots=True)
class Digested:
    repository: Repository
    heads: Heads


@dataclass(frozen=True, slots=True)
class Failed:
    repository: Repository | None  # None if GitHub listed a null node.
    failure: Failure
    attempts: int


@dataclass(frozen=True, kw_only=True)
class Progress:
    done: int = 0
    total: int = 0  # 0 until the first page has arrived.
    failed: int = 0
    is_paused: bool = False


@dataclass(frozen=True, slots=True)
class Cloned:
    """A bare repository that holds the server's branches and tags."""

    path: str
    digest: str
    branches: int
    default_branch: str | None  # None if the server's HEAD names no branch.


@dataclass(frozen=True, slots=True)
class Notice:
    """A sentence for the operator."""

    text: str
    is_warning: bool = False  # Then --quiet keeps it.
    traceback: str | None = None  # For IRIS_DEBUG.


Say = Callable[[Notice], None]


@dataclass(frozen=True, slots=True)
class Reply:
    status: int
    headers: Mapping[str, str]
    body: bytes
