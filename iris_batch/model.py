"""What travels from a page of the listing to a record."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

Reader = Literal["git", "http"]
Loss = Literal["crashed", "overdue", "bystander"]  # How a job went with a broken pool.


@dataclass(frozen=True, slots=True)
class Repository:
    github_id: str
    name: str
    remote_url: str
    pushed_at: str | None = None
    disk_kb: int | None = None
    archived: bool = False
    fork: bool = False
    empty: bool | None = None  # None: no listing says.


@dataclass(frozen=True, slots=True)
class Heads:
    digest: str
    branches: int
    reader: Reader
    declined: str | None = None  # Why the http reader left this read to git.


@dataclass(frozen=True, slots=True)
class Failure:
    reason: str
    detail: str
    final: bool = False  # Another attempt cannot help.
    local: bool = False  # It is about this repository, whatever the reason suggests.
    retry_after: float | None = None  # Seconds, when the server names them.


@dataclass(frozen=True, slots=True)
class Task:
    """A read that is still to be done."""

    repository: Repository
    reader: Reader | None = None  # None: the reader in force when its turn comes.
    attempts: int = 0
    crashes: int = 0
    last_failure: Failure | None = None


@dataclass(frozen=True, slots=True, eq=False)
class Job:
    """One attempt at a task."""

    task: Task
    reader: Reader
    started: float
    timeout: float
    is_probe: bool = False  # It only asks whether the server answers.


@dataclass(frozen=True, slots=True)
class Digested:
    repository: Repository
    heads: Heads


@dataclass(frozen=True, slots=True)
class Failed:
    repository: Repository | None  # None: GitHub gave a null node.
    failure: Failure
    attempts: int


@dataclass(frozen=True, slots=True)
class Notice:
    """A sentence for the operator."""

    text: str
    is_warning: bool = False  # Then --quiet keeps it.


@dataclass(frozen=True, slots=True)
class Reply:
    status: int
    headers: Mapping[str, str]
    body: bytes
