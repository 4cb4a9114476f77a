"""`iris-batch forget`."""

from argparse import Namespace

from iris_batch.baseline.update import updating_between_runs
from iris_batch.changes.selection import expand_stdin, select_in_baseline
from iris_batch.output import console


def run(arguments: Namespace) -> int:
    words = list(expand_stdin(arguments.repositories))
    with updating_between_runs(arguments.baseline) as update:
        github_ids, problems = select_in_baseline(words, update.before)
        update.write(update.before.without(github_ids))
    for problem in problems:
        console.error(problem)
    return 1 if problems else 0
