"""What a run of the action does, says and gives to the command."""

import json
import re
from pathlib import Path

import pytest

from tests.support.acme import on_reads
from tests.support.standin import repos
from tests.support.standin.api import NOT_ON_ALLOW_LIST
from tests.support.standin.app import APP_ID, App, AppWithManyTokens, key
from tests.support.standin.caller import JOB_TOKEN, REF
from tests.support.standin.github import TOKEN
from tests.support.standin.wire import Reply, json_reply

LOOK = {"analyze": "false", "run": ""}
AS_APP = {"token": "", "app-id": APP_ID, "private-key": key()}


def days_later(days):
    return {"MOVED_SECONDS": days * 86400}


def test_a_night_saves_results_and_baseline_together_and_says_what_it_did(acme, action, caller):
    acme.fill(2)
    night = action({"run": 'echo a finding; echo "{RESULT_DIR} $START_DIR" > "$RESULT_DIR/r"'})
    folder = night.outputs["folder"]
    assert night.is_green and set(caller.results().values()) == {f"{{RESULT_DIR}} {folder}"}
    assert sorted({path.split("/")[0] for path in caller.paths()}) == [
        "baseline.jsonl",
        "results",
        "runs.jsonl",
    ]
    assert caller.paths(f"{REF}^") == ["baseline.jsonl"]
    assert caller.read("baseline.jsonl", f"{REF}^").count('"pending":"added"') == 2
    assert [night.outputs[name] for name in ("to-clone", "clone-kb", "unknown")] == [
        "2",
        "2048",
        "0",
    ]
    assert night.changes == {"r0": "added", "r1": "added"}
    assert len(Path(night.outputs["snapshot"]).read_text().splitlines()) == 3
    assert Path(night.outputs["logs"], "r0.log").read_text() == "a finding\n"
    assert night.summary.startswith("# 2 repositories to clone") and "a finding" not in night.log
    for words in ("## Done: 2", "## Left: 0", "None is overdue"):
        assert words in night.summary
    (warning,) = night.annotations("")
    assert "first run" in warning

    quiet = action({"run": "exit 1"})
    assert (quiet.is_green, quiet.annotations(""), quiet.changes) == (True, [], {})


def test_a_look_needs_no_command_and_saves_only_its_requests(acme, action, caller):
    acme.fill(3)
    assert action(LOOK).outputs["to-clone"] == "3" and REF not in caller.refs()
    action()
    acme.rename("r0", "renamed")
    before = caller.refs()
    assert action(LOOK, env=days_later(9)).is_green and caller.refs() == before

    look = action(LOOK | {"requests": "redo --all"})
    assert caller.git("rev-parse", f"{REF}^") == before[REF]
    assert "marked_at" in caller.read("baseline.jsonl")
    assert look.is_green and caller.git("diff", "--name-only", f"{REF}^", REF) == "baseline.jsonl"


def test_the_summary_counts_what_the_requests_have_marked_and_a_refused_one_stops_nothing(
    acme, action
):
    acme.fill(3)
    action()
    refused = ["status", "redo --baseline=x r0", "redo 'r0", "redo typo", "snooze r2 --for 1d"]
    refused += ["redo -", "redo --help", "redo $(touch x)"]
    night = action({"requests": "\r\n".join([" redo r0;; forget r1", *refused])})
    assert night.summary.startswith("# 2 repositories to clone") and "## Done: 2" in night.summary
    assert not night.is_green and len(night.errors) == len(refused)
    assert all(request in error for request, error in zip(refused, night.errors, strict=True))


