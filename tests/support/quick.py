"""Runs iris-batch with short waits: `python -m tests.support.quick snapshot ...`.

QUICK_SETUP may hold Python to run first, which makes the machine misbehave or calls `set_waits`.
"""

import os
from dataclasses import replace

from iris_batch import waits
from iris_batch.cli import run


def set_waits(**seconds):
    waits.WAITS = replace(waits.WAITS, **seconds)


if __name__ == "__main__":
    set_waits(
        after_error=0.01,
        after_throttle=0.02,
        after_rate_limit=0.2,
        between_probes=0.002,
        longest_between_probes=0.05,
        before_explaining=600,
        new_token_retries=(0.05, 0.1),
        after_command=0.2,
        before_killing=0.2,
    )
    if method := os.environ.get("QUICK_START_METHOD"):
        from iris_batch.cycle import pool

        pool.START_METHOD = method
    exec(os.environ.get("QUICK_SETUP", ""))
    run()
