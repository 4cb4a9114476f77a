"""`iris-batch foreach`: checks everything that can be checked, and only then starts the run."""

import contextlib
import math
import os
import threading
from argparse import Namespace
from collections.abc import Callable
from dataclasses import dataclass

from iris_batch import secrets, waits
from iris_batch.changes.comparison import Change
from iris_batch.cli.foreach_messages import RunMessages
from iris_batch.cli.interruption import Interruption
from iris_batch.clock import Clock
from iris_batch.errors import UsageError
from iris_batch.foreach import locks, temporary_folders
from iris_batch.foreach.command import callers_environment, find_command, inherited_environment
from iris_batch.foreach.handler import Handler
from iris_batch.foreach.job_queue import MOST_CLONE_FAILURES, JobQueue
from iris_batch.foreach.jobs import Job, Options
from iris_batch.foreach.loop import Run
from iris_batch.foreach.mirrors import Mirrors
from iris_batch.foreach.own_files import refuse_relative_programs
from iris_batch.foreach.plan import needs_login, plan_jobs, refuse_other_servers, urls_to_probe
from iris_batch.foreach.processes import watchdog_running
from iris_batch.foreach.recorder import Recorder
from iris_batch.output import console
from iris_batch.output.relay import Relay
from iris_batch.settings.load import Settings, load_connection_settings
from iris_batch.snapshot.file import Snapshot, read_snapshot


@dataclass(frozen=True, kw_only=True)
class _Prepared:
    new: Snapshot
    jobs: list[Job]
    unknown: list[Change]
    recorder: Recorder
    handler: Handler


def run(arguments: Namespace, interruption: Interruption) -> int:
    clock, stop = Clock(), threading.Event()
    options = _options(arguments)
    relay = Relay(is_in_one_piece=options.jobs > 1, stop=stop)
    with contextlib.ExitStack() as cleanup:
        with interruption.raise_on_signal():
            prepared = _prepare(
                arguments, options, relay, stop, lambda: options.budget - clock.now(), cleanup
            )
        # Only with --all-changes can the retry of a removal or a rename delete results.
        failed_unknown = [c for c in prepared.unknown if c.work.failures and options.all_changes]
        queue = JobQueue(
            prepared.jobs, size=options.jobs, budget=options.budget, failed_unknown=failed_unknown
        )
        messages = RunMessages(prepared.jobs, relay)
        error = Run(
            jobs=queue,
            handle=prepared.handler.handle,
            recorder=prepared.recorder,
            listener=messages,
            clock=clock,
            stop=stop,
            has_signal_come=interruption.has_happened,
        ).run()

    _explain_jobs_not_started(queue)
    problem = _problem_of(prepared.new)
    if problem:
        console.error(problem)
    closing_line = messages.closing_line(
        unknown=len(prepared.unknown),
        seconds=clock.now(),
        is_budget_spent=clock.now() >= options.budget,
    )
    if messages.failed or stop.is_set() or error:
        console.error(closing_line)
    else:
        console.say(closing_line)
    if error:
        raise error
    interruption.raise_if_happened()
    return 1 if messages.failed or problem else 0


def _options(arguments: Namespace) -> Options:
    words = arguments.user_command
    if not words and (arguments.clone or arguments.mirrors is None):
        raise UsageError(
            "there is no command to run: end the line with -- COMMAND. "
            "See iris-batch foreach --help."
        )
    command = find_command(words) if words else None
    if arguments.clone or arguments.mirrors is not None:
        refuse_relative_programs(words, is_working_copy=arguments.clone)
    return Options(
        command=command,
        clone=arguments.clone,
        mirrors=None if arguments.mirrors is None else os.path.realpath(arguments.mirrors),
        jobs=arguments.jobs,
        time_limit=arguments.time_limit or math.inf,
        budget=arguments.budget,
        all_changes=arguments.all_changes,
        pass_token=arguments.pass_token,
    )


