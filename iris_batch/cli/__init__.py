"""The command line, with one file for each command."""

import gc
import signal

from iris_batch.errors import ENDING_SIGNALS


def run() -> None:
    """Runs the program. Installed scripts call it by this name."""
    # Held until there are handlers, so that a signal during an import gets no traceback.
    signal.pthread_sigmask(signal.SIG_BLOCK, ENDING_SIGNALS)
    gc.set_threshold(50_000)  # Imports and records make many objects, and hardly any garbage.
    from iris_batch.cli.main import run_and_exit

    run_and_exit()
