"""The job's folder, in its ref."""

import itertools
import signal
from pathlib import Path

import pytest

from tests.support.harness import wait_for
from tests.support.quick import with_waits
from tests.support.standin.caller import REF, is_push
from tests.support.standin.wire import STALL, Reply

LOOK = {"analyze": "false"}
IMPATIENT = {"config": "{parallelism: 2, patience: 0.001}"}


def on_caller(acme, choose):
    acme.fault = lambda request: choose(request) if request.repository == "caller" else None


def test_files_come_back_byte_for_byte_whatever_git_is_told(acme, action):
    script = r"""
        cd "$START_DIR"
        printf '* text eol=crlf ident filter=lfs working-tree-encoding=UTF-16\n' > .gitattributes
        echo '*' > .gitignore
        printf 'a\r\nb\n$Id: x $\377' | tee -- "$(printf -- '-odd\n\377"*')" > "$RESULT_DIR/r"
        printf '#!/bin/sh' > program; chmod +x program; ln -s /nowhere link
        head -c 1500000 /dev/urandom > large
    """

    def files(night):
        folder = Path(night.outputs["folder"])
        return {
            path.relative_to(folder): (
                path.readlink() if path.is_symlink() else path.read_bytes(),
                path.lstat().st_mode & 0o100,
            )
            for path in folder.rglob("*")
            if not path.is_dir()
        }

    acme.fill(1)
    saved = files(action({"run": script}))
    assert len(saved) == 9 and files(action(LOOK)) == saved


def test_a_result_that_cannot_be_saved_fails_its_own_job_and_no_other(acme, action, caller):
    script = """
        cd "$RESULT_DIR"; echo result > r
        case $REPOSITORY in
          r0) git init -q inner ;;
          r1) truncate -s 101M large ;;
          r2) mkdir 'GIT~1 .' ;;
          r3) ln -s r .gitmodules ;;
          r4) mkfifo pipe ;;
          r5) git config --file .gitmodules -- submodule.a.url -x ;;
          r6) rm r; git config --file .gitmodules submodule.a.url ../a.git ;;
        esac
    """
    acme.fill(7)
    errors = sorted(action({"run": script}).errors)
    assert [error[:28] for error in errors] == [f"r{n} failed: result not stored" for n in range(6)]
    assert "inner/.git has a name" in errors[0] and "100 MiB" in errors[1]
    assert list(caller.results()) == [f"r6@{acme.repos['r6'].id}"]


@pytest.mark.parametrize(
    ("script", "named"),
    [('git init -q "$START_DIR/x"', "x/.git"), ('truncate -s 101M "$START_DIR/x"', "100 MiB")],
)
def test_what_cannot_be_saved_elsewhere_in_the_folder_is_not_left_out(acme, action, script, named):
    acme.fill(1)
    night = action({"run": script})
    assert named in night.errors[0] and "## Done" not in night.summary
    assert action(LOOK).changes == {"r0": "added"}


def test_without_the_permission_to_write_no_job_starts(acme, action, caller):
    acme.fill(1)
    caller.may_write = False
    night = action()
    (error,) = night.errors
    assert "contents: write" in error and "Contents: read" not in error and "[1/1]" not in night.log


@pytest.mark.parametrize(
    ("words", "remedy"),
    [("GH013: a rule forbids it", "push rules"), ("pack exceeds maximum allowed size", "smaller")],
)
def test_a_save_that_the_server_refuses_is_quoted(acme, action, caller, words, remedy):
    acme.fill(1)
    caller.refuse_pushes(f'git rev-parse -q --verify {REF} || exit 0; echo "{words}"; exit 1')
    (error,) = action().errors
    assert words in error and remedy in error and "repeats the work" in error
    assert sum(map(is_push, acme.requests)) <= 6


def test_passing_errors_are_retried_and_a_lost_reply_is_no_conflict(acme, action, caller):
    acme.fill(1)
    action({"options": "--budget 0"})
    numbers = itertools.count()
    mishaps = {0: Reply(502), 1: Reply(200, b"<html>", "text/html"), 6: Reply(503)}
    once = "mkdir refused 2> /dev/null || exit 0"
    caller.refuse_pushes(f"{once}; echo Unable to determine if workflow can be created; exit 1")

    def fault(request):
        if is_push(request) and request.method == "POST":
            reply = caller.reply(request)
            return Reply(502) if b"ok refs/" in reply.body else reply
        return mishaps.get(next(numbers))

    on_caller(acme, fault)
    night = action()
    assert (night.is_green, night.annotations(""), len(caller.results())) == (True, [], 1)
    assert night.log.count(" again, after") >= 5


@pytest.mark.parametrize(
    "reply", [Reply(500), Reply(404), Reply(200, b"<html>", "text/html")], ids=lambda r: r.status
)
def test_a_ref_that_cannot_be_seen_is_no_first_run(acme, action, caller, reply):
    acme.fill(1)
    on_caller(acme, lambda request: reply)
    night = action(IMPATIENT)
    (error,) = night.annotations("")
    assert not night.is_green and "cannot load the folder" in error and acme.pages() == []


