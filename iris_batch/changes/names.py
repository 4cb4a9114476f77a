"""Finds the repositories that share a name with another, now or in the baseline.

A command that stores its results by name could delete or move the wrong one's.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Set

from iris_batch.baseline.record import NOT_KNOWN
from iris_batch.changes.comparison import Change, Comparison

Namesakes = Mapping[str, Set[str]]  # GitHub ids, by a name in lower case.


def namesakes_of(changes: Iterable[Change], comparison: Comparison) -> Namesakes:
    """Returns who else has, or has a result under, each name that these changes give up or take."""
    wanted = set()
    for change in changes:
        if change.before.name and change.before.name != change.after.name:
            wanted |= {change.before.name.lower(), change.name.lower()}
    if not wanted:
        return {}

    entries = comparison.new.entries
    names = [(github_id, entry.name) for github_id, entry in entries.items()]
    for github_id, known in comparison.old.repositories.items():
        if known.result:
            names.append((github_id, known.name))
        if github_id not in entries:  # A filter may have left it out.
            names.append((github_id, known.present_name))
    namesakes = defaultdict(set)
    for github_id, name in names:
        if name.lower() in wanted:
            namesakes[name.lower()].add(github_id)
    return dict(namesakes)


def previous_name(change: Change, namesakes: Namesakes, removed: Set[str]) -> str:
    """Returns the value of PREVIOUS_REPOSITORY. `removed` has the ids of those that are gone."""
    if change.known.result is None:
        return ""
    name = change.known.name
    if change.kind != "changed" or name == change.name:
        return name
    others = namesakes.get(name.lower(), set()) - {change.github_id} - removed
    return "" if others else name  # A script would delete the other one's result.


def at_risk_from(change: Change, namesakes: Namesakes, comparison: Comparison) -> tuple[str, ...]:
    """Returns the ids of those whose result the command for a removal or a rename may touch."""
    old_name, new_name = change.before.name.lower(), change.name.lower()
    others = {*namesakes.get(old_name, ()), *namesakes.get(new_name, ())} - {change.github_id}
    return tuple(key for key in others if comparison.old.recorded.get(key, NOT_KNOWN).result)
