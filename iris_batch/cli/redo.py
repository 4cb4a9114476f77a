"""`iris-batch redo`."""

from argparse import Namespace

from iris_batch.baseline.update import updating
from iris_batch.changes.marks import due_for_redo, mark_for_redo
from iris_batch.changes.selection import expand_stdin, select
from iris_batch.errors import UsageError
from iris_batch.output import console
from iris_batch.text import count_of


def run(arguments: Namespace) -> int:
    ways = [bool(arguments.repositories), arguments.all, arguments.older_than is not None]
    if ways.count(True) != 1:
        raise UsageError(
            "give either repositories, --all or --older-than. See iris-batch redo --help."
        )
    words = list(expand_stdin(arguments.repositories))
    problems: list[str] = []
    with updating(arguments.baseline) as update:
        baseline = update.before
        if arguments.all:
            github_ids = set(baseline.recorded)
        elif arguments.older_than is not None:
            github_ids = due_for_redo(baseline, arguments.older_than)
        elif baseline.exists:
            recorded = {key: known.as_entry() for key, known in baseline.recorded.items()}
            github_ids, problems = select(words, recorded)
        else:
            raise UsageError(f"there is no baseline at {arguments.baseline}. Check the path.")
        count = mark_for_redo(update, github_ids)
    for problem in problems:
        console.error(problem)
    why_none = "" if baseline.exists else f", as there is no baseline at {arguments.baseline}"
    console.say(f"marked {count_of(count, 'repository', 'repositories')}{why_none}")
    return 1 if problems else 0
