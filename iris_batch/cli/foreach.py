"""`iris-batch foreach`: checks everything that can be checked, and only then starts the jobs."""

import contextlib
import math
import os
import shlex
from argparse import Namespace
from collections.abc import Callable
from dataclasses import replace
from typing import TextIO

from iris_batch.baseline.file import read_baseline
from iris_batch.changes.recording import compare_as_for_recording
from iris_batch.cli.foreach_options import options_from
from iris_batch.cli.foreach_try import try_one
from iris_batch.clock import Clock
from iris_batch.errors import CutShort, exit_status, explain
from iris_batch.foreach import locks, temporary_folders
from iris_batch.foreach.clone.mirrors import Mirrors
from iris_batch.foreach.job_queue import JobQueue
from iris_batch.foreach.jobs import Options
from iris_batch.foreach.loop import Run
from iris_batch.foreach.plan import plan_jobs, read_new
from iris_batch.foreach.recorder import BaselineOfRun, Recorder
from iris_batch.foreach.report.messages import RunMessages
from iris_batch.foreach.setup import handler_for
from iris_batch.foreach.storage.results import Results
from iris_batch.output import console
from iris_batch.process.interruption import Interruption


def run(arguments: Namespace, interruption: Interruption) -> int:
    clock = Clock()
    with interruption.raise_on_signal():
        options = options_from(arguments)
    if arguments.repository_to_try is not None:
        options = replace(options, jobs=1, budget=math.inf, logs=None)
        return try_one(arguments, options, clock, interruption)
    return run_pending(arguments, options, clock, interruption, RunMessages)


def run_pending(
    arguments: Namespace,
    options: Options,
    clock: Clock,
    interruption: Interruption,
    begin_messages: Callable[[Options, Clock], RunMessages],
) -> int:
    with contextlib.ExitStack() as held:
        # The locks come before the snapshot, which may be a pipe that takes an hour.
        lock = held.enter_context(locks.locked_baseline(arguments.baseline))
        if options.mirrors:
            held.enter_context(locks.locked_folder(arguments.mirrors, "--mirrors"))
        if options.results:
            _warn_if_only_results_are_new(arguments.results, arguments.baseline)
            held.enter_context(locks.locked_folder(arguments.results, "--results"))
        messages = begin_messages(options, clock)
        try:
            _run_all(arguments, options, lock, clock, messages, interruption)
        except (Exception, CutShort) as error:
            why = "stdout was closed" if isinstance(error, BrokenPipeError) else explain(error)
            messages.log_end(interruption.status or exit_status(error), why)
            raise
        status = 1 if messages.has_anything_failed else 0
        messages.log_end(status, None)
        return status


def _warn_if_only_results_are_new(folder: str, path: str) -> None:
    if os.path.lexists(folder):
        return
    if any(known.result for known in read_baseline(path).repositories.values()):
        redo = shlex.join(["iris-batch", "redo", "--baseline", path, "--all"])
        console.warn(
            f"{folder} is new, so it lacks the results of the repositories that are up to date. "
            f"To fill it, run: {redo}"
        )


def _run_all(
    arguments: Namespace,
    options: Options,
    lock: TextIO,
    clock: Clock,
    messages: RunMessages,
    interruption: Interruption,
) -> None:
    path = arguments.baseline
    baseline = BaselineOfRun(path)
    mirrors = Mirrors(options.mirrors) if options.mirrors else None
    results = Results(options.results) if options.results else None
    storage_folders = [each for each in (mirrors, results) if each]
    with contextlib.ExitStack() as cleanup:
        with interruption.raise_on_signal():  # No job begins in this block.
            # This comes before any save, since those folders may have filled the disk.
            temporary_folders.remove_folder_of_dead_run(lock, path)
            for each in storage_folders:
                each.remove_staging_of_dead_run()
            baseline.record_killed_jobs()
            new = read_new(arguments.snapshot, options)
            comparison = compare_as_for_recording(baseline.read(), new, arguments.max_removals)
            jobs = plan_jobs(comparison, options, mirrors)
            messages.say_what_is_pending(comparison, jobs)

            folder, folders = None, []
            if jobs:
                folder = temporary_folders.name_folder_of_run(
                    lock, path, is_for_clones=options.clone
                )
                folders = [folder, *(each.staging for each in storage_folders)]
            cleanup.enter_context(temporary_folders.created(folders))
            staging = results.staging if results else None
            handler = cleanup.enter_context(
                handler_for(jobs, new, options, clock, folder, mirrors, staging)
            )
            baseline.save_what_is_pending(new, arguments.max_removals, results)

        # Only with --all-changes can a later removal or rename delete the results under a name.
        unknown = comparison.of("unknown") if options.all_changes else []
        queue = JobQueue(jobs, size=options.jobs, budget=options.budget, unknown=unknown)
        recorder = Recorder(baseline, comparison)
        run = Run(queue, handler, recorder, clock, interruption.has_happened, results)
        for ended in run.steps():
            for outcome in ended:
                is_snoozed = outcome.failure is not None and recorder.is_snoozed(outcome.job)
                messages.job_ended(outcome, is_snoozed=is_snoozed)
            messages.tick(queue)

    was_cut_short = handler.stop.is_set() or run.error is not None
    messages.say_how_it_ended(queue, comparison.old, was_cut_short=was_cut_short)
    if run.error:
        raise run.error
    interruption.raise_if_happened()
