"""The reusable workflow: its promises, and its shell steps run against the stand-in."""

import json
import re
import signal

import pytest
import yaml

from iris_batch import __version__
from tests.support.acme import on_reads
from tests.support.harness import ROOT
from tests.support.standin.github import DISABLED, TOKEN
from tests.support.standin.wire import STALL, Reply, json_reply

PATH = ROOT / ".github" / "workflows" / "iris-ingestion-worker.yml"
CALLER = ROOT / "examples" / "caller.yml"
OWNER = "${{ inputs.organization || github.repository_owner }}"


def load(path):
    return yaml.load(path.read_text(), yaml.BaseLoader)  # All text, so that `on` stays `on`.


WORKFLOW = load(PATH)
(JOB,) = WORKFLOW["jobs"].values()
STEPS = JOB["steps"]


def step(word):
    (found,) = (step for step in STEPS if word in step.get("uses", "") + step.get("run", ""))
    return found


GUARD, CYCLE, MINT = step("$WORKER_SHA"), step("exec "), step("create-github-app-token")
AFTER_THE_CYCLE = STEPS[STEPS.index(CYCLE) + 1 :]


@pytest.fixture
def start(acme, tmp_path):
    """Starts a step as the runner does, in a workspace that has the checkout's script."""
    (tmp_path / "scripts").mkdir()
    (tmp_path / "scripts" / "iris-cycle.sh").symlink_to(ROOT / "scripts" / "iris-cycle.sh")

    def start_step(step, **values):
        given = {"${{ steps.token.outputs.token }}": TOKEN, OWNER: "acme", **values}
        env = {name: given[expression] for name, expression in step.get("env", {}).items()}
        env = {"GH_TOKEN": None, "IRIS_ORGANIZATION": None, **env}
        env["GITHUB_STEP_SUMMARY"] = tmp_path / "summary.md"
        (tmp_path / "step.sh").write_text(step["run"])
        return acme.start(program=["bash", "-e", "step.sh"], env=env, cwd=tmp_path)

    return start_step


@pytest.fixture
def wrap_up(start, tmp_path):
    """Runs the steps after the cycle. Gives the artifact's records, the log and the summary."""

    def run_steps():
        results = [start(step).finish() for step in AFTER_THE_CYCLE if "run" in step]
        assert {result.status for result in results} == {0}
        artifact = (tmp_path / step("upload-artifact")["with"]["path"]).read_text()
        log = "".join(result.stdout for result in results)
        assert artifact in log
        records = list(map(json.loads, artifact.splitlines()))
        return records, log, (tmp_path / "summary.md").read_text()

    return run_steps


def test_it_can_only_be_called_with_three_inputs_and_two_required_secrets():
    ((trigger, call),) = WORKFLOW["on"].items()
    assert trigger == "workflow_call"
    assert {name: given["required"] for name, given in call["inputs"].items()} == {
        "app-id": "true",
        "iris-server-url": "true",
        "organization": "false",
    }
    assert call["inputs"]["organization"]["default"] == ""
    assert {name: given["required"] for name, given in call["secrets"].items()} == {
        "IRIS_WORKER_APP_KEY": "true",
        "IRIS_INGEST_TOKEN": "true",
    }


def test_it_is_one_read_only_job_of_an_hour_with_no_matrix_and_no_outputs():
    assert {key: value for key, value in JOB.items() if key != "steps"} == {
        "runs-on": "ubuntu-latest",
        "timeout-minutes": "60",
        "permissions": {"contents": "read"},
    }
    assert not any("continue-on-error" in step for step in STEPS)


def test_it_installs_its_own_commit_before_it_mints_a_token():
    checkout, python, install = step("checkout@"), step("setup-python"), step("pip install")
    assert checkout["with"] == {
        "repository": "${{ job.workflow_repository }}",
        "ref": "${{ job.workflow_sha }}",
        "persist-credentials": "false",
    }
    assert (python["with"], install["run"]) == ({"python-version": "3.11"}, "pip install .")
    order = [GUARD, checkout, python, install, MINT, CYCLE]
    assert sorted(order, key=STEPS.index) == order


