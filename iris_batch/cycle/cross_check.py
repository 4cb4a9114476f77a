"""Checks the http reader against git. Its digests are held until git agrees on a few samples."""

from dataclasses import dataclass

from iris_batch.cycle.jobs import Task
from iris_batch.model import Digested, Heads, Notice, Reader, Repository, Say

SAMPLES = 3

# If the http reader leaves this many reads in a row to git, the cycle falls back to git for good.
_MISSES_AT_FIRST = 3
_MISSES_LATER = 32

# The readers take turns at a sample until two reads in a row agree, since a push can land between.
_TURNS: tuple[Reader, ...] = ("http", "git", "http", "git")


@dataclass(frozen=True)
class _Sample:
    reads: int
    latest: Heads


class CrossCheck:
    """Each digest that goes in comes out once: to be printed, or as a task to read again."""

    def __init__(self, reader: Reader, say: Say) -> None:
        self.reader = reader
        self.reader_fallback: str | None = None  # Why git has taken over from the http reader.
        self._say = say
        self._held: list[Digested] = []
        self._samples: dict[str, _Sample] = {}
        self._agreed = 0
        self._misses = 0
        self._miss_limit = _MISSES_AT_FIRST

    def review(self, read: Digested) -> list[Digested | Task]:
        self._count_miss(read.heads)
        results: list[Digested | Task] = []
        sample = self._samples.pop(read.repository.github_id, None)
        if sample and self.reader == "http":
            results.append(self._compare(read, sample))
        elif read.heads.reader == "git":
            results.append(read)
        elif read.heads.branches or self._agreed >= SAMPLES:
            self._held.append(read)
        else:  # An empty list would prove nothing as a sample.
            results.append(Task(read.repository, "git"))
        return results + self._release()

    def read_failed(self, repository: Repository) -> list[Digested | Task]:
        """Replaces a sample that failed with another, so that it holds nothing up."""
        sample = self._samples.pop(repository.github_id, None)
        if sample and sample.reads > 1:  # The readers have differed, and that cannot be cleared up.
            self._fall_back_for_mismatch(repository)
        return self._release()

    def _compare(self, read: Digested, sample: _Sample) -> Digested | Task:
        repository, heads = read.repository, read.heads
        by_git = Digested(repository, heads if heads.reader == "git" else sample.latest)
        are_different_readers = heads.reader != sample.latest.reader
        if are_different_readers and heads.digest == sample.latest.digest:
            self._agreed += 1
            return by_git
        reads = sample.reads + 1
        if not are_different_readers or reads == len(_TURNS):
            self._fall_back_for_mismatch(repository)
            return by_git
        self._samples[repository.github_id] = _Sample(reads, heads)
        return Task(repository, _TURNS[reads])

    def _release(self) -> list[Digested | Task]:
        """Returns what need not be held any longer, and the next samples."""
        results: list[Digested | Task] = []
        while self._held:
            if self.reader == "git":
                results.append(Task(self._held.pop().repository, "git"))
            elif self._agreed >= SAMPLES:
                results.append(self._held.pop())
            elif self._agreed + len(self._samples) < SAMPLES:
                read = self._held.pop(0)
                self._samples[read.repository.github_id] = _Sample(1, read.heads)
                results.append(Task(read.repository, "git"))
            else:
                break
        return results

    def _count_miss(self, heads: Heads) -> None:
        if heads.reader == "http":
            self._misses = 0
            self._miss_limit = _MISSES_LATER
        elif heads.why_not_http:
            self._misses += 1
            if self._misses >= self._miss_limit:
                self._fall_back_to_git(f"the server refuses the http reader ({heads.why_not_http})")

    def _fall_back_for_mismatch(self, repository: Repository) -> None:
        self._fall_back_to_git(f"the http reader and git disagree on {repository.name}")

    def _fall_back_to_git(self, why: str) -> None:
        if self.reader == "http":
            self.reader = "git"
            self.reader_fallback = why
            self._say(Notice(f"{why}; the cycle goes on with git", is_warning=True))
