"""`iris-batch foreach`: checks everything that can be checked, and only then starts the run."""

import contextlib
import threading
from argparse import Namespace
from typing import TextIO

from iris_batch.cli import foreach_try
from iris_batch.cli.foreach_messages import RunMessages
from iris_batch.cli.foreach_setup import make_handler, options_from, read_new, settings_from
from iris_batch.cli.interruption import Interruption
from iris_batch.clock import Clock
from iris_batch.errors import CutShort, exit_status, explain
from iris_batch.foreach import locks, temporary_folders
from iris_batch.foreach.job_queue import JobQueue
from iris_batch.foreach.jobs import Options
from iris_batch.foreach.loop import Run
from iris_batch.foreach.mirrors import Mirrors
from iris_batch.foreach.plan import plan_jobs
from iris_batch.foreach.processes import watchdog_running
from iris_batch.foreach.recorder import Recorder
from iris_batch.output import console
from iris_batch.output.command_logs import CommandLogs
from iris_batch.output.relay import Relay
from iris_batch.output.run_log import RunLog
from iris_batch.settings.load import Settings


def run(arguments: Namespace, interruption: Interruption) -> int:
    clock = Clock()
    options = options_from(arguments)
    with interruption.raise_on_signal():
        settings = settings_from(arguments, options)
    if arguments.repository_to_try is not None:
        return foreach_try.run(arguments, options, settings, interruption)

    with contextlib.ExitStack() as held:
        # The locks come before the snapshot, which may be a pipe that takes an hour.
        lock = held.enter_context(locks.locked_baseline(arguments.baseline))
        if options.mirrors:
            held.enter_context(locks.locked_mirrors(arguments.mirrors))
        run_log = None if options.logs is None else RunLog(options.logs, clock)
        if run_log:
            run_log.run_started()
        messages = RunMessages(options, clock, run_log)
        try:
            _run_with_locks(arguments, options, settings, lock, clock, messages, interruption)
        except (Exception, CutShort) as error:
            why = "stdout was closed" if isinstance(error, BrokenPipeError) else explain(error)
            messages.log_end(interruption.status or exit_status(error), why)
            raise
        status = 1 if messages.has_anything_failed else 0
        messages.log_end(status, None)
        return status


def _run_with_locks(
    arguments: Namespace,
    options: Options,
    settings: Settings | None,
    lock: TextIO,
    clock: Clock,
    messages: RunMessages,
    interruption: Interruption,
) -> None:
    stop = threading.Event()
    output: Relay | CommandLogs
    if options.logs is None:
        output = Relay(is_in_one_piece=options.jobs > 1, stop=stop)
    else:
        output = CommandLogs(options.logs)

    with contextlib.ExitStack() as cleanup:
        with interruption.raise_on_signal():  # Nothing is cloned or recorded in this block.
            folder, staging = _name_temporary_folders(lock, arguments.baseline, options)
            folders = [path for path in (folder, staging) if path]
            cleanup.enter_context(watchdog_running(folders))
            cleanup.callback(temporary_folders.remove_or_warn, folders, console.notify)
            mirrors = Mirrors(options.mirrors, staging) if options.mirrors and staging else None

            new = read_new(arguments.snapshot, options, settings)
            recorder = Recorder(
                arguments.baseline,
                new,
                arguments.max_removals,
                on_wait=lambda: console.say(f"waiting for another update of {arguments.baseline}"),
            )
            comparison = recorder.comparison
            jobs = plan_jobs(comparison, options, mirrors)
            messages.say_what_is_pending(comparison, jobs)
            for path in folders if jobs else ():
                temporary_folders.create_folder(path)
            handler = make_handler(
                jobs=jobs,
                new=new,
                options=options,
                settings=settings,
                output=output,
                stop=stop,
                budget_left=lambda: options.budget - clock.now(),
                temporary_folder=folder,
                folder_to_keep=None,
                mirrors=mirrors,
                cleanup=cleanup,
            )

        # Only with --all-changes can the retry of a removal or a rename delete results.
        unknown = comparison.of("unknown") if options.all_changes else []
        failed_unknown = [change for change in unknown if change.known.failures]
        queue = JobQueue(
            jobs, size=options.jobs, budget=options.budget, failed_unknown=failed_unknown
        )
        with messages.following(queue, jobs, recorder.baseline, output):
            error = Run(
                jobs=queue,
                handle=handler.handle,
                recorder=recorder,
                listener=messages,
                clock=clock,
                stop=stop,
                has_signal_come=interruption.has_happened,
            ).run()

    messages.say_how_it_ended(queue, recorder.baseline, was_cut_short=stop.is_set() or bool(error))
    if error:
        raise error
    interruption.raise_if_happened()


def _name_temporary_folders(
    lock: TextIO, baseline: str, options: Options
) -> tuple[str | None, str | None]:
    """Returns the folder for clones and the one beside the mirrors, if the run needs them."""
    temporary_folders.remove_folders_of_dead_run(lock, baseline, options.mirrors)
    folder = staging = None
    if options.uses_clones:
        folder = temporary_folders.name_folder_for_clones(lock, baseline)
    if options.mirrors:
        staging = temporary_folders.name_folder_beside_mirrors(options.mirrors)
    return folder, staging
