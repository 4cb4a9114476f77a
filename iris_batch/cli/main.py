"""The entry point, and the one place where an error becomes a message and a status."""

import contextlib
import importlib
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from iris_batch.cli.console import say
from iris_batch.errors import IrisError


def main(argv: Sequence[str] | None = None) -> int:
    try:
        # Imported here, so that a missing dependency or an early Ctrl-C gets no traceback.
        from iris_batch.cli.arguments import build_parser
        from iris_batch.settings.file import defaults_path, read_config

        arguments = build_parser(read_config(defaults_path())).parse_args(argv)
        # One module for each command, so that the offline ones never load requests.
        return int(importlib.import_module(f"iris_batch.cli.{arguments.command}").run(arguments))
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


def run() -> NoReturn:
    if sys.stdout is None:  # Closed before the start.
        sys.exit(141)
    if sys.stderr is None:  # Otherwise a pipe of the pool would get its number, and the messages.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    status = main()
    if sys.platform == "linux":
        # A thread may still be inside a request, and OpenSSL's exit handler would crash it.
        with contextlib.suppress(OSError):
            sys.stdout.flush()
        os._exit(status)
    sys.exit(status)
