"""`iris-batch forget`."""

from argparse import Namespace

from iris_batch.baseline.update import updating
from iris_batch.changes.selection import expand_stdin, select
from iris_batch.errors import UsageError
from iris_batch.output import console


def run(arguments: Namespace) -> int:
    words = list(expand_stdin(arguments.repositories))
    with updating(arguments.baseline) as update:
        if not update.before.exists:
            raise UsageError(f"there is no baseline at {arguments.baseline}. Check the path.")
        records = update.before.repositories.items()
        github_ids, problems = select(words, {key: known.as_entry() for key, known in records})
        update.write(update.before.without(github_ids))
    for problem in problems:
        console.error(problem)
    return 1 if problems else 0
