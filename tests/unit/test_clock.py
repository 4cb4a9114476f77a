"""The time limit for a step that has no loop."""

import subprocess
import sys

from tests.support.harness import PATIENCE, ROOT

# It runs in a process of its own, where no other thread can receive the alarm.
MISS_THE_FIRST_ALARM = """
import signal, time
from iris_batch.clock import time_limit
from iris_batch.errors import CutShort

signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGALRM})
with time_limit(0.001):
    signal.sigwait({signal.SIGALRM})
    try:
        signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGALRM})
        time.sleep(600)
    except CutShort:
        time.sleep(0.2)
        print("cleaned up")
"""


def test_a_missed_alarm_is_repeated_but_never_interrupts_the_clean_up():
    program = [sys.executable, "-c", MISS_THE_FIRST_ALARM]
    assert subprocess.check_output(program, cwd=ROOT, timeout=PATIENCE) == b"cleaned up\n"
