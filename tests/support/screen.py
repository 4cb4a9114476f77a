"""Reads what a program shows on a terminal."""

import os
import re
import select
import time

from tests.support.harness import PATIENCE


def read_screen_until(screen, pattern):
    shown, end = b"", time.monotonic() + PATIENCE
    while not re.search(pattern, shown.decode(errors="replace")):
        seconds_left = end - time.monotonic()  # A bar that is redrawn never falls silent.
        assert seconds_left > 0 and select.select([screen], [], [], seconds_left)[0], shown
        shown += os.read(screen, 65536)
    return shown.decode(errors="replace")


def visible_lines(shown):
    """Plays the carriage returns, as a terminal does."""
    lines = []
    for line in shown.split("\n"):
        visible = ""
        for piece in line.split("\r"):
            visible = piece + visible[len(piece) :]
        lines.append(visible.rstrip())
    return lines
