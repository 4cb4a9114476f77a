"""`iris-batch ack`."""

from argparse import Namespace

from iris_batch.baseline.update import updating
from iris_batch.changes.comparison import compare_with_baseline
from iris_batch.changes.selection import expand_stdin, select
from iris_batch.changes.update import newly_excluded, record_snapshot
from iris_batch.output import console
from iris_batch.snapshot.file import read_snapshot
from iris_batch.snapshot.lines import refuse_two_stdins
from iris_batch.views import wording


def run(arguments: Namespace) -> int:
    refuse_two_stdins([arguments.snapshot, *arguments.repositories])
    # Both are read before the lock is taken, since either may be a slow pipe.
    words = list(expand_stdin(arguments.repositories))
    new = read_snapshot(arguments.snapshot)
    with updating(arguments.baseline) as update:
        comparison = compare_with_baseline(update.before, new)
        absent = update.before.recorded.keys() - new.entries.keys()
        entries = {key: update.before.recorded[key].as_entry() for key in sorted(absent)}
        github_ids, problems = select(words, entries | new.entries)
        after = record_snapshot(comparison, acknowledged=github_ids)
        update.write(after)

    if excluded := newly_excluded(comparison.old, after):  # No later `foreach` would warn of them.
        console.warn(wording.exclusion_warning(excluded), wording.LENGTH_WITH_NAMES)
    for warning in comparison.warnings:
        console.warn(warning)
    if new.started_at is None:
        console.warn(
            f"{new.source} is cut off and does not say when it began, "
            f"so the newest time in {arguments.baseline} is used instead"
        )
    problems += [
        f"{change.name} ({change.github_id}) was skipped, because {new.source} has no digest for "
        f"it and its change is unknown (reason: {change.why_unknown}); take a new snapshot"
        for change in comparison.of("unknown")
        if change.github_id in github_ids
    ]
    for problem in problems:
        console.error(problem)
    return 1 if problems else 0
