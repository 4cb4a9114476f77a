"""The commands, and all that they print."""

import signal


def run() -> None:
    """The entry point. Installed scripts call it by this name."""
    # Held until there are handlers, so that a signal during an import gets no traceback.
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM, signal.SIGHUP})
    from iris_batch.cli.main import run_and_exit

    run_and_exit()