@pytest.mark.parametrize("files", [{"baseline.jsonl": b"{"}, {"other": b""}], ids=str)
def test_a_baseline_that_cannot_be_read_changes_nothing(acme, runner, action, caller, files):
    acme.fill(1)
    caller.put(files)
    before = caller.refs()
    for night in (action(), worker := runner.worker()):
        assert not night.is_green and "to start again" in night.errors[0] and REF in night.errors[0]
    assert caller.refs() == before
    assert list(worker.artifact) == ["snapshot.jsonl"] and "**Complete.**" in worker.summary


@pytest.mark.parametrize("script", ["echo x > baseline.jsonl", "rm baseline.jsonl runs.jsonl"])
def test_a_baseline_that_the_command_has_destroyed_is_not_saved(acme, action, script):
    acme.fill(1)
    assert not action({"run": f'cd "$START_DIR"; {script}'}).is_green
    assert '"pending":"added"' in acme.caller.read("baseline.jsonl")


def test_the_last_save_gives_up_in_time_for_the_summary(acme, action, caller):
    acme.fill(1)
    on_caller(acme, lambda request: STALL if REF in caller.refs() else None)
    night = action(env=with_waits(last_save=0.3))
    assert "took too long" in night.errors[0] and "took too long" in night.summary


def test_a_run_never_overwrites_anothers_save(acme, action, caller):
    acme.fill(1)
    other = caller.refs()["refs/heads/main"]
    (error,) = action({"run": f"git --git-dir={caller.path} update-ref {REF} {other}"}).errors
    assert "concurrency group" in error and caller.refs()[REF] == other


def test_two_commands_never_share_a_folder_by_accident(acme, runner, action, caller):
    acme.fill(1)
    job = action()
    before = caller.refs()
    (error,) = action({"name": "default"}, job).errors
    assert "another step of this run" in error and "name: second" in error
    other_file = {"GITHUB_WORKFLOW_REF": "acme/caller/.github/workflows/b.yml@refs/heads/main"}
    for env in (other_file, {"GITHUB_JOB": "other"}):
        (error,) = action(env=env).errors
        assert "job analyze of nightly.yml" in error and "`name: default`" in error
    assert action(LOOK, env=other_file).is_green and caller.refs() == before

    assert action(LOOK | {"name": "default", "requests": "redo r0"}, env=other_file).is_green
    assert action(env={"GITHUB_RUN_ID": runner.runs, "GITHUB_RUN_ATTEMPT": 2}).is_green
    assert action({"name": "default"}, env=other_file).is_green and action(env=other_file).is_green


def test_another_name_starts_another_folder_and_names_the_first(acme, action, caller):
    acme.fill(1)
    action()
    night = action({"name": "second", "organization": "ACME"})
    assert "other folders are: default" in night.annotations("warning")[0]
    assert caller.results("refs/iris-batch/acme/second") == caller.results()


def test_a_baseline_in_the_workspace_is_taken_over_only_by_a_first_run(
    acme, runner, action, caller
):
    def with_baseline(text):
        job = runner.new_job()
        (job.workspace / "baseline.jsonl").write_text(text)
        return action(job=job)

    acme.fill(2)
    action({"name": "earlier"})
    acme.repos["r0"].path = acme.repos["r1"].path
    assert "remove it from the workspace" in with_baseline("{").errors[0]
    moved = with_baseline(caller.read("baseline.jsonl", "refs/iris-batch/acme/earlier") + "\n")
    assert moved.changes == {"r0": "changed"} and len(caller.results()) == 1
    assert "redo --all" in moved.annotations("")[0] and with_baseline("{").is_green


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL], ids=["a cancel", "a kill"])
def test_what_is_done_is_saved_when_the_jobs_are_ended(acme, runner, action, caller, number):
    def end_the_jobs(each, run):
        if each["run"].endswith(" work"):
            (folder,) = runner.folder.glob("*/*/folder")
            wait_for((folder / "started").exists)
            wait_for(lambda: '"handled_at"' in (folder / "baseline.jsonl").read_text())
            run.process.send_signal(number)

    acme.fill(2)
    script = (
        'touch "$RESULT_DIR/r"; [ "$REPOSITORY" = r0 ] || { : > "$START_DIR/started"; sleep 60; }'
    )
    night = action({"run": script}, during=end_the_jobs)
    assert not night.is_green and list(caller.results()) == [f"r0@{acme.repos['r0'].id}"]
    assert ("killed" if number == signal.SIGKILL else "SIGINT") in night.errors[0]
    assert [path for path in caller.paths() if "/." in f"/{path}"] == []
    assert action().changes == {"r1": "added"}
