"""The records that the parts of a run exchange: what to do, and what came of it."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from enum import Enum, auto
from typing import NamedTuple

from iris_batch.changes.comparison import TO_CLONE, Change
from iris_batch.changes.todo import TodoWords
from iris_batch.digest import NO_BRANCH
from iris_batch.foreach.command import Command


@dataclass(frozen=True, kw_only=True)
class Options:
    command: Command | None
    clone: bool
    mirrors: str | None  # This and `logs` are absolute paths.
    logs: str | None
    jobs: int
    time_limit: float  # This and the budget are in seconds, and may be infinite.
    budget: float
    all_changes: bool
    pass_token: bool

    @property
    def uses_clones(self) -> bool:
        return self.clone or self.mirrors is not None


class Job(NamedTuple):
    """The work on one repository."""

    change: Change
    words: TodoWords
    fetches: bool = False  # It gets a clone, or its mirror is brought up to date.
    is_restore: bool = False  # Nothing is pending. Only its mirror is missing.

    @property
    def github_id(self) -> str:
        return self.change.github_id

    @property
    def has_failed_before(self) -> bool:
        if self.is_restore:
            return self.change.known.restore_attempted_at is not None
        return self.change.known.failures > 0

    @property
    def has_content(self) -> bool:
        """Returns whether there is something to clone, as far as the snapshot knows."""
        return self.change.kind in TO_CLONE and self.change.after.digest != NO_BRANCH


class Cloned(NamedTuple):
    """A bare repository that holds the server's branches and tags."""

    path: str
    digest: str
    branches: int
    has_default_branch: bool


class JobFailed(Exception):
    def __init__(self, how: str, detail: str = "") -> None:
        super().__init__(how)
        self.how = how  # A few words, which the baseline keeps.
        self.detail = detail  # For stderr. It may quote the server.


class Ending(Enum):
    DONE = auto()
    FAILED = auto()
    INTERRUPTED = auto()  # The run stopped, which is not this repository's fault.
    POSTPONED = auto()  # The server was down, or the disk was full. It never counts as failed.
    SKIPPED = auto()  # Another command acknowledged or forgot it before its turn.


@dataclass(frozen=True, slots=True)
class Outcome:
    job: Job
    ending: Ending
    started_at: datetime = field(default_factory=lambda: datetime.now(UTC))
    seconds: float = 0
    seconds_of_work: float = 0  # Those that count towards the time limit, unlike an outage.
    failure: JobFailed | None = None
    cloned: Cloned | None = None  # The bare clone or the fetched mirror.
    has_run_command: bool = False
    directory: str | None = None  # Where the command ran, unless that was the start folder.
    error: Exception | None = None  # It ends the run.

    @property
    def has_restored(self) -> bool:
        """Returns whether a missing mirror is back. One with another digest is discarded."""
        return self.cloned is not None and self.cloned.digest == self.job.change.before.digest
