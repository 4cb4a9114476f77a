"""`iris-batch foreach --try`: runs the command for one repository, and records nothing."""

import contextlib
import math
import threading
from argparse import Namespace
from concurrent.futures import Future, wait
from dataclasses import replace

from iris_batch.background import start_call
from iris_batch.changes.baseline_file import read_baseline
from iris_batch.changes.comparison import compare_with_baseline
from iris_batch.changes.update import mark_for_redo, updating
from iris_batch.cli import foreach_wording
from iris_batch.cli.foreach_setup import make_handler, read_new
from iris_batch.cli.interruption import Interruption
from iris_batch.errors import UsageError
from iris_batch.foreach import temporary_folders
from iris_batch.foreach.handler import Handler
from iris_batch.foreach.jobs import Job, Options, Outcome
from iris_batch.foreach.limits import TICK_SECONDS
from iris_batch.foreach.plan import job_to_try
from iris_batch.foreach.processes import watchdog_running
from iris_batch.output import console
from iris_batch.output.relay import Relay
from iris_batch.settings.load import Settings
from iris_batch.snapshot.lines import refuse_two_stdins


def run(
    arguments: Namespace, options: Options, settings: Settings | None, interruption: Interruption
) -> int:
    refuse_two_stdins([arguments.baseline, arguments.snapshot])
    stop = threading.Event()
    with contextlib.ExitStack() as cleanup:
        with interruption.raise_on_signal():
            new = read_new(arguments.snapshot, options, settings)
            comparison = compare_with_baseline(read_baseline(arguments.baseline), new)
            job = job_to_try(arguments.repository_to_try, comparison, options)
            console.say(f"trying {job.change.name}, and acknowledging nothing")

            folder = folder_to_keep = None
            if options.uses_clones:
                folder = temporary_folders.name_folder("iris-batch-")
                folder_to_keep = temporary_folders.name_folder("iris-batch-try-")
            to_remove = [path for path in (folder, folder_to_keep) if path]
            cleanup.enter_context(watchdog_running(to_remove))
            cleanup.callback(temporary_folders.remove_or_warn, to_remove, console.notify)
            for path in to_remove:
                temporary_folders.create_folder(path)
            handler = make_handler(
                jobs=[job],
                new=new,
                options=options,
                settings=settings,
                output=Relay(is_in_one_piece=False, stop=stop),
                stop=stop,
                budget_left=lambda: math.inf,
                temporary_folder=folder,
                folder_to_keep=folder_to_keep,
                mirrors=None,
                cleanup=cleanup,
            )
        if job.github_id in comparison.old.recorded:
            handler = replace(handler, before_command=lambda: _mark(arguments.baseline, job))
        outcome = _handle_until_signal(handler, job, interruption)
        interruption.raise_if_happened()
        if outcome.error:
            raise outcome.error
        _say_how_it_ended(outcome)
        if folder_to_keep and outcome.failure and outcome.has_run_command:
            to_remove.remove(folder_to_keep)
            console.error(f"its folder is kept until you delete it: {outcome.directory}")
    return 1 if outcome.failure else 0


def _mark(path: str, job: Job) -> None:
    """The command may overwrite the repository's result, so the next run must repeat it."""
    try:
        with updating(path) as update:
            mark_for_redo(update, [job.github_id])
    except UsageError as error:
        console.warn(
            f"the command may overwrite the result of {job.change.name}, which could not be made "
            f"pending again. Run `iris-batch redo` for it later. The cause: {error}"
        )


def _handle_until_signal(handler: Handler, job: Job, interruption: Interruption) -> Outcome:
    outcome: Future[Outcome] = Future()
    start_call(lambda: handler.handle(job), outcome)
    while not wait([outcome], TICK_SECONDS).done:
        console.flush()
        if interruption.has_happened():
            handler.stop.set()
    return outcome.result()


def _say_how_it_ended(outcome: Outcome) -> None:
    if outcome.failure:
        console.error(foreach_wording.job_line(outcome))
    elif outcome.has_run_command:
        console.say(foreach_wording.job_line(outcome))
    else:
        console.warn(
            f"{outcome.job.change.name} has no branch, so the command was not run. "
            "Add --all-changes to run it all the same."
        )
