"""The http reader earns trust on every run: its digests are held until git agrees on a few."""

from dataclasses import dataclass

from iris_batch.model import Digested, Heads, Notice, Reader, Repository, Task

SAMPLES = 3

# Reads in a row that only git could serve, before the http reader is given up.
_MISSES_AT_FIRST = 3
_MISSES_LATER = 32

# A sample is read by each in turn until two neighbours agree, since a push can land in between.
_LOOKS: tuple[Reader, ...] = ("http", "git", "http", "git")

Verdict = Digested | Task | Notice


@dataclass(frozen=True)
class _Sample:
    looks: int
    latest: Heads


class CrossCheck:
    """Each digest that goes in comes out once: to be printed, or as a task to read again."""

    def __init__(self, reader: Reader) -> None:
        self.reader = reader
        self.fallback: str | None = None
        self._held: list[Digested] = []
        self._samples: dict[str, _Sample] = {}
        self._agreed = 0
        self._misses = 0
        self._miss_limit = _MISSES_AT_FIRST

    def review(self, read: Digested) -> list[Verdict]:
        verdicts = self._count_miss(read.heads)
        sample = self._samples.pop(read.repository.github_id, None)
        if sample and self.reader == "http":
            verdicts += self._compare(read, sample)
        elif read.heads.reader == "git":
            verdicts.append(read)
        elif read.heads.branches or self._agreed >= SAMPLES:
            self._held.append(read)
        else:  # An empty list would prove nothing as a sample.
            verdicts.append(Task(read.repository, "git"))
        return verdicts + self._release()

    def read_failed(self, repository: Repository) -> list[Verdict]:
        """A sample that fails makes room for another, so that it holds nothing up."""
        sample = self._samples.pop(repository.github_id, None)
        doubted = sample and sample.looks > 1
        return (self._mismatch(repository) if doubted else []) + self._release()

    def _compare(self, read: Digested, sample: _Sample) -> list[Verdict]:
        repository, heads = read.repository, read.heads
        by_git = Digested(repository, heads if heads.reader == "git" else sample.latest)
        alternated = heads.reader != sample.latest.reader
        if alternated and heads.digest == sample.latest.digest:
            self._agreed += 1
            return [by_git]
        looks = sample.looks + 1
        if not alternated or looks == len(_LOOKS):
            return [*self._mismatch(repository), by_git]
        self._samples[repository.github_id] = _Sample(looks, heads)
        return [Task(repository, _LOOKS[looks])]

    def _release(self) -> list[Verdict]:
        verdicts: list[Verdict] = []
        while self._held:
            if self.reader == "git":
                verdicts.append(Task(self._held.pop().repository, "git"))
            elif self._agreed >= SAMPLES:
                verdicts.append(self._held.pop())
            elif self._agreed + len(self._samples) < SAMPLES:
                read = self._held.pop(0)
                self._samples[read.repository.github_id] = _Sample(1, read.heads)
                verdicts.append(Task(read.repository, "git"))
            else:
                break
        return verdicts

    def _count_miss(self, heads: Heads) -> list[Verdict]:
        if heads.reader == "http":
            self._misses, self._miss_limit = 0, _MISSES_LATER
        elif heads.declined:
            self._misses += 1
            if self._misses >= self._miss_limit:
                return self._turn_over(f"the server refuses the http reader ({heads.declined})")
        return []

    def _mismatch(self, repository: Repository) -> list[Verdict]:
        return self._turn_over(f"the http reader and git disagree on {repository.name}")

    def _turn_over(self, cause: str) -> list[Verdict]:
        if self.reader == "git":
            return []
        self.reader, self.fallback = "git", cause
        return [Notice(f"{cause}; the cycle goes on with git", is_warning=True)]
