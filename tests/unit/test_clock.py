"""The time limit for a step that has no loop."""

import subprocess
import sys

from tests.support.harness import PATIENCE, ROOT


def test_a_missed_alarm_is_repeated_but_never_interrupts_the_clean_up():
    program = [sys.executable, "-m", "tests.support.missed_alarm"]
    assert subprocess.check_output(program, cwd=ROOT, timeout=PATIENCE) == b"cleaned up\n"
