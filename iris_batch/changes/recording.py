"""The one way in which a snapshot gets into the baseline, for every command that records one."""

import contextlib
from collections.abc import Callable, Container, Iterator, Set
from contextlib import AbstractContextManager
from dataclasses import dataclass

from iris_batch.baseline.record import Baseline
from iris_batch.baseline.update import BaselineUpdate
from iris_batch.changes.comparison import (
    Change,
    Comparison,
    compare_with_baseline,
    hold_back_removals,
    usual_removals,
)
from iris_batch.changes.update import baseline_after
from iris_batch.output import console
from iris_batch.snapshot.file import Snapshot
from iris_batch.text import LENGTH_WITH_NAMES, count_of, list_of


@dataclass(frozen=True)
class Recording:
    comparison: Comparison  # With a mass removal held back.
    after: Baseline


@contextlib.contextmanager
def recording_snapshot(
    updating: AbstractContextManager[BaselineUpdate],
    new: Snapshot,
    *,
    max_removals: int | None,
    find_named: Callable[[Baseline], Set[str]] = lambda _: set(),
    is_done: Callable[[Change], bool] = lambda _: False,
    keeps_later_marks: bool = True,
) -> Iterator[Recording]:
    """Compares, holds back a mass removal, records, and warns.

    `updating` locks the baseline when it is entered here. The file is replaced only if the block
    ends without an error.

    A change is recorded as pending, unless `is_done` is true for it or the user has named it.
    `find_named` returns the ids of those named, whose removal is never held back.
    """
    with updating as update:
        named = find_named(update.before)
        comparison = compare_as_for_recording(update.before, new, max_removals, named)
        acknowledged = named | {each.github_id for each in comparison.changes if is_done(each)}
        after = baseline_after(comparison, acknowledged, keeps_later_marks=keeps_later_marks)
        update.write(after)  # Before the block, so that a full disk is found before it acts.
        yield Recording(comparison, after)
    for warning in comparison.warnings + _warnings_of_exclusion(comparison.old, after):
        console.warn(warning, LENGTH_WITH_NAMES)


def compare_as_for_recording(
    baseline: Baseline, new: Snapshot, max_removals: int | None, named: Container[str] = ()
) -> Comparison:
    """Returns the changes with a mass removal held back, except for the named repositories."""
    comparison = compare_with_baseline(baseline, new)
    if max_removals is None:
        max_removals = usual_removals(comparison.old)
    return hold_back_removals(comparison, max_removals, named)


def _warnings_of_exclusion(before: Baseline, after: Baseline) -> list[str]:
    names = sorted(
        known.present_name
        for github_id, known in after.repositories.items()
        if known.findings.excluded and not before.repositories[github_id].findings.excluded
    )
    if not names:
        return []
    count = count_of(len(names), "repository is", "repositories are")
    whose = "its result is" if len(names) == 1 else "their results are"
    return [
        f"{count} now excluded by a filter ({list_of(names)}), so {whose} no longer kept current."
    ]