@pytest.mark.parametrize(
    ("inputs", "named"),
    [
        ({"analyze": ""}, "input analyze"),
        ({"analyze": "yes"}, "input analyze"),
        ({"run": " \n"}, "input run"),
        ({"acknowledge": "snapshot.jsonl"}, "run and acknowledge"),
        ({"acknowledge": "none.jsonl", "run": ""}, "input acknowledge"),
        ({"token": ""}, "it has none"),
        ({"token": "a b"}, "input token"),
        ({"app-id": "1"}, "it has app-id and token"),
        (AS_APP | {"private-key": "no key at all, but some long text"}, "input private-key"),
        (AS_APP | {"app-id": "a b"}, "input app-id"),
        ({"organization": "acme/api"}, "input organization"),
        ({"organization": "amce"}, "amce"),
        ({"config": "reader: htp%0A::error::x"}, "the input config, line 1"),
        ({"options": "--jobs 0"}, "input options"),
        ({"options": "'"}, "input options"),
        ({"options": "--baseline=other"}, "cannot have --baseline"),
        ({"options": "--mirrors results"}, "input options"),
        ({"max-age": "2w"}, "input max-age"),
        ({"name": "a/b"}, "input name"),
        ({"name": "a.lock"}, "input name"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_input_is_named_and_nothing_is_saved(acme, action, caller, inputs, named):
    acme.fill(1)
    night = action(inputs, env={"GH_TOKEN": TOKEN})
    (error,) = night.errors
    assert not night.is_green and named in error and list(caller.refs()) == ["refs/heads/main"]


def test_a_failure_is_red_with_its_log_as_text_until_it_is_snoozed(acme, action):
    script = r"""
        printf '::error::forged\n##[group]x\n\033[2J::set-output name=a::b\n'
        echo '100% <b>|x|</b> ::warning::y' > "$REASON_FILE"
        false | true
    """
    acme.fill(1)
    red = action({"run": script})
    (error,) = red.errors
    assert not red.is_green and error.startswith("r0 failed: status 1: 100%25 <b>")
    assert "snooze r0 --for 14d" in error and "| : :error: :forged" in red.log
    assert len(re.findall(r"^::|##\[|\x1b", red.log, re.M)) == 2  # And the first run's warning.
    assert "## Failed: 1" in red.summary and "<b>" not in red.summary

    snoozed = action({"run": script, "requests": "snooze r0 --for 60d"}, env=days_later(30))
    assert (snoozed.is_green, snoozed.annotations("")) == (True, []) and "forged" in snoozed.log
    assert "| r0 | added | 1 | status 1" in snoozed.summary and "| 30 days |" in snoozed.summary
    assert "| new |" not in snoozed.summary


def test_the_causes_of_the_whole_run_come_first_among_ten_annotations(acme, action):
    acme.fill(12)
    night = action({"run": "exit 3", "requests": "redo typo", "max-age": "0"})
    assert (
        len(night.errors) == 10
        and "typo" in night.errors[0]
        and "12 are overdue" in night.errors[1]
    )
    assert night.errors[-1] == "The run's summary has 5 more of these."
    assert len(re.findall(r"^- r\d+ failed", night.summary, re.M)) == 12


def test_a_mass_removal_is_red_until_the_options_allow_it(acme, action, caller):
    acme.fill(5)
    action()
    acme.repos = {"r0": acme.repos["r0"]}
    (error,) = action().errors
    assert "--max-removals 4" in error and "input options" in error and len(caller.results()) == 5
    assert action({"options": "--max-removals 4"}).is_green and len(caller.results()) == 1


def test_a_snapshot_that_fails_is_red_and_what_it_has_read_is_analyzed(acme, action, caller):
    acme.fill(2).fault = on_reads(Reply(404), "r0")
    (error,) = action({"config": "max_failures: 0"}).errors
    assert "max-failures 0" in error and len(caller.results()) == 1


def test_a_backlog_is_a_warning_with_its_size_and_options_override_the_defaults(acme, action):
    acme.fill(2)
    night = action({"options": "--budget 0"})
    assert night.is_green and "2 repositories stay pending: about 2 MiB" in night.annotations("")[1]
    assert "## Left: 2" in night.summary


def test_a_refused_login_names_the_allow_list(acme, action):
    refusal = json_reply({"message": NOT_ON_ALLOW_LIST}, 403)
    acme.fault = lambda request: refusal if request.target.startswith("/api/v3") else None
    (error,) = action(AS_APP).errors
    assert "IP allow list" in error and "private-key" not in error and "installed" not in error


def test_only_the_inputs_choose_the_login_and_the_command_gets_none(acme, action, caller):
    app = acme.fill(1).fault = AppWithManyTokens(acme)
    env = {"GH_TOKEN": "not-this-one", "IRIS_WORKER_APP_KEY_FILE": "/none", "MINE": "kept"}
    env |= {"INPUT_PRIVATE_KEY": key(), "GITHUB_TOKEN": JOB_TOKEN, "COPY": JOB_TOKEN}
    script = 'env > "$RESULT_DIR/r"; cat /proc/{$$,$PPID}/cmdline > "$START_DIR/arguments" || true'
    night = action(AS_APP | {"run": script}, env=env)
    assert night.is_green and (len(app.minted), acme.tokens) == (2, set())
    (variables,) = caller.results().values()
    names = set(re.findall(r"^(\w+)=", variables, re.M))
    unwanted = r"IRIS_ACTION|.*_TOKEN|.*_KEY|GITHUB_(ENV|PATH|OUTPUT|STATE|STEP_SUMMARY)$"
    assert "MINE" in names and [name for name in names if re.match(unwanted, name)] == []
    files = [path for path in Path(night.variables["RUNNER_TEMP"]).rglob("*") if path.is_file()]
    for secret in (TOKEN[:24], JOB_TOKEN[:24], key().splitlines()[1]):
        assert [path for path in files if secret.encode() in path.read_bytes()] == []


def test_pass_token_gives_the_command_the_token_for_reading(acme, action, caller):
    acme.fill(1).fault = App(acme)
    script = 'git ls-remote origin > /dev/null; echo "${#GH_TOKEN}" > "$RESULT_DIR/r"'
    action(AS_APP | {"run": script, "options": "--pass-token"})
    assert list(caller.results().values()) == [str(len(TOKEN))]


def test_on_another_branch_a_run_only_looks_and_says_why(acme, action, caller):
    acme.fill(1)
    night = action({"requests": "redo typo"}, env={"GITHUB_REF": "refs/heads/topic"})
    assert (night.is_green, night.outputs["to-clone"], REF in caller.refs()) == (True, "1", False)
    assert "refs/heads/topic is not the default branch" in night.annotations("warning")[0]


def test_a_public_caller_names_no_private_repository(acme, runner, action, caller, tmp_path):
    def is_named(night):
        texts = [night.log, night.summary, caller.read("baseline.jsonl"), *night.artifact.values()]
        return "secret" in "".join(texts)

    acme.fill(1).add("secret", repos.create(tmp_path / "one"), private=True)
    acme.add("secret-and-deleted", repos.create(tmp_path / "two"), private=True)
    acme.add("secret-later", repos.create(tmp_path / "three"), fork=True)
    earlier = action({"name": "while-private"})
    del acme.repos["secret-and-deleted"]

    job = runner.new_job(is_private=False)
    baseline = Path(earlier.outputs["folder"], "baseline.jsonl").read_text()
    (job.workspace / "baseline.jsonl").write_text(baseline)
    first = action({"config": "private: true"}, job)
    assert first.is_green and "leaves out 1 private repository" in first.summary
    assert re.findall(r'"repository":"([\w-]+)', caller.read("baseline.jsonl")) == [
        "r0",
        "secret-later",
    ]

    acme.repos["secret-later"].private = True
    worker, night = runner.worker(is_private=False), action(is_private=False)
    assert not is_named(worker) and not is_named(night) and worker.is_green and night.is_green
    assert "leaves out 2 private" in worker.summary and "leaves out 2 private" in night.summary
    unfiltered = {"run": "", "acknowledge": earlier.outputs["snapshot"]}
    refused = action(unfiltered, is_private=False)
    assert "--no-private" in refused.errors[0] and not is_named(refused)


def test_a_look_and_an_acknowledgement_can_stand_around_the_callers_own_steps(acme, action, caller):
    acme.fill(2)
    job = action(LOOK)
    action({"run": "", "token": "", "acknowledge": job.outputs["snapshot"]}, job)
    assert job.is_green and "## Done: 2" in job.summary and action(LOOK).changes == {}
    assert json.loads(caller.read("baseline.jsonl").splitlines()[1])["digest"] == acme.right()["r0"]
    wrong = action({"run": "", "acknowledge": job.outputs["snapshot"], "organization": "other"})
    assert "snapshot of acme, and not of other" in wrong.errors[0]
