"""iris-batch with short waits: `python -m tests.support.quick snapshot ...`.

QUICK_SETUP may hold Python to run first, which makes the machine misbehave or changes a wait.
"""

import os

from iris_batch.cli import run
from iris_batch.retry import Waits
from iris_batch.settings import load

if __name__ == "__main__":
    load.WAITS = Waits(
        transient=0.01,
        throttled=0.1,
        rate_limited=0.2,
        pause=0.002,
        moment=600,
        fresh_token=(0.05, 0.1),
    )
    if method := os.environ.get("QUICK_START_METHOD"):
        from iris_batch.cycle import pool

        pool.START_METHOD = method
    exec(os.environ.get("QUICK_SETUP", ""))
    run()
