"""`iris-batch ack`."""

from argparse import Namespace

from iris_batch.baseline.record import Baseline
from iris_batch.baseline.update import updating_between_runs
from iris_batch.changes.recording import recording_snapshot
from iris_batch.changes.selection import expand_stdin, select
from iris_batch.output import console
from iris_batch.snapshot.file import read_snapshot
from iris_batch.snapshot.lines import refuse_two_stdins


def run(arguments: Namespace) -> int:
    refuse_two_stdins([arguments.snapshot, *arguments.repositories])
    # Both are read before the lock is taken, since either may be a slow pipe.
    words = list(expand_stdin(arguments.repositories))
    new = read_snapshot(arguments.snapshot)
    github_ids: set[str] = set()
    problems: list[str] = []

    def find_named(baseline: Baseline) -> set[str]:
        nonlocal github_ids, problems
        absent = baseline.recorded.keys() - new.entries.keys()
        entries = {key: baseline.recorded[key].as_entry() for key in sorted(absent)}
        github_ids, problems = select(words, entries | new.entries)
        return github_ids

    with recording_snapshot(
        updating_between_runs(arguments.baseline),
        new,
        max_removals=arguments.max_removals,
        find_named=find_named,
    ) as recording:
        unknown = recording.comparison.of("unknown")

    if new.started_at is None:
        console.warn(
            f"{new.source} is cut off and does not say when it began, "
            f"so the newest time in {arguments.baseline} is used instead"
        )
    problems += [
        f"{change.name} ({change.github_id}) was skipped, because {new.source} has no digest for "
        f"it and its change is unknown (reason: {change.why_unknown}); take a new snapshot"
        for change in unknown
        if change.github_id in github_ids
    ]
    for problem in problems:
        console.error(problem)
    return 1 if problems else 0
