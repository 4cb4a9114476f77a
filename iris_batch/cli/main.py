"""The entry point, and the one place where an error becomes a message and a status."""

import contextlib
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from iris_batch.cli.console import say
from iris_batch.errors import IrisError
from iris_batch.retry import Waits


def main(argv: Sequence[str] | None = None, waits: Waits | None = None) -> int:
    try:
        # Imported here, so that a missing dependency or an early Ctrl-C gets no traceback.
        from iris_batch.cli.arguments import build_parser
        from iris_batch.cli.commands import COMMANDS
        from iris_batch.settings.file import defaults_path, read_config

        arguments = build_parser(read_config(defaults_path())).parse_args(argv)
        return COMMANDS[arguments.command](arguments, waits or Waits())
    except IrisError as error:
        say(str(error))
        return error.status
    except ModuleNotFoundError as error:
        say(f"the Python module {error.name} is missing: run `make install` or `pip install .`")
        return 2
    except BrokenPipeError:
        return 141
    except KeyboardInterrupt:
        return 130


def run(waits: Waits | None = None) -> NoReturn:
    if sys.stdout is None:  # Closed before the start.
        sys.exit(141)
    if sys.stderr is None:  # Otherwise a pipe of the pool would get its number, and the messages.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    status = main(waits=waits)
    if sys.platform == "linux":
        # A thread may still be inside a request, and OpenSSL's exit handler would crash it.
        with contextlib.suppress(OSError):
            sys.stdout.flush()
        os._exit(status)
    sys.exit(status)
