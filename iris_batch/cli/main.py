"""The one place where an error becomes a message and a status."""

import importlib
import os
import sys
import threading
from argparse import Namespace
from collections.abc import Sequence
from typing import NoReturn

from iris_batch.cli import console
from iris_batch.cli.interruption import Interruption
from iris_batch.errors import CutShort, IrisError, explain
from iris_batch.secrets import remember_environment


def main(argv: Sequence[str] | None, interruption: Interruption) -> int:
    arguments = Namespace(command=None)
    remember_environment(os.environ)
    try:
        # Imported here, so that a missing dependency gets no traceback.
        from iris_batch.cli.arguments import build_parser
        from iris_batch.settings.file import defaults_path, read_config

        build_parser(read_config(defaults_path())).parse_args(argv, arguments)
        # One module for each command, so that the offline ones never load requests.
        command = importlib.import_module(f"iris_batch.cli.{arguments.command}")
        return int(command.run(arguments, interruption))
    except BrokenPipeError:
        return 141
    except ModuleNotFoundError as error:
        console.say(
            f"the Python module {error.name} is missing: run `make install` or `pip install .`"
        )
        return 2
    except (Exception, CutShort) as error:
        console.say(explain(error))
        if getattr(arguments, "exit_code", False):  # There, 1 would mean a change.
            return 2
        if isinstance(error, IrisError):
            return error.status
        return 2 if arguments.command in ("diff", "report") else 1


def run_and_exit() -> NoReturn:
    if sys.stdout is None:  # Closed before the start.
        sys.exit(141)
    if sys.stderr is None:  # Otherwise a pipe of the pool would get its number, and the messages.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    # What fails in a library's thread or finalizer shows in its effects, which are reported.
    threading.excepthook = lambda _: None
    sys.unraisablehook = lambda _: None
    # Where workers are spawned, a helper process frees the pool's semaphores, and would say so.
    os.environ["PYTHONWARNINGS"] = "ignore:resource_tracker"
    interruption = Interruption()
    interruption.listen()
    status = main(None, interruption)
    console.finish(interruption.cause)
    # A thread may still be inside a request, and OpenSSL's exit handler would crash it.
    os._exit(interruption.status or status)
