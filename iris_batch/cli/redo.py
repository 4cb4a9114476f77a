"""`iris-batch redo`."""

from argparse import Namespace
from datetime import UTC, datetime

from iris_batch.changes.baseline import is_foreach_running
from iris_batch.changes.selection import Selection, expand_stdin, select
from iris_batch.changes.update import due_for_redo, mark_for_redo, updating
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
    with updating(arguments.baseline) as update:
        baseline, now = update.before, datetime.now(UTC)
        if arguments.all:
            selection = Selection(set(baseline.entries), [])
        elif arguments.older_than is not None:
            selection = Selection(due_for_redo(baseline, arguments.older_than, now), [])
        elif baseline.exists:
            selection = select(words, baseline.entries)
        else:
            raise UsageError(f"there is no baseline at {arguments.baseline}. Check the path.")
        to_mark = selection.github_ids
        # One that was never acknowledged is pending anyway, unless a run is about to record it.
        if not is_foreach_running(arguments.baseline):
            to_mark = {key for key in to_mark if baseline.entries[key].digest}
        if to_mark:
            update.write(mark_for_redo(baseline, to_mark, now))
    for problem in selection.problems:
        console.error(problem)
    why_none = "" if baseline.exists else f", as there is no baseline at {arguments.baseline}"
    console.say(f"marked {count_of(len(to_mark), 'repository', 'repositories')}{why_none}")
    return 1 if selection.problems else 0
