"""Estimates how long the pending work takes, from how long each repository took last time."""

from collections.abc import Iterable

from iris_batch.changes.baseline import Baseline
from iris_batch.changes.comparison import TO_CLONE, Change


def usual_seconds(baseline: Baseline) -> float | None:
    """Returns the median of the baseline's figures, or None if it has none."""
    figures = [each.last_seconds for each in baseline.timings.values()]
    known = [seconds for seconds in figures if seconds is not None]
    if not known:
        return None
    import statistics  # It is slow to load, and a first run has no figures.

    return statistics.median(known)


def expected_seconds(change: Change, baseline: Baseline, usual: float) -> float:
    if change.kind not in TO_CLONE:
        return 0
    last_seconds = baseline.timing_of(change.github_id).last_seconds
    return usual if last_seconds is None else last_seconds


def estimated_seconds(changes: Iterable[Change], baseline: Baseline) -> int | None:
    """Returns the time that the changes take one after another."""
    usual = usual_seconds(baseline)
    if usual is None:
        return None
    return round(sum(expected_seconds(change, baseline, usual) for change in changes))
