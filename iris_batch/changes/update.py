"""Changes a stored baseline, for `ack`, `forget` and `diff --update`."""

import contextlib
from collections.abc import Callable, Iterator, Set
from dataclasses import dataclass, replace

from iris_batch.changes.baseline import Baseline, baseline_lines, read_baseline
from iris_batch.changes.comparison import Comparison
from iris_batch.changes.replacement import Replacement, replacing
from iris_batch.changes.stored_times import newest_time, refuse_if_too_old
from iris_batch.errors import UsageError
from iris_batch.snapshot.lines import is_packed
from iris_batch.times import record_time


@dataclass(frozen=True)
class BaselineUpdate:
    before: Baseline
    _replacement: Replacement

    def write(self, after: Baseline) -> None:
        """Writes the draft that replaces the file when the `with` block ends without an error."""
        self._replacement.write(baseline_lines(after))


@contextlib.contextmanager
def updating(path: str, on_wait: Callable[[], None] = lambda: None) -> Iterator[BaselineUpdate]:
    """Locks and reads the baseline. `on_wait` is called if another update holds the lock."""
    if path in ("", "-"):
        raise UsageError("the baseline must be a file to be updated: name it with --baseline FILE.")
    if is_packed(path):
        raise UsageError("a baseline is written as plain text: name one that is not .gz or .zip.")
    with replacing(path, on_wait) as replacement:
        before = read_baseline(path)
        if before.is_snapshot:
            raise UsageError(
                f"{path} is a snapshot, and an update would destroy it. "
                f"Start a baseline from it: iris-batch diff --baseline NEW_FILE {path} --update"
            )
        yield BaselineUpdate(before, replacement)


def acknowledge(comparison: Comparison, github_ids: Set[str]) -> Baseline:
    """Returns the baseline with the changes of these repositories recorded as handled."""
    old, new = comparison.old, comparison.new
    refuse_if_too_old(new, old)
    entries = dict(old.entries)
    up_to_date = new.digested()
    is_anything_left = False
    for change in comparison.changes:
        if change.kind == "unknown":
            continue
        if change.github_id not in github_ids:
            is_anything_left = True
            up_to_date.pop(change.github_id, None)
        elif change.kind == "removed":
            del entries[change.github_id]
    entries.update(up_to_date)

    # A snapshot that is cut off does not say when it began.
    read_at = record_time(new.started_at or newest_time(old))
    started_at = old.started_at
    if new.started_at and new.has_digests and not is_anything_left:
        started_at = new.started_at
    return replace(
        old,
        organization=new.organization or old.organization,
        started_at=started_at,
        entries=entries,
        read_at=old.read_at | dict.fromkeys(up_to_date, read_at),
    )


def forget(baseline: Baseline, github_ids: Set[str]) -> Baseline:
    """Returns the baseline without these repositories."""
    kept = {key: entry for key, entry in baseline.entries.items() if key not in github_ids}
    return replace(baseline, entries=kept)
