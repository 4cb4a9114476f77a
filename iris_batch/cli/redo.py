"""`iris-batch redo`."""

from argparse import Namespace

from iris_batch.baseline.record import Baseline
from iris_batch.baseline.update import updating
from iris_batch.changes.marks import due_for_redo, mark_for_redo, pushed_within
from iris_batch.changes.selection import expand_stdin, select_in_baseline
from iris_batch.errors import UsageError
from iris_batch.output import console
from iris_batch.text import count_of


def run(arguments: Namespace) -> int:
    ways = [bool(arguments.repositories), arguments.all, arguments.older_than is not None]
    if ways.count(True) != 1:
        raise UsageError(
            "give either repositories, --all or --older-than. See iris-batch redo --help."
        )
    if arguments.repositories and arguments.pushed_within is not None:
        raise UsageError("--pushed-within narrows --all or --older-than, so give one of those.")
    words = list(expand_stdin(arguments.repositories))
    problems: list[str] = []
    with updating(arguments.baseline) as update:
        baseline = update.before
        if arguments.all:
            github_ids = set(baseline.repositories)
        elif arguments.older_than is not None:
            github_ids = due_for_redo(baseline, arguments.older_than)
        else:
            github_ids, problems = _select_recorded(words, baseline)
        if arguments.pushed_within is not None:
            github_ids &= pushed_within(baseline, arguments.pushed_within)
        marked = mark_for_redo(update, github_ids)
    for problem in problems:
        console.error(problem)
    pending = github_ids - marked if words else set()
    for name in sorted(baseline.repositories[key].present_name for key in pending):
        console.say(f"{name} is pending already, since no job for it has succeeded yet")
    if marked or not pending:
        why_none = "" if baseline.exists else f", as there is no baseline at {arguments.baseline}"
        console.say(f"marked {count_of(len(marked), 'repository', 'repositories')}{why_none}")
    return 1 if problems else 0


def _select_recorded(words: list[str], baseline: Baseline) -> tuple[set[str], list[str]]:
    named, problems = select_in_baseline(words, baseline)
    for github_id in sorted(named - baseline.recorded.keys()):
        name = baseline.repositories[github_id].present_name
        problems.append(f"{name} was skipped, since it was never analyzed and is pending anyway")
    return named & baseline.recorded.keys(), problems
