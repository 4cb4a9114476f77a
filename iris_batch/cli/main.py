"""Runs a command, and turns any error into a message and an exit status."""

import gc
import importlib
import os
import sys
import threading
from argparse import Namespace
from collections.abc import Callable, Sequence
from typing import NoReturn

from iris_batch.errors import CutShort, exit_status, explain, traceback_of
from iris_batch.output import console
from iris_batch.process.interruption import Interruption
from iris_batch.secrets import remember_environment

_OFFLINE_COMMANDS = ("status", "diff", "ack", "forget", "redo", "snooze", "recover", "report")


def main(argv: Sequence[str], interruption: Interruption) -> int:
    arguments = Namespace(command=None, quiet=False, exit_code=False)
    remember_environment(os.environ)
    try:
        return _run(argv, arguments, interruption)
    except BrokenPipeError as error:
        return exit_status(error)
    except (Exception, CutShort) as error:
        console.show_traceback(traceback_of(error))
        console.error(explain(error))
        if arguments.exit_code:  # With that flag, 1 means that there is a change.
            return 2
        return exit_status(error, for_unexpected=2 if arguments.command in _OFFLINE_COMMANDS else 1)


def _run(argv: Sequence[str], arguments: Namespace, interruption: Interruption) -> int:
    """Parses `argv` into `arguments`, and runs the command."""
    # Imported here, so that a missing dependency gets no traceback.
    from iris_batch.cli.arguments import build_parser, parse_arguments
    from iris_batch.settings.file import read_defaults

    parser = build_parser(read_defaults())
    if not argv:
        console.write(parser.format_help())
        return 2
    parse_arguments(parser, argv, arguments)
    console.set_quiet(arguments.quiet)
    # Each command has a module of its own, so that the offline ones never load requests.
    command = importlib.import_module(f"iris_batch.cli.{arguments.command}")
    if arguments.command not in _OFFLINE_COMMANDS:
        return int(command.run(arguments, interruption))
    gc.disable()  # Records hold no reference cycles, and the search would take a fifth of the time.
    with interruption.raise_on_signal():
        return int(command.run(arguments))


def run_and_exit(program: Callable[[Sequence[str], Interruption], int] = main) -> NoReturn:
    if sys.stdout is None:  # It was closed before the start.
        sys.exit(141)
    if sys.stderr is None:  # Otherwise a pipe of the pool would get its number, and the messages.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    # What fails in a library's thread or finalizer shows in its effects, which are reported.
    threading.excepthook = lambda _: None
    sys.unraisablehook = lambda _: None
    interruption = Interruption()
    interruption.listen()
    status = program(sys.argv[1:], interruption)
    console.finish(interruption.has_happened)
    # A thread may still be inside a request, and OpenSSL's exit handler would crash it.
    os._exit(interruption.status or status)
