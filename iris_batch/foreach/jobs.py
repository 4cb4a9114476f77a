"""The records that the parts of a run exchange: what to do, and what came of it."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from enum import Enum, auto
from typing import Literal, NamedTuple

from iris_batch.baseline.record import Kind, Known
from iris_batch.changes.comparison import TO_CLONE, Change
from iris_batch.digest import NO_BRANCH
from iris_batch.errors import JobFailed
from iris_batch.foreach.command import Command
from iris_batch.model import Cloned
from iris_batch.settings.load import Settings
from iris_batch.snapshot.file import Entry
from iris_batch.views.todo import Words


@dataclass(frozen=True, kw_only=True)
class Options:
    command: Command | None
    clone: bool
    mirrors: str | None  # These three are absolute paths.
    results: str | None
    logs: str | None
    jobs: int
    time_limit: float  # This and the budget are in seconds, and may be infinite.
    budget: float
    all_changes: bool
    pass_token: bool
    discard_files: bool
    settings: Settings | None  # None if the run neither clones nor passes the token on.
    # It gets a result's folder and all that is in it, and may refuse it by raising JobFailed.
    check_result: Callable[[str, Sequence[os.DirEntry[str]]], None] | None = None

    @property
    def uses_clones(self) -> bool:
        return self.clone or self.mirrors is not None


class Job(NamedTuple):
    """The work on one repository: for a change, or else to restore its missing mirror."""

    words: Words
    known: Known  # Its record when the run began.
    entry: Entry  # It is empty after a removal.
    change: Change | None = None
    fetches: bool = False  # It gets a clone, or its mirror is brought up to date.
    previous_name: str = ""  # For PREVIOUS_REPOSITORY.
    at_risk: tuple[str, ...] = ()  # The ids of others whose result its command may delete or move.

    @property
    def github_id(self) -> str:
        return self.words.github_id

    @property
    def name(self) -> str:
        return self.entry.name or self.known.name

    @property
    def kind(self) -> Kind | Literal["restore"]:
        return self.change.kind if self.change else "restore"

    @property
    def is_restore(self) -> bool:
        return self.change is None

    @property
    def frees_a_name(self) -> bool:
        return self.kind in ("removed", "renamed")

    @property
    def has_failed_before(self) -> bool:
        if self.is_restore:
            return self.known.restore_attempted_at is not None
        return self.known.job.failures > 0

    @property
    def has_content(self) -> bool:
        """Returns whether there is something to analyze, as far as the snapshot knows."""
        return self.kind in TO_CLONE and self.entry.digest != NO_BRANCH


def changes_of(jobs: Iterable[Job]) -> list[Change]:
    return [job.change for job in jobs if job.change]


class Ending(Enum):
    DONE = auto()
    FAILED = auto()
    INTERRUPTED = auto()  # The run stopped, which is not this repository's fault.
    POSTPONED = auto()  # The server was down, or it gets a try alone. It never counts as failed.
    DISCARDED = auto()  # The mirror that it fetched to restore a missing one had another digest.


@dataclass(frozen=True, slots=True)
class Outcome:
    """How a job has ended, and how far it had come by then."""

    job: Job
    ending: Ending
    started_at: datetime = field(default_factory=lambda: datetime.now(UTC))
    seconds: float = 0
    seconds_of_work: float = 0  # Those that count towards the time limit, unlike an outage.
    failure: JobFailed | None = None
    cloned: Cloned | None = None  # The bare clone or the fetched mirror.
    has_run_command: bool = False
    directory: str | None = None  # Where the command ran, unless that was the start folder.
    result_folder: str | None = None  # What the command got in RESULT_DIR.
    has_result: bool = False  # That folder is to be stored, and is on disk.
    error: Exception | None = None  # It ends the run.
