"""The records of work that the scheduler and the pool exchange."""

from dataclasses import dataclass
from enum import Enum, auto

from iris_batch.model import Failure, Reader, Repository


@dataclass(frozen=True, slots=True)
class Task:
    """A repository that is still to be read."""

    repository: Repository
    reader: Reader | None = None  # None: the reader that is in use when its turn comes.
    attempts: int = 0  # How many have been counted.
    forgiven: int = 0  # How many have not been counted, because of an outage.
    crashes: int = 0
    last_failure: Failure | None = None
    not_before: float = 0  # When the wait ends that the server asked for with Retry-After.


@dataclass(frozen=True, slots=True, eq=False)
class ReadJob:
    """One read of a task's repository, or a probe."""

    task: Task
    reader: Reader
    started: float
    timeout: float
    is_probe: bool = False  # It only finds out whether the server is up.

    @property
    def repository(self) -> Repository:
        return self.task.repository


class Loss(Enum):
    """Why a job was lost when its pool was replaced."""

    WORKER_DIED = auto()
    WORKER_HUNG = auto()
    OTHER_WORKER = auto()  # Nothing was wrong with this job's own worker.
