"""Runs a step of the action with short waits, and with the clock moved by MOVED_SECONDS."""

import datetime
import os
import runpy

from tests.support import moved_clock, quick

if __name__ == "__main__":
    if seconds := os.environ.get("MOVED_SECONDS"):
        moved_clock.MovedClock.moved_by = datetime.timedelta(seconds=float(seconds))
        moved_clock.install()
    quick.main(lambda: runpy.run_module("iris_batch.actions", run_name="__main__"))
