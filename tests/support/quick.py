"""iris-batch with short waits: `python -m tests.support.quick snapshot ...`."""

import os

from iris_batch.cli import console
from iris_batch.cli.main import run
from iris_batch.cycle import pool
from iris_batch.retry import Waits
from iris_batch.settings import load

WAITS = Waits(transient=0.01, throttled=0.1, rate_limited=0.2, fresh_token=(0.05, 0.1))

if __name__ == "__main__":
    console.LINE_SECONDS = float(os.environ.get("QUICK_LINE_SECONDS", console.LINE_SECONDS))
    pool.START_METHOD = os.environ.get("QUICK_START_METHOD", pool.START_METHOD)
    load.WAITS = WAITS
    run()
