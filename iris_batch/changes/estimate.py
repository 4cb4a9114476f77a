"""Estimates how long the pending work takes, from how long each repository took last time."""

from collections.abc import Iterable

from iris_batch.baseline.record import Baseline
from iris_batch.changes.comparison import TO_CLONE, Change


def usual_seconds(baseline: Baseline) -> float | None:
    """Returns the median of the baseline's figures, or None if it has none."""
    records = baseline.repositories.values()
    figures = [known.last_seconds for known in records if known.last_seconds is not None]
    if not figures:
        return None
    import statistics  # It is slow to load, and a first run has no figures.

    return statistics.median(figures)


def expected_seconds(change: Change, usual: float) -> float:
    if change.kind not in TO_CLONE:
        return 0
    return usual if change.known.last_seconds is None else change.known.last_seconds


def estimated_seconds(changes: Iterable[Change], baseline: Baseline) -> int | None:
    """Returns the time that the changes take one after another."""
    usual = usual_seconds(baseline)
    if usual is None:
        return None
    return round(sum(expected_seconds(change, usual) for change in changes))
