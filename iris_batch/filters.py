"""Decides which of the listed repositories are read."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, replace
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from iris_batch.model import Repository


class Switch(NamedTuple):
    """A filter that leaves out one kind of repository when it is turned off."""

    noun: str
    applies_to: Callable[[Repository], bool]


# Each key is a field of Filters, a setting, and a pair of flags such as --forks and --no-forks.
SWITCHES = {
    "archived": Switch("archived repositories", lambda repository: repository.archived),
    "forks": Switch("forks", lambda repository: repository.fork),
    "private": Switch("private and internal repositories", lambda repository: repository.private),
}


@dataclass(frozen=True, kw_only=True)
class Filters:
    """Each default leaves nothing out, which is right for a stored snapshot that lacks it."""

    archived: bool = True
    forks: bool = True
    private: bool = True
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()

    def keeps(self, repository: Repository) -> bool:
        if any(SWITCHES[key].applies_to(repository) for key in self._switched_off()):
            return False
        if not is_included(repository.name, self.include):
            return False
        return not _matches(repository.name, self.exclude)

    def normalized(self) -> "Filters":
        """Returns filters that ignore the order and the letter case of the globs when compared."""
        return replace(self, include=_normalized(self.include), exclude=_normalized(self.exclude))

    def in_words(self) -> list[str]:
        return [
            *(f"no {key}" for key in self._switched_off()),
            *(f"include {glob}" for glob in self.include),
            *(f"exclude {glob}" for glob in self.exclude),
        ]

    def warnings(self) -> list[str]:
        """Returns a warning for each glob that no repository's name can match."""
        return [
            f"the pattern {glob!r} of --{key} matches nothing, as a name holds only letters, "
            f"digits and . _ -; for several patterns, repeat the flag: --{key} A --{key} B"
            for key, globs in (("include", self.include), ("exclude", self.exclude))
            for glob in globs
            if not _POSSIBLE_GLOB.fullmatch(glob)
        ]

    def _switched_off(self) -> list[str]:
        return [key for key in SWITCHES if not getattr(self, key)]


NO_FILTERS = Filters()
FILTER_KEYS = tuple(field.name for field in fields(Filters))

_POSSIBLE_GLOB = re.compile(r"(?:[\w.*?-]|\[[^]]+])*")


def filters_from(values: Mapping[str, Any]) -> Filters:
    """Builds the filters from settings or from a stored record, whose other keys are ignored."""
    switches = {key: bool(values[key]) for key in SWITCHES if values.get(key) is not None}
    return Filters(
        include=tuple(map(str, values["include"])),
        exclude=tuple(map(str, values["exclude"])),
        **switches,
    )


def is_included(name: str, include: tuple[str, ...]) -> bool:
    """Returns whether --include selects the name. Without any pattern it selects all names."""
    return not include or _matches(name, include)


def _matches(name: str, globs: tuple[str, ...]) -> bool:
    return any(fnmatchcase(name.lower(), glob.lower()) for glob in globs)


def _normalized(globs: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(sorted({glob.lower() for glob in globs}))
