"""Turns the arguments of `foreach` into its options, and refuses those that can never work."""

import math
import os
from argparse import Namespace

from iris_batch.errors import UsageError
from iris_batch.foreach.command import Command, find_command
from iris_batch.foreach.jobs import Options
from iris_batch.foreach.relative_paths import refuse_ambiguous_paths
from iris_batch.settings.load import load_settings


def options_from(arguments: Namespace) -> Options:
    uses_clones = arguments.clone or arguments.mirrors is not None
    command = _command(arguments)
    _check_results(arguments, command)
    if command and uses_clones:
        own_folders = filter(None, [arguments.logs, arguments.mirrors, arguments.results])
        refuse_ambiguous_paths(command.arguments, list(own_folders))
    # If no server is used or named, its variables must not fail the run.
    flags = {key: getattr(arguments, key) for key in ("config", "github_url", "ca_bundle")}
    uses_server = uses_clones or arguments.pass_token
    is_named = any(value is not None for value in flags.values())
    settings = load_settings(flags, os.environ) if uses_server or is_named else None
    return Options(
        command=command,
        clone=arguments.clone,
        mirrors=None if arguments.mirrors is None else os.path.realpath(arguments.mirrors),
        results=None if arguments.results is None else os.path.realpath(arguments.results),
        logs=os.path.abspath(arguments.logs) if arguments.logs else arguments.logs,
        jobs=arguments.jobs,
        time_limit=arguments.time_limit or math.inf,
        budget=arguments.budget,
        all_changes=arguments.all_changes,
        pass_token=arguments.pass_token,
        discard_files=arguments.discard_files,
        settings=settings if uses_server else None,
    )


def _command(arguments: Namespace) -> Command | None:
    if arguments.user_command:
        return find_command(arguments.user_command)
    only_keeps_mirrors = (
        arguments.mirrors is not None
        and not arguments.clone
        and arguments.results is None
        and arguments.repository_to_try is None
    )
    if not only_keeps_mirrors:
        raise UsageError(
            "there is no command to run: end the line with -- COMMAND. "
            "See iris-batch foreach --help."
        )
    return None


def _check_results(arguments: Namespace, command: Command | None) -> None:
    if arguments.results is None:
        if command and command.names_result_folder:
            raise UsageError(
                "the command names {RESULT_DIR}, which exists only with --results. "
                "Add --results DIR before the --."
            )
        return
    for flag, folder in (("--mirrors", arguments.mirrors), ("--logs", arguments.logs)):
        if folder and os.path.realpath(folder) == os.path.realpath(arguments.results):
            raise UsageError(
                f"--results and {flag} name one folder. Give each a folder of its own."
            )
