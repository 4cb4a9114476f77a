"""What a run shows about how far it has come."""

import os
import re
import termios

import pytest

from tests.support.harness import read_screen
from tests.support.nightly import NAME, WAIT, only_for
from tests.support.screen import read_screen_until, visible_lines
from tests.support.snapshots import set_last_seconds


@pytest.fixture
def timed(acme, nightly):
    """Makes three repositories pending that took 12 minutes together."""
    acme.fill(3)
    nightly.snapshot().iris("diff", "new", "--update")
    nightly.iris("redo", "--all")
    set_last_seconds(nightly.baseline, r0=600, r1=60, r2=60)


def watch(nightly, *flags, script, until, columns=80):
    """Runs `foreach` on a terminal, and lets its commands go on once the screen shows `until`."""
    screen, terminal = os.openpty()
    termios.tcsetwinsize(terminal, (24, columns))
    with open(screen), open(terminal):
        run = nightly.start(*flags, script=script, stdout=terminal, stderr=terminal)
        shown = read_screen_until(screen, until)
        nightly.let_go()
        assert nightly.finish(run).status == 0
        return shown + read_screen(screen)


def test_a_run_begins_with_what_is_pending_and_the_estimate(nightly, timed):
    first_line = nightly.run("--clone", script="true").stderr.splitlines()[0]
    assert first_line == "iris-batch: 3 repositories are pending, about 12 min of work"


def test_a_backlog_gets_a_warning_that_quiet_does_not_hide(nightly, timed):
    result = nightly.run("--budget=0", "--quiet", script=NAME)
    assert (result.status, result.stderr) == (
        0,
        "iris-batch: warning: the budget is spent, and 3 repositories stay pending: "
        "about 3 MiB to clone and 12 min of work\n",
    )


@pytest.mark.parametrize(
    ("jobs", "columns", "bar"),
    [
        (1, 80, r"\| 0/3, 0 failed, 12 min left, r0 \("),
        (4, 80, r"\| 0/3, 0 failed, 10 min left, r0 \(.*r1 \(.*r2 \("),
        (1, 30, r"\| 0/3, 0 failed"),
    ],
)
def test_the_bar_names_what_runs_and_lands_inside_no_other_line(nightly, timed, jobs, columns, bar):
    script = f'{WAIT} printf "half of "; sleep 0.25; {NAME}; printf "no end"'
    shown = watch(nightly, f"--jobs={jobs}", script=script, until=bar, columns=columns)
    *lines, last_bar, closing, _ = visible_lines(shown)
    output = "\n".join(line for line in lines if not line.startswith("iris-batch: "))
    whole_piece = "half of (r.)\nno end\n?"
    assert sorted(re.findall(whole_piece, output)) == ["r0", "r1", "r2"]
    assert re.sub(whole_piece, "", output) == ""
    assert "3/3, 0 failed" in last_bar and "3 done" in closing
    assert all(len(piece) < columns for piece in re.split("[\r\n]", shown) if "|" in piece)


def test_quiet_shows_no_bar_on_a_terminal(nightly, timed):
    script = f"{NAME}; {only_for('r0', WAIT)}"
    assert watch(nightly, "--quiet", script=script, until="r0") == "r0\r\nr1\r\nr2\r\n"
