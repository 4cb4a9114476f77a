"""Which listed repositories are read."""

from dataclasses import dataclass
from fnmatch import fnmatchcase

from iris_batch.model import Repository


@dataclass(frozen=True)
class Filters:
    archived: bool
    forks: bool
    include: tuple[str, ...]
    exclude: tuple[str, ...]

    def keeps(self, repository: Repository) -> bool:
        return (
            (self.archived or not repository.archived)
            and (self.forks or not repository.fork)
            and (not self.include or _matches(repository.name, self.include))
            and not _matches(repository.name, self.exclude)
        )

    def normalized(self) -> "Filters":
        """Equal for filters that differ only in the order or the letter case of their globs."""
        include, exclude = (
            tuple(sorted({glob.lower() for glob in globs}))
            for globs in (self.include, self.exclude)
        )
        return Filters(self.archived, self.forks, include, exclude)


def _matches(name: str, globs: tuple[str, ...]) -> bool:
    return any(fnmatchcase(name.lower(), glob.lower()) for glob in globs)


NO_FILTERS = Filters(archived=True, forks=True, include=(), exclude=())