def test_the_token_is_read_only_and_for_the_cycles_organization():
    assert MINT["with"] == {
        "client-id": "${{ inputs.app-id }}",
        "private-key": "${{ secrets.IRIS_WORKER_APP_KEY }}",
        "owner": OWNER,
        "permission-contents": "read",
    }
    assert CYCLE["env"]["IRIS_ORGANIZATION"] == OWNER


def test_each_credential_goes_to_one_step_and_the_ingest_token_to_none():
    assert re.findall(r"\bsecrets\.\w+|\boutputs\.\w+", PATH.read_text()) == [
        "secrets.IRIS_WORKER_APP_KEY",
        "outputs.token",
    ]


def test_the_snapshot_is_kept_whatever_ends_the_cycle():
    assert step("upload-artifact") in AFTER_THE_CYCLE
    assert {step["if"] for step in AFTER_THE_CYCLE} == {
        f"always() && steps.{CYCLE['id']}.outcome != 'skipped'"
    }


@pytest.mark.parametrize("path", [*PATH.parent.iterdir(), CALLER], ids=lambda path: path.name)
def test_every_use_is_pinned_and_no_expression_stands_in_a_script(path):
    for job in load(path)["jobs"].values():
        for part in job.get("steps", [job]):
            assert "run" in part or re.fullmatch(r"[\w./-]+@[0-9a-f]{40}", part["uses"])
            assert "${{" not in part.get("run", "")


def test_the_example_caller_names_each_secret_and_each_required_input():
    caller = load(CALLER)
    (job,) = caller["jobs"].values()
    assert caller["on"].keys() == {"workflow_dispatch", "schedule"}
    assert job["secrets"].keys() == WORKFLOW["on"]["workflow_call"]["secrets"].keys()
    assert job["with"].keys() == {"app-id", "iris-server-url"}


@pytest.mark.parametrize(
    ("repository", "sha", "status"), [("o/r", "abc", 0), ("", "abc", 1), ("o/r", "", 1)]
)
def test_it_fails_clearly_when_its_own_commit_is_unknown(start, repository, sha, status):
    values = {"${{ job.workflow_repository }}": repository, "${{ job.workflow_sha }}": sha}
    result = start(GUARD, **values).finish()
    assert (result.status, result.stdout.count("::error::")) == (status, status)


def test_it_logs_the_version(start):
    assert f"iris-batch {__version__}" in start(step("rev-parse HEAD")).finish().stdout


def test_a_good_cycle_is_logged_and_summarized_with_no_warning(acme, start, wrap_up):
    acme.fill(3)
    assert start(CYCLE).finish().status == 0
    records, log, summary = wrap_up()
    assert {record["repository"]: record["digest"] for record in records[:-1]} == acme.right()
    assert "::warning" not in log and "**Complete.**" in summary


def test_failed_repositories_raise_one_warning(acme, start, wrap_up):
    acme.fill(3).fault = on_reads(
        Reply(500, b',"failed":9, ::warning::' + DISABLED.body), "r0", "r1"
    )
    assert start(CYCLE).finish().status == 0
    _, log, summary = wrap_up()
    assert re.findall(r"^::warning.*?::(\d+) ", log, re.M) == ["2"]
    assert "### server: 2" in summary


def test_an_incomplete_cycle_fails_the_job_and_is_still_kept(acme, start, wrap_up):
    acme.fault = lambda request: json_reply({"data": {"repositoryOwner": None}})
    assert start(CYCLE).finish().status == 1
    records, _, summary = wrap_up()
    assert records[-1]["complete"] is False and "**Not whole:**" in summary


def test_a_cancel_of_the_step_reaches_the_runner(acme, start, wrap_up):
    acme.fill(1).fault = on_reads(STALL)
    run = start(CYCLE)
    acme.wait_for_reads("r0")
    run.process.send_signal(signal.SIGINT)
    assert run.finish().status == 130
    assert wrap_up()[0][-1]["failures"][0]["reason"] == "unfinished"
