"""Runs iris-batch with short waits: `python -m tests.support.quick snapshot ...`.

A test changes the run through the variables that `with_waits` and `with_patch` return.
"""

import json
import os
from dataclasses import replace

from iris_batch import waits
from iris_batch.cli import run

SHORT_WAITS = {
    "after_error": 0.01,
    "after_throttle": 0.02,
    "after_rate_limit": 0.2,
    "between_probes": 0.002,
    "longest_between_probes": 0.05,
    "before_explaining": 600,
    "new_token_retries": (0.05, 0.1),
    "after_command": 0.2,
    "before_killing": 0.2,
}


def with_waits(**seconds):
    """Returns the variable that gives a run these waits in place of the short ones."""
    return {"QUICK_WAITS": json.dumps(seconds)}


def with_patch(function, *arguments):
    """Returns the variable that makes a run begin with that function of patches.py."""
    return {"QUICK_PATCH": json.dumps([function.__name__, *arguments])}


def main(program=run):
    chosen_waits = json.loads(os.environ.get("QUICK_WAITS", "{}"))
    waits.WAITS = replace(waits.WAITS, **(SHORT_WAITS | chosen_waits))
    # These modules are imported only on request, since they slow the start of a run.
    if method := os.environ.get("QUICK_START_METHOD"):
        from iris_batch.cycle import pool

        pool.START_METHOD = method
    if patch := os.environ.get("QUICK_PATCH"):
        from tests.support import patches

        name, *arguments = json.loads(patch)
        getattr(patches, name)(*arguments)
    program()


if __name__ == "__main__":
    main()
