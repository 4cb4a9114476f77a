"""What a run of `foreach` and a `--try` both need: the options, the login and the handler."""

import contextlib
import math
import os
import threading
from argparse import Namespace
from collections.abc import Callable, Sequence

from iris_batch import secrets, waits
from iris_batch.errors import UsageError
from iris_batch.foreach.command import find_command
from iris_batch.foreach.handler import Handler, Output
from iris_batch.foreach.jobs import Job, Options
from iris_batch.foreach.mirrors import Mirrors
from iris_batch.foreach.plan import needs_login, refuse_other_servers, urls_to_probe
from iris_batch.foreach.relative_paths import refuse_ambiguous_paths
from iris_batch.foreach.variables import callers_environment, inherited_environment
from iris_batch.output import console
from iris_batch.settings.load import Settings, load_connection_settings
from iris_batch.snapshot.file import Snapshot, read_snapshot


def options_from(arguments: Namespace) -> Options:
    words = arguments.user_command
    only_keeps_mirrors = arguments.mirrors is not None and not arguments.clone
    if not words and (not only_keeps_mirrors or arguments.repository_to_try is not None):
        raise UsageError(
            "there is no command to run: end the line with -- COMMAND. "
            "See iris-batch foreach --help."
        )
    options = Options(
        command=find_command(words) if words else None,
        clone=arguments.clone,
        mirrors=None if arguments.mirrors is None else os.path.realpath(arguments.mirrors),
        logs=os.path.abspath(arguments.logs) if arguments.logs else arguments.logs,
        jobs=arguments.jobs,
        time_limit=arguments.time_limit or math.inf,
        budget=arguments.budget,
        all_changes=arguments.all_changes,
        pass_token=arguments.pass_token,
    )
    if options.command and options.uses_clones:
        refuse_ambiguous_paths(options.command.arguments)
    return options


def settings_from(arguments: Namespace, options: Options) -> Settings | None:
    """Returns None if no server is used or named, so that its variables cannot fail the run."""
    flags = {key: getattr(arguments, key) for key in ("config", "github_url", "ca_bundle")}
    is_any_given = any(value is not None for value in flags.values())
    if options.uses_clones or options.pass_token or is_any_given:
        return load_connection_settings(flags, os.environ)
    return None


def read_new(path: str, options: Options, settings: Settings | None) -> Snapshot:
    new = read_snapshot(path)
    if settings and (options.uses_clones or options.pass_token):
        refuse_other_servers(new, settings.github_url)
    return new


def make_handler(
    *,
    jobs: Sequence[Job],
    new: Snapshot,
    options: Options,
    settings: Settings | None,
    output: Output,
    stop: threading.Event,
    budget_left: Callable[[], float],
    temporary_folder: str | None,
    folder_to_keep: str | None,
    mirrors: Mirrors | None,
    cleanup: contextlib.ExitStack,
) -> Handler:
    """Logs in if the jobs need it. `cleanup` revokes what is minted."""
    clones = tokens = None
    if settings and needs_login(jobs, options):
        # Imported here, since they load requests, which takes longer than a quick run.
        from iris_batch.cli.foreach_login import logged_in_for_run, make_retries
        from iris_batch.foreach.clones import Clones
        from iris_batch.foreach.remote import Remote

        login = logged_in_for_run(new, settings, budget_left, waits.WAITS)
        access, tokens = cleanup.enter_context(login)
        if temporary_folder:
            remote, urls = Remote(access, temporary_folder), urls_to_probe(new, jobs)
            clones = Clones(
                retries=make_retries(remote, tokens, urls, settings, budget_left, waits.WAITS),
                mirrors=mirrors,
                fetch_count=sum(job.fetches for job in jobs),
                say=console.notify,
            )
    return Handler(
        options=options,
        environment=_environment_for_command() if options.command and jobs else {},
        output=output,
        stop=stop,
        temporary_folder=temporary_folder,
        folder_to_keep=folder_to_keep,
        mirrors=mirrors,
        clones=clones,
        tokens=tokens,
    )


def _environment_for_command() -> dict[str, str]:
    given = callers_environment()
    environment = inherited_environment(given)
    if others := sorted(given.keys() - environment.keys() - set(secrets.LOGIN_VARIABLES)):
        console.say(f"the command does not get {', '.join(others)}, to keep a GitHub login from it")
    return environment
