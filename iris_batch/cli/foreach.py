"""`iris-batch foreach`: checks everything that can be checked, and only then starts the jobs."""

import contextlib
import math
import os
from argparse import Namespace
from dataclasses import replace
from typing import TextIO

from iris_batch.cli.foreach_try import try_one
from iris_batch.clock import Clock
from iris_batch.errors import CutShort, UsageError, exit_status, explain
from iris_batch.foreach import locks, temporary_folders
from iris_batch.foreach.clone.mirrors import Mirrors
from iris_batch.foreach.command import find_command
from iris_batch.foreach.job_queue import JobQueue
from iris_batch.foreach.jobs import Options
from iris_batch.foreach.loop import Run
from iris_batch.foreach.plan import plan_jobs, read_new
from iris_batch.foreach.recorder import BaselineOfRun, Recorder
from iris_batch.foreach.relative_paths import refuse_ambiguous_paths
from iris_batch.foreach.report.messages import RunMessages
from iris_batch.foreach.setup import handler_for
from iris_batch.process.interruption import Interruption
from iris_batch.settings.load import load_settings


def run(arguments: Namespace, interruption: Interruption) -> int:
    clock = Clock()
    with interruption.raise_on_signal():
        options = _options_from(arguments)
    if arguments.repository_to_try is not None:
        options = replace(options, jobs=1, budget=math.inf, logs=None)
        return try_one(arguments, options, clock, interruption)

    with contextlib.ExitStack() as held:
        # The locks come before the snapshot, which may be a pipe that takes an hour.
        lock = held.enter_context(locks.locked_baseline(arguments.baseline))
        if options.mirrors:
            held.enter_context(locks.locked_mirrors(arguments.mirrors))
        messages = RunMessages(options, clock)
        try:
            _run_all(arguments, options, lock, clock, messages, interruption)
        except (Exception, CutShort) as error:
            why = "stdout was closed" if isinstance(error, BrokenPipeError) else explain(error)
            messages.log_end(interruption.status or exit_status(error), why)
            raise
        status = 1 if messages.has_anything_failed else 0
        messages.log_end(status, None)
        return status


def _options_from(arguments: Namespace) -> Options:
    words = arguments.user_command
    uses_clones = arguments.clone or arguments.mirrors is not None
    only_keeps_mirrors = uses_clones and not arguments.clone
    if not words and (not only_keeps_mirrors or arguments.repository_to_try is not None):
        raise UsageError(
            "there is no command to run: end the line with -- COMMAND. "
            "See iris-batch foreach --help."
        )
    command = find_command(words) if words else None
    if command and uses_clones:
        refuse_ambiguous_paths(command.arguments)
    # If no server is used or named, its variables must not fail the run.
    flags = {key: getattr(arguments, key) for key in ("config", "github_url", "ca_bundle")}
    uses_server = uses_clones or arguments.pass_token
    is_named = any(value is not None for value in flags.values())
    settings = load_settings(flags, os.environ) if uses_server or is_named else None
    return Options(
        command=command,
        clone=arguments.clone,
        mirrors=None if arguments.mirrors is None else os.path.realpath(arguments.mirrors),
        logs=os.path.abspath(arguments.logs) if arguments.logs else arguments.logs,
        jobs=arguments.jobs,
        time_limit=arguments.time_limit or math.inf,
        budget=arguments.budget,
        all_changes=arguments.all_changes,
        pass_token=arguments.pass_token,
        settings=settings if uses_server else None,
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
    mirrors = Mirrors(options.mirrors) if options.mirrors else None
    baseline = BaselineOfRun(path)
    with contextlib.ExitStack() as cleanup:
        with interruption.raise_on_signal():  # No job begins in this block.
            # This comes before any save, since those folders may have filled the disk.
            temporary_folders.remove_folders_of_dead_run(lock, path, options.mirrors)
            baseline.record_killed_jobs()
            new = read_new(arguments.snapshot, options)
            with baseline.recording(new, arguments.max_removals) as recording:
                comparison = recording.comparison
                jobs = plan_jobs(comparison, options, mirrors)
            del recording  # Each save replaces its baseline, which would otherwise stay in memory.
            messages.say_what_is_pending(comparison, jobs)

            folder, folders = None, []
            if jobs and options.uses_clones:
                folder = temporary_folders.name_folder_of_run(
                    lock, path, is_for_clones=options.clone
                )
                folders = [folder, mirrors.staging] if mirrors else [folder]
            cleanup.enter_context(temporary_folders.created(folders))
            handler = cleanup.enter_context(handler_for(jobs, new, options, clock, folder, mirrors))

        # Only with --all-changes can a later removal or rename delete the results under a name.
        unknown = comparison.of("unknown") if options.all_changes else []
        queue = JobQueue(jobs, size=options.jobs, budget=options.budget, unknown=unknown)
        recorder = Recorder(baseline, comparison)
        run = Run(queue, handler, recorder, clock, interruption.has_happened)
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
