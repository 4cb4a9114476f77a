"""Decides when a run saves the baseline. It is told the time."""

_SHARE = 0.1  # Of the run's time.
# A small baseline is quick to save, so it may always take this much time.
_FREE_SECONDS = 0.1
_SMALL_BASELINE = 200  # In repositories.
_REPOSITORIES_PER_SECOND = 1000


class SaveSchedule:
    """Allows a save whenever saving has been a small share of the run.

    So with a slow command each start and each end is saved, and with a quick one many are saved
    together. However slow the disk, the wait is at most a second for each 1,000 repositories.
    """

    def __init__(self, repositories: int, now: float) -> None:
        self._longest_wait = max(repositories / _REPOSITORIES_PER_SECOND, 0.5)
        self._free_seconds = _FREE_SECONDS if repositories <= _SMALL_BASELINE else 0
        self._began = now
        self._saved_at = now
        self._seconds_saving = 0.0

    def is_due(self, now: float) -> bool:
        allowed = max(self._free_seconds, _SHARE * (now - self._began))
        return self._seconds_saving <= allowed or now - self._saved_at >= self._longest_wait

    def saved(self, began: float, ended: float) -> None:
        self._saved_at = ended
        self._seconds_saving += ended - began
