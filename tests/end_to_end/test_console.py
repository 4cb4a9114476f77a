"""What a person sees on stderr."""

import os
import re
import termios
import time
from dataclasses import replace

import pytest

from tests.support import patches
from tests.support.acme import on_reads
from tests.support.harness import linux_only, read_screen, wait_for
from tests.support.quick import with_patch, with_waits
from tests.support.standin.github import NOT_FOUND
from tests.support.standin.wire import STALL, Reply

FIRST = r"iris-batch: reading acme on http://127.0.0.1:\d+, with the token from GH_TOKEN"
SUMMARY = (
    r"iris-batch: acme: 4 listed, 3 digested, 0 excluded, 1 failed \(1 not_found: r1\) in .* s; "
)


@pytest.fixture(autouse=True)
def one_failure(acme):
    acme.fill(4).fault = on_reads(NOT_FOUND, "r1")


def screen_of(acme, *flags):
    screen, terminal = os.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    acme.snapshot(*flags, stderr=terminal)
    with open(screen), open(terminal):
        return read_screen(screen)


def test_a_terminal_gets_a_bar_with_the_total_and_the_failures_and_then_a_summary(acme):
    *bar, summary = screen_of(acme).splitlines()
    assert re.search(r"100%\|.*\| 4/4, 1 failed", bar[-1])
    assert re.fullmatch(SUMMARY + "complete", summary)


def test_no_progress_leaves_only_the_first_line_and_the_summary_on_a_terminal(acme):
    assert re.fullmatch(f"{FIRST}\r\n{SUMMARY}complete\r\n", screen_of(acme, "--no-progress"))


def test_progress_forces_the_bar_off_a_terminal(acme):
    assert "4/4, 1 failed" in acme.snapshot("--progress").stderr


def test_the_bar_of_a_cycle_that_is_cut_short_stays_where_the_work_stopped(acme):
    acme.fault = on_reads(STALL)
    run = acme.start("--progress")
    acme.wait_for_reads(*acme.repos)
    run.process.terminate()
    *_, bar, summary = run.finish().stderr.splitlines()
    assert "0/4, 0 failed" in bar and "4 unfinished" in summary


def test_a_log_gets_plain_lines_and_then_a_summary(acme):
    acme.fault = lambda request, fault=acme.fault: time.sleep(0.1) or fault(request)
    often = with_patch(patches.print_progress_often)
    _, *lines, summary = acme.snapshot(env=often).stderr.split("\n")[:-1]
    assert lines
    assert all(re.fullmatch(r"iris-batch: \d of [4?] .* done, \d failed", line) for line in lines)
    assert re.fullmatch(SUMMARY + "complete", summary)


@linux_only
def test_a_full_stderr_costs_only_the_messages(acme):
    with open("/dev/full", "wb") as full:
        result = acme.snapshot("--progress", stderr=full)
    assert (result.status, result.digests) == (0, acme.right(but=["r1"]))


@pytest.mark.parametrize("variable", [{"TQDM_POSITION": "top"}, {"TQDM_ASCII": "x"}])
def test_a_wrong_variable_of_tqdms_costs_no_snapshot(acme, variable):
    result = acme.snapshot("--progress", env=variable)
    assert (result.status, result.digests) == (0, acme.right(but=["r1"]))
    assert f"{len(acme.repos)}/{len(acme.repos)}, 1 failed" in result.stderr


def test_a_wait_of_some_length_says_what_it_is_for(acme):
    acme.fault = on_reads(NOT_FOUND)
    run = acme.start(env=with_waits(before_explaining=0.1, new_token_retries=(600,)))
    wait_for(lambda: b"waiting to try refused reads again" in run.process.stderr.readline())
    run.process.terminate()
    assert run.finish().status == 143


def test_a_token_or_a_glob_that_sees_too_little_gets_a_warning_that_names_the_cause(acme):
    def fault(request):
        if request.is_graphql:
            return replace(acme.normal_reply(request), headers={"X-OAuth-Scopes": "gist"})
        return (
            Reply(403, b"Write access to repository not granted.")
            if request.repository == "r1"
            else None
        )

    acme.fault = fault
    glob, scope, permission = re.findall("warning: .*", acme.snapshot("--exclude=r2,r3").stderr)
    assert "'r2,r3'" in glob and "`repo`" in scope and "Contents" in permission


def test_quiet_is_silent_on_a_good_night_and_warns_of_a_failure(acme):
    assert re.fullmatch(
        r"iris-batch: warning: .*not_found: r1.*\n", acme.snapshot("--quiet").stderr
    )
    assert acme.snapshot("--quiet", "--progress", "--exclude=r1").stderr == ""
