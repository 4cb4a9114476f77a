"""`iris-batch foreach --try`: runs the command once, and acknowledges nothing."""

import contextlib
import functools
import os
import sys
from argparse import Namespace
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import replace

from iris_batch.baseline.file import read_baseline
from iris_batch.baseline.update import updating
from iris_batch.changes.comparison import compare_with_baseline
from iris_batch.changes.marks import mark_for_redo
from iris_batch.clock import Clock
from iris_batch.errors import UsageError
from iris_batch.foreach import temporary_folders
from iris_batch.foreach.handler import Handler
from iris_batch.foreach.jobs import Job, Options, Outcome
from iris_batch.foreach.plan import job_to_try, read_new
from iris_batch.foreach.report.messages import job_line
from iris_batch.foreach.setup import handler_for
from iris_batch.output import console
from iris_batch.process.interruption import Interruption
from iris_batch.process.limits import TICK_SECONDS
from iris_batch.process.programs import run_after_a_kill
from iris_batch.snapshot.lines import refuse_two_stdins


def try_one(
    arguments: Namespace, options: Options, clock: Clock, interruption: Interruption
) -> int:
    refuse_two_stdins([arguments.baseline, arguments.snapshot])
    with contextlib.ExitStack() as cleanup:
        with interruption.raise_on_signal():
            new = read_new(arguments.snapshot, options)
            comparison = compare_with_baseline(read_baseline(arguments.baseline), new)
            job = job_to_try(arguments.repository_to_try, comparison, options)
            console.say(f"trying {job.name}, and acknowledging nothing")

            def name_folder(prefix: str) -> str:
                return temporary_folders.name_folder(prefix, is_for_clones=options.uses_clones)

            folder = name_folder("iris-batch-")
            folder_to_keep = name_folder("iris-batch-try-") if options.uses_clones else None
            for_result = name_folder("iris-batch-try-") if options.results else None
            folders = [each for each in (folder, folder_to_keep, for_result) if each]
            cleanup.enter_context(temporary_folders.created(folders))
            handler = cleanup.enter_context(
                handler_for([job], new, options, clock, folder, None, for_result)
            )

        handler = replace(handler, folder_to_keep=folder_to_keep)
        outcome = _handle_between_marks(job, handler, arguments.baseline, interruption)
        interruption.raise_if_happened()
        if outcome.error:
            raise outcome.error
        if for_result and outcome.has_run_command:
            folders.remove(for_result)
            console.error(f"its RESULT_DIR is kept until you delete it: {outcome.result_folder}")
        if outcome.failure:
            console.error(job_line(outcome))
            if folder_to_keep and outcome.has_run_command:
                folders.remove(folder_to_keep)
                console.error(f"its folder is kept until you delete it: {outcome.directory}")
            return 1
    if outcome.has_run_command:
        console.say(job_line(outcome))
    else:
        console.warn(
            f"{job.name} has no branch, so the command was not run. "
            "Add --all-changes to run it all the same."
        )
    return 0


def _handle_between_marks(
    job: Job, handler: Handler, path: str, interruption: Interruption
) -> Outcome:
    """Runs the job, and marks its repository, whose result the command may overwrite.

    One mark comes before the command, in case the power fails. Another comes after it, since a
    nightly run may have acknowledged the repository meanwhile.
    """
    warn_once = functools.cache(console.warn)

    def mark() -> None:
        try:
            if job.github_id in read_baseline(path).repositories:
                with updating(path) as update:
                    mark_for_redo(update, [job.github_id])
        except UsageError as error:
            warn_once(
                f"the command may overwrite the result of {job.name}, which could not be "
                f"made pending again. Run `iris-batch redo` for it later. The cause: {error}"
            )

    def before_command() -> None:
        mark()
        redo = ["redo", "--baseline", os.path.abspath(path), "--", job.github_id]
        run_after_a_kill([sys.executable, "-m", "iris_batch", *redo])

    with ThreadPoolExecutor(1) as thread:
        future = thread.submit(replace(handler, before_command=before_command).handle, job)
        while not wait([future], TICK_SECONDS).done:
            console.flush()
            if interruption.has_happened():
                handler.stop.set()
    outcome = future.result()
    if outcome.has_run_command:
        mark()
    return outcome
