"""`--logs`."""

import json
import os
import shutil
import signal
import stat
import subprocess

import psutil
import pytest

import iris_batch
from tests.support import commands
from tests.support.acme import on_reads
from tests.support.harness import QUICK, RUNS_VALIDATOR, linux_only, read_screen, wait_for
from tests.support.nightly import HANG, NAME, WAIT, only_for, python
from tests.support.standin.github import NOT_FOUND, TOKEN
from tests.support.standin.wire import Reply

LOGS = "--logs=logs"


@pytest.fixture
def logs(nightly):
    return nightly.folder / "logs"


def records(logs):
    found = [json.loads(line) for line in (logs / "runs.jsonl").read_text().splitlines()]
    for record in found:
        RUNS_VALIDATOR.validate(record)
    return found


def jobs(logs):
    keys = ("repository", "change", "result", "failure")
    return [tuple(map(record.get, keys)) for record in records(logs) if record["type"] == "job"]


def ending(logs):
    last = records(logs)[-1]
    return [last[key] for key in ("status", "done", "failed", "left", "unknown")], last["error"]


def quoted(stderr):
    return [line.partition("| ")[2] for line in stderr.splitlines() if ": |" in line]


def test_each_repository_gets_a_log_and_each_run_its_records(acme, nightly, logs):
    for name in ("-x", ".github"):
        nightly.add(name)
    script = f"echo out; echo err >&2; seq 10; {only_for('.github', 'exit 3')}"
    first = nightly.night(LOGS, "--quiet", script=script)
    assert (first.status, first.stdout) == (1, "") and "logs/.github.log" in first.stderr
    assert (logs / "-x.log").read_text().startswith("out\nerr\n1\n")
    assert records(logs)[0]["cli_version"] == iris_batch.__version__
    assert ending(logs) == ([1, 1, 1, 0, 0], None)

    second = nightly.night(LOGS, "--quiet", script=NAME)
    assert (second.stdout, second.stderr) == ("", "")
    assert (logs / ".github.log").read_text() == ".github\n"
    nightly.night(LOGS, script=NAME)
    assert jobs(logs) == [
        ("-x", "added", "done", None),
        (".github", "added", "failed", "status 3"),
        (".github", "added", "done", None),
    ]
    assert [record["type"] for record in records(logs)[-2:]] == ["run_started", "run_ended"]


def test_a_log_is_written_as_it_comes_and_a_second_run_writes_nothing(acme, nightly, logs):
    acme.fill(2)
    run = nightly.snapshot().start(LOGS, script=only_for("r1", f"printf half; {HANG}"))
    nightly.wait_until_started("r1")
    wait_for(lambda: (logs / "r1.log").read_text() == "half" and jobs(logs))
    before = records(logs)
    assert nightly.start(LOGS, script=NAME).finish().status == 2 and records(logs) == before
    run.process.send_signal(signal.SIGINT)
    assert nightly.finish(run).status == 130
    assert jobs(logs)[-1] == ("r1", "added", "interrupted", None)
    assert ending(logs) == ([130, 1, 0, 1, 0], "interrupted by SIGINT")


def test_a_signal_while_the_snapshot_is_awaited_ends_the_run_in_the_records(acme, nightly, logs):
    words = ["foreach", "--baseline=baseline", "-", LOGS, "--", "true"]
    run = acme.start(*words, program=QUICK, cwd=nightly.folder, stdin=subprocess.PIPE)
    run.process.stdin.write(b" " * 2**21)  # No pipe holds this much, so it is being read by then.
    run.process.stdin.flush()
    run.process.terminate()
    run.process.wait(60)
    assert nightly.finish(run).status == 143
    assert ending(logs) == ([143, 0, 0, 0, 0], "interrupted by SIGTERM")


@pytest.mark.parametrize(
    ("content", "status", "cause"), [("", 1, "not whole"), ("junk\n", 2, "line 1")]
)
def test_a_bad_snapshot_is_the_runs_error(nightly, logs, content, status, cause):
    (nightly.folder / "new").write_text(content)
    assert nightly.run(LOGS, script=NAME).status == status
    counts, error = ending(logs)
    assert counts == [status, 0, 0, 0, 0] and cause in error


def test_missing_mirrors_and_failed_clones_have_records_and_no_log(acme, nightly, logs):
    for name in ("late", "lost", "refused"):
        nightly.add(name)
    nightly.night("--mirrors=mirrors")
    shutil.rmtree(nightly.mirrors)
    acme.push("refused")
    nightly.snapshot()
    acme.push("late")
    acme.fault = on_reads(NOT_FOUND, "refused")
    result = nightly.run("--mirrors=mirrors", LOGS, script=NAME)
    assert jobs(logs) == [
        ("refused", "changed", "failed", "clone failed: not_found"),
        ("late", "restore", "skipped", None),
        ("lost", "restore", "done", None),
    ]
    assert os.listdir(logs) == ["runs.jsonl"] and ".log" not in result.stderr


def test_a_failures_output_is_only_in_its_log_unless_stderr_is_a_terminal(acme, nightly, logs):
    acme.fill(1)
    result = nightly.night(LOGS, script="echo found hunter2; exit 1")
    assert f"{logs}/r0.log" in result.stderr and "hunter2" not in result.stdout + result.stderr
    assert (logs / "r0.log").read_text() == "found hunter2\n"


