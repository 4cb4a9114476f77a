"""The example workflows, and the upgrade from the cache."""

import re
from datetime import UTC, datetime, timedelta

import pytest
import yaml

from iris_batch.text import json_line
from iris_batch.times import record_time
from tests.support import fourteen_nights
from tests.support.acme import on_reads, program_in
from tests.support.docs import blocks_under
from tests.support.harness import ROOT, wait_for
from tests.support.job import ACTION, PATH, WORKFLOW, RunnerDied, load
from tests.support.standin import repos
from tests.support.standin.app import App
from tests.support.standin.wire import Reply

EXAMPLES = sorted(ROOT.glob("examples/*.yml"))


def test_the_nightly_example_gets_through_fourteen_nights(acme, runner, tmp_path):
    def run(env, form):
        def let_the_runner_die(each, step):
            if each["run"].endswith(" work") and "OUTLIVES_THE_RUNNER" in env:
                wait_for((tmp_path / "mishaps.started").exists)
                step.kill_all()
                raise RunnerDied

        has_signal = env.keys() & {"OUTLIVES_THE_RUNNER", "IS_CANCELLED"}
        night = runner.example(
            "analysis.yml",
            event="workflow_dispatch" if form else "schedule",
            context={"inputs.analyze": False, "inputs.requests": form["requests"]} if form else {},
            env=env,
            during=let_the_runner_die if has_signal else None,
        )
        return night.is_green, night.errors

    fourteen_nights.play(acme, tmp_path, run)


def test_the_caller_lists_the_changes_until_its_own_steps_have_handled_them(
    acme, runner, tmp_path, jq
):
    acme.fill(2)
    first = runner.worker()
    failing = program_in(tmp_path, "jq", "exit 1")
    assert not runner.example("caller.yml", after=first, env=failing).is_green
    second = runner.worker()
    assert second.changes == {"r0": "added", "r1": "added"}
    assert runner.example("caller.yml", after=second).is_green

    del acme.repos["r1"]
    third = runner.worker()
    assert third.changes == {"r1": "removed"} and third.outputs["since"]
    assert runner.example("caller.yml", after=third).is_green and runner.worker().changes == {}


def test_a_list_of_changes_from_before_the_last_save_is_refused(acme, runner, action, jq):
    acme.fill(1)
    earlier = runner.worker()
    action(env={"MOVED_SECONDS": 60})
    night = runner.example("caller.yml", after=earlier, env={"MOVED_SECONDS": 120})
    assert "Use a later snapshot" in night.errors[0]


def test_a_request_outlasts_the_acknowledgement_of_an_earlier_snapshot(acme, runner, jq):
    acme.fill(2)
    runner.example("caller.yml", after=runner.worker())
    form = {"context": {"inputs.requests": "redo r0; forget r1"}, "env": {"MOVED_SECONDS": 60}}
    assert runner.example("caller.yml", after=runner.worker(), **form).is_green
    assert runner.worker().changes == {"r0": "changed", "r1": "added"}


def test_what_the_callers_steps_took_for_removed_is_listed_again_if_it_comes_back(acme, runner, jq):
    everything = acme.fill(5).repos
    runner.example("caller.yml", after=runner.worker())
    acme.repos = {"r0": everything["r0"]}
    worker = runner.worker()
    assert worker.is_green and list(worker.changes.values()) == ["removed"] * 4
    assert len(worker.annotations("warning")) == 1
    (error,) = runner.example("caller.yml", after=worker).errors
    assert "--max-removals 4 in the input options" in error
    acme.repos = everything
    assert list(runner.worker().changes.values()) == ["changed"] * 4


def test_an_unreadable_repository_makes_the_caller_red_until_it_is_snoozed(acme, runner, jq):
    def night(**context):
        worker = runner.worker()
        return worker, runner.example("caller.yml", after=worker, context=context)

    acme.fill(2)
    first = runner.worker()
    *lines, last = first.records("snapshot.jsonl")
    last["started_at"] = record_time(datetime.now(UTC) - timedelta(days=3))
    first.artifact["snapshot.jsonl"] = "".join(map(json_line, [*lines, last]))
    runner.example("caller.yml", after=first)

    acme.fault = on_reads(Reply(403), "r0")
    worker, work = night()
    assert len(worker.annotations("warning")) == 1 and "r0 is 3 days behind" in work.errors[1]
    assert night(**{"inputs.requests": "snooze r0 --for 9d"})[1].is_green
    assert [job.annotations("") for job in night()] == [[], []]


def test_an_acknowledgement_that_cannot_be_saved_is_not_reported_as_done(acme, runner, jq):
    acme.fill(1)
    runner.caller.may_write = False
    work = runner.example("caller.yml", after=runner.worker())
    assert "contents: write" in work.errors[0] and "## Done" not in work.summary


