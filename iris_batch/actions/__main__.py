"""`python -m iris_batch.actions STEP`. Only action.yml and the worker call it."""

import signal

from iris_batch.errors import ENDING_SIGNALS

if __name__ == "__main__":
    signal.pthread_sigmask(signal.SIG_BLOCK, ENDING_SIGNALS)  # Until there are handlers.
    from iris_batch.actions.steps import main
    from iris_batch.cli.main import run_and_exit

    run_and_exit(main)