def test_a_terminal_gets_the_last_lines_short_plain_and_without_the_token(acme, nightly, logs):
    command = python(commands.print_what_a_terminal_must_not_get_and_fail)
    acme.fill(1)
    screen, terminal = os.openpty()
    with open(screen), open(terminal):
        nightly.night(LOGS, "--quiet", "--pass-token", *command, stderr=terminal)
        shown = read_screen(screen)
    last_three = ["\ufffd : :error: :x ## [error]", "***", "x" * 197 + "..."]
    assert quoted(shown) == ["line"] * 7 + last_three
    assert TOKEN not in (logs / "runs.jsonl").read_text()


def test_a_mail_has_twenty_failures_and_counts_all(acme, nightly):
    acme.fill(25)
    *failures, closing = nightly.night(LOGS, "--quiet", script="false").stderr.splitlines()
    assert len(failures) == 20 and "25 failed" in closing
    assert nightly.night(LOGS, script="false").stderr.count("Its log is") == 25


def test_a_new_folder_is_private_and_one_that_exists_keeps_its_mode(acme, nightly, logs):
    def modes():
        nightly.night(LOGS, "--mirrors=mirrors", script="true", preexec_fn=lambda: os.umask(0o022))
        return [stat.S_IMODE(folder.stat().st_mode) for folder in (logs, nightly.mirrors)]

    acme.fill(1)
    assert modes() == [0o700, 0o700]
    logs.chmod(0o755)
    nightly.mirrors.chmod(0o750)
    assert modes() == [0o755, 0o750]


def test_the_missing_parents_of_the_logs_are_private_too(acme, nightly, logs):
    acme.fill(1)
    nightly.night(f"--logs={logs}/a/b", script="true", preexec_fn=lambda: os.umask(0o022))
    folders = (logs, logs / "a", logs / "a" / "b")
    assert [stat.S_IMODE(folder.stat().st_mode) for folder in folders] == [0o700] * 3


def test_the_logs_are_private_if_their_folder_is_created_for_the_mirrors(acme, nightly, logs):
    acme.fill(1)
    mirrors = f"--mirrors={logs}/mirrors"
    nightly.night(LOGS, mirrors, script="true", preexec_fn=lambda: os.umask(0o022))
    assert stat.S_IMODE(logs.stat().st_mode) == 0o700


def test_a_job_that_an_outage_put_off_is_not_recorded_as_done(acme, nightly, logs):
    (nightly.folder / "config.yaml").write_text("patience: 0.05")
    acme.fill(2).fault = on_reads(Reply(503))
    nightly.night(LOGS, "--clone", "--config=config.yaml", script=NAME)
    assert jobs(logs) == [("r0", "added", "interrupted", None)]
    assert ending(logs)[0] == [1, 0, 0, 2, 0]


@linux_only
def test_memory_does_not_grow_with_a_log_that_has_no_line_end(acme, nightly, logs):
    acme.fill(1)
    run = nightly.snapshot().start(LOGS, script=f"head -c 150000000 /dev/zero; {WAIT} exit 1")
    nightly.wait_until_started("r0")
    assert psutil.Process(run.process.pid).memory_info().rss < 100_000_000
    nightly.let_go()
    assert len(nightly.finish(run).stderr) < 1000
    assert (logs / "r0.log").stat().st_size == 150_000_000
    (logs / "r0.log").unlink()


@pytest.mark.parametrize("obstacle", ["a folder", "a pipe", pytest.param("full", marks=linux_only)])
def test_a_repository_whose_log_cannot_be_written_stays_pending(acme, nightly, logs, obstacle):
    logs.mkdir()
    make = {
        "a folder": os.mkdir,
        "a pipe": os.mkfifo,
        "full": lambda path: os.symlink("/dev/full", path),
    }
    make[obstacle](logs / "r0.log")
    acme.fill(2)
    result = nightly.night(LOGS, script=NAME)
    assert (result.status, nightly.failures()) == (1, {"r0": (1, "log not written")})
    assert f"Cannot write {logs}/r0.log" in result.stderr


@pytest.mark.parametrize("folder", ["new", "new/logs", ""])
def test_a_folder_that_cannot_be_written_is_refused_first(acme, nightly, folder):
    acme.fill(1)
    result = nightly.night(f"--logs={folder}", "--clone", script=NAME)
    assert (result.status, acme.requests, nightly.baseline.exists()) == (2, [], False)
    assert "cannot write the logs" in result.stderr


def test_the_work_goes_on_with_one_warning_if_the_records_cannot_be_written(acme, nightly):
    acme.fill(3)
    result = nightly.night(LOGS, script=only_for("r0", "rm logs/runs.jsonl; mkdir logs/runs.jsonl"))
    assert (result.status, nightly.pending(), result.stderr.count("warning")) == (0, {}, 1)


def test_after_half_a_line_the_next_run_starts_a_new_one(nightly, logs):
    logs.mkdir()
    (logs / "runs.jsonl").write_text('{"type":"jo')
    nightly.night(LOGS, script=NAME)
    half, started, _ = (logs / "runs.jsonl").read_text().splitlines()
    assert (half, json.loads(started)["type"]) == ('{"type":"jo', "run_started")