def test_the_upgrade_from_the_cache_repeats_no_finished_analysis(acme, runner, tmp_path):
    cached = ROOT / "tests" / "stored" / "0.7.0.cached.baseline.jsonl"
    for name in ("api", "web", "docs"):  # It has these, and has analyzed all but docs.
        acme.add(name, repos.create(tmp_path / name))
    acme.fault = App(acme)
    acme.push("web")
    (block,) = re.findall(r"```yaml\n(.*?)```", (ROOT / "CHANGELOG.md").read_text(), re.S)
    (restore,) = yaml.safe_load(block)
    assert restore["with"]["path"] == "baseline.jsonl" and restore["with"]["fail-on-cache-miss"]
    night = runner.example("analysis.yml", event="schedule", restored=cached)
    assert night.is_green and night.changes == {"web": "changed", "docs": "added", "old": "removed"}
    assert runner.example("analysis.yml", event="schedule", restored=cached).changes == {}

    form = {"inputs.analyze": True, "inputs.requests": "redo --all"}
    assert runner.example("analysis.yml", context=form).is_green
    assert len(runner.caller.results()) == 3


def test_the_manual_uses_the_folder_reads_it_elsewhere_and_starts_again(acme, action, tmp_path):
    def shell(script, cwd, **env):
        result = acme.start(program=["bash", "-ec", script], cwd=cwd, env=env).finish()
        assert result.status == 0, result.stderr
        return result.stdout

    acme.fill(1)
    folder, result = action().outputs["folder"], f"results/r0@{acme.repos['r0'].id}/r"
    (later,) = yaml.safe_load(blocks_under("Inputs and outputs", "docs/workflow.md", "yaml")[0])
    assert result in shell(f"{later['run']}; tar -tf results.tar", tmp_path, FOLDER=folder).split()

    read, start_again = blocks_under("The job's folder", "docs/workflow.md")
    repos.git(tmp_path, "clone", acme.caller.path, "clone")
    shell(read, tmp_path / "clone")
    assert (tmp_path / "metrics" / result).exists()
    shell(start_again, tmp_path / "clone")
    assert action().changes == {"r0": "added"}


def test_the_example_for_iris_installs_it_and_runs_the_script_of_the_pinned_commit(
    acme, runner, tmp_path
):
    installer = """
        mkdir -p ~/.local/bin ~/.iris
        printf '#!/bin/sh\\necho "$@" >> ~/calls\\n' > ~/.local/bin/iris
        chmod +x ~/.local/bin/iris
    """
    (tmp_path / "installer").write_text(installer)
    env = program_in(tmp_path, "curl", f'cp {tmp_path}/installer "$7"') | {"HOME": tmp_path}
    context = {"vars.IRIS_SERVER_URL": "https://iris.invalid", "secrets.IRIS_INGEST_TOKEN": "t"}
    acme.fill(1).fault = App(acme)
    night = runner.example("iris.yml", event="schedule", context=context, env=env)
    assert (
        (tmp_path / "calls").read_text().startswith("login --server https://iris.invalid --token t")
    )
    assert "running the request: redo --older-than 6.5d --pushed-within 92d" in night.log
    (error,) = night.errors
    assert re.match(r"r0 failed: status 1: .*(gh|Iris)", error)


@pytest.mark.parametrize(
    "path", [ROOT / "action.yml", *PATH.parent.iterdir(), *EXAMPLES], ids=lambda path: path.name
)
def test_every_use_is_pinned_and_no_expression_stands_in_a_script(path):
    document = load(path)
    for job in document["jobs"].values() if "jobs" in document else [document["runs"]]:
        for part in job.get("steps", [job]):
            assert "run" in part or re.fullmatch(r"[\w./-]+@[0-9a-f]{40}", part["uses"])
            assert "${{" not in part.get("run", "") + part.get("with", {}).get("run", "")


def test_the_action_uses_no_other_and_leaves_the_path_alone():
    assert all("uses" not in each for each in ACTION["runs"]["steps"])
    texts = [(ROOT / name).read_text() for name in ("action.yml", "scripts/install-action.sh")]
    assert not re.search("GITHUB_(PATH|ENV)", "".join(texts))


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.name)
def test_an_example_has_one_group_a_time_limit_and_the_callers_config(path):
    example = load(path)
    *_, job = example["jobs"].values()
    assert example["on"].keys() == {"workflow_dispatch", "schedule"}
    assert "$" not in example["concurrency"]["group"] and job["timeout-minutes"]
    assert job["permissions"] == {"contents": "write"}
    assert job["steps"][-1]["with"]["config"] == "${{ vars.IRIS_WORKER_CONFIG }}"


def test_the_caller_names_each_secret_and_each_required_input_of_the_worker():
    job = load(ROOT / "examples" / "caller.yml")["jobs"]["snapshot"]
    assert job["secrets"].keys() == WORKFLOW["on"]["workflow_call"]["secrets"].keys()
    assert job["with"].keys() == {"app-id", "iris-server-url"}


@pytest.mark.parametrize(
    ("python", "named"),
    [
        ("exit 1", "Python 3.11 or newer"),
        ('[ "$2" = -c ]', "python3-venv"),
        ('[ "$4" != --python ]', "package index"),
    ],
)
def test_each_failure_of_the_install_has_its_own_remedy(acme, runner, tmp_path, python, named):
    for name in ("python3", "python3.11", "python3.12", "python3.13", "python3.14"):
        env = program_in(tmp_path, name, python)
    program_in(tmp_path, "uname", "echo Linux")
    program = ["bash", "-ec", ACTION["runs"]["steps"][0]["run"]]
    result = acme.start(program=program, env=runner.new_job().variables | env).finish()
    assert result.status == 1 and re.fullmatch(
        f"::error title=iris-batch::.*{named}.*\n", result.stdout
    )