def _prepare(
    arguments: Namespace,
    options: Options,
    relay: Relay,
    stop: threading.Event,
    budget_left: Callable[[], float],
    cleanup: contextlib.ExitStack,
) -> _Prepared:
    """Locks, reads, plans and logs in. Nothing is cloned or recorded yet."""
    settings = _settings(arguments, options)
    # The locks come before the snapshot, which may be a pipe that takes an hour.
    lock = cleanup.enter_context(locks.locked_baseline(arguments.baseline))
    if options.mirrors:
        cleanup.enter_context(locks.locked_mirrors(arguments.mirrors))
    temporary_folders.remove_folders_of_dead_run(lock, arguments.baseline, options.mirrors)
    folder = staging = mirrors = None
    if options.uses_clones:
        folder = temporary_folders.name_folder_for_clones(lock, arguments.baseline)
    if options.mirrors:
        staging = temporary_folders.name_folder_beside_mirrors(options.mirrors)
        mirrors = Mirrors(options.mirrors, staging)
    folders = [path for path in (folder, staging) if path]
    cleanup.enter_context(watchdog_running(folders))
    cleanup.callback(temporary_folders.remove_or_warn, folders, console.notify)

    new = read_snapshot(arguments.snapshot)
    if settings and (options.uses_clones or options.pass_token):
        refuse_other_servers(new, settings.github_url)
    recorder = Recorder(arguments.baseline, new, arguments.max_removals)
    comparison = recorder.compare(
        on_wait=lambda: console.say(f"waiting for another update of {arguments.baseline}")
    )
    jobs = plan_jobs(comparison, options, mirrors)
    for warning in comparison.warnings:
        console.warn(warning)
    for path in folders if jobs else ():
        temporary_folders.create_folder(path)

    clones = tokens = None
    if settings and needs_login(jobs, options):
        # Imported here, since they load requests, which takes longer than a quick run.
        from iris_batch.cli.foreach_login import logged_in_for_run, retries_for_run
        from iris_batch.foreach.clones import Clones
        from iris_batch.foreach.remote import Remote

        login = logged_in_for_run(new, settings, budget_left, waits.WAITS, console.notify)
        access, tokens = cleanup.enter_context(login)
        if folder:
            remote, urls = Remote(access, folder), urls_to_probe(new, jobs)
            retries = retries_for_run(
                remote, tokens, urls, settings, budget_left, waits.WAITS, console.notify
            )
            clones = Clones(
                retries=retries,
                mirrors=mirrors,
                fetch_count=sum(job.fetches for job in jobs),
                say=console.notify,
            )
    handler = Handler(
        options=options,
        environment=_environment_for_command() if options.command and jobs else {},
        output=relay,
        say=console.notify,
        stop=stop,
        temporary_folder=folder,
        mirrors=mirrors,
        clones=clones,
        tokens=tokens,
    )
    unknown = comparison.of("unknown")
    return _Prepared(new=new, jobs=jobs, unknown=unknown, recorder=recorder, handler=handler)


def _settings(arguments: Namespace, options: Options) -> Settings | None:
    """Returns None if no server is used or named, so that its variables cannot fail the run."""
    flags = {key: getattr(arguments, key) for key in ("config", "github_url", "ca_bundle")}
    is_any_given = any(value is not None for value in flags.values())
    if options.uses_clones or options.pass_token or is_any_given:
        return load_connection_settings(flags, os.environ)
    return None


def _environment_for_command() -> dict[str, str]:
    given = callers_environment()
    environment = inherited_environment(given)
    if others := sorted(given.keys() - environment.keys() - set(secrets.LOGIN_VARIABLES)):
        console.say(f"the command does not get {', '.join(others)}, to keep a GitHub login from it")
    return environment


def _explain_jobs_not_started(queue: JobQueue) -> None:
    for job in queue.waiting:
        console.warn(
            f"{job.change.name} waits, since the removal or the rename of the repository "
            "that had this name has failed"
        )
    if queue.has_given_up_cloning:
        console.error(
            f"{MOST_CLONE_FAILURES} repositories in a row could not be cloned, so no more were "
            "started. Check the token, the server and the disk."
        )


def _problem_of(new: Snapshot) -> str | None:
    """Says why `snapshot` failed, since a pipe hides its status."""
    if new.why_not_whole:
        return f"the snapshot is not whole, so some changes may be missing: {new.why_not_whole}"
    if new.entries and not new.has_digests:
        return "every read of the snapshot failed, so no change could be seen"
    return None
