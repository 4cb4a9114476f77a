"""The reusable workflow: its promises, and its shell steps run against the stand-in."""

import re
import signal
from configparser import ConfigParser

import pytest

from iris_batch import __version__
from tests.support.acme import on_pages, on_reads
from tests.support.harness import ROOT
from tests.support.job import JOB, PATH, STEPS, WORKFLOW, step
from tests.support.standin import repos
from tests.support.standin.caller import JOB_TOKEN
from tests.support.standin.github import DISABLED, TOKEN
from tests.support.standin.wire import STALL, Reply, json_reply

OWNER = "${{ inputs.organization || github.repository_owner }}"
GUARD, CYCLE, MINT = step("$WORKER_SHA"), step("iris-cycle.sh"), step("create-github-app-token")


def counts(night):
    return {name: night.outputs[name] for name in ("to-clone", "clone-kb", "unknown", "since")}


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


def test_it_is_one_read_only_job_of_an_hour_with_no_matrix():
    assert {key: value for key, value in JOB.items() if key not in ("steps", "outputs")} == {
        "runs-on": "ubuntu-latest",
        "timeout-minutes": "60",
        "permissions": {"contents": "read"},
    }
    assert not any("continue-on-error" in step for step in STEPS)


def test_it_mints_its_token_and_then_installs_its_own_commit():
    checkout, python, install = step("checkout@"), step("setup-python"), step("pip install .")
    assert checkout["env"] == {"GIT_DEFAULT_HASH": "sha1"}
    assert checkout["with"] == {
        "token": checkout["with"]["token"],
        "repository": "${{ job.workflow_repository }}",
        "ref": "${{ job.workflow_sha }}",
        "persist-credentials": "false",
    }
    assert python["with"] == {"python-version": "3.11"}
    assert install["run"].splitlines() == [
        "pip install --require-hashes --only-binary :all: -r requirements/worker.txt",
        "pip install . --no-deps --no-build-isolation --no-index",
    ]
    order = [GUARD, MINT, checkout, python, install, CYCLE]
    assert sorted(order, key=STEPS.index) == order


def test_the_lock_is_made_from_what_the_package_needs():
    setup = ConfigParser()
    setup.read(ROOT / "setup.cfg")
    wanted = set(setup["options"]["install_requires"].split()) | {"setuptools>=70.1"}
    wanted.add(setup["options.extras_require"]["app"].strip())
    listed, lock = ((ROOT / "requirements" / f"worker.{end}").read_text() for end in ("in", "txt"))
    assert set(re.findall(r"^\w.*", listed, re.M)) == wanted
    locked = re.findall(r"^([\w-]+)==\S+ \\\n +--hash=sha256:", lock, re.M)
    assert {re.split(r"[>\[]", need)[0].lower() for need in wanted} <= set(
        locked
    ) and "://" not in lock


def test_the_token_is_read_only_and_for_the_cycles_organization():
    assert MINT["with"] == {
        "client-id": "${{ inputs.app-id }}",
        "private-key": "${{ secrets.IRIS_WORKER_APP_KEY }}",
        "owner": OWNER,
        "permission-contents": "read",
    }
    assert CYCLE["env"]["IRIS_ORGANIZATION"] == OWNER


def test_the_key_goes_to_one_step_the_token_to_two_and_the_ingest_token_to_none():
    assert re.findall(r"\bsecrets\.\w+|\boutputs\.token", PATH.read_text()) == [
        "secrets.IRIS_WORKER_APP_KEY",
        "outputs.token",
        "outputs.token",
    ]


@pytest.mark.parametrize(
    ("repository", "sha", "status"), [("o/r", "abc", 0), ("", "abc", 1), ("o/r", "", 1)]
)
def test_it_fails_clearly_when_its_own_commit_is_unknown(acme, repository, sha, status):
    env = {"WORKER_REPOSITORY": repository, "WORKER_SHA": sha}
    result = acme.start(program=["bash", "-ec", GUARD["run"]], env=env).finish()
    assert (result.status, result.stdout.count("::error::")) == (status, status)


def test_it_logs_the_version(acme):
    result = acme.start(program=["bash", "-ec", step("rev-parse HEAD")["run"]]).finish()
    assert f"iris-batch {__version__}" in result.stdout


def test_a_push_that_a_red_run_saw_is_reported_by_the_next_green_one(acme, runner, tmp_path, jq):
    acme.organization = "tokenlabs"  # The remedy must not come from words in the message.
    acme.fill(2).add("api", repos.create(tmp_path / "api"), disk_kb=2048)
    first = runner.worker("parallelism: 2")
    *lines, last = first.records("snapshot.jsonl")
    assert {record["repository"]: record["digest"] for record in lines} == acme.right()
    assert counts(first) == {"to-clone": "3", "clone-kb": "4096", "unknown": "0", "since": ""}
    assert "**First run:**" in first.summary and "**Complete.**" in first.summary
    assert first.is_green and first.artifact["snapshot.jsonl"] in first.log
    assert first.annotations("") == [] and runner.example("caller.yml", after=first).is_green

    acme.push("api")
    acme.fault = on_reads(Reply(500, b',"failed":9, ::warning::' + DISABLED.body), "r0")
    red = runner.worker("parallelism: 2\nattempts: 1\nmax_failures: 0")
    assert (red.is_green, red.changes) == (False, {"api": "changed", "r0": "unknown"})
    assert red.artifact.keys() == {"snapshot.jsonl", "changes.jsonl"}
    (error,) = red.annotations("error")
    assert "max-failures 0" in error and "tokenlabs" in error and "App" not in error

    green = runner.worker("parallelism: 2\nattempts: 1")
    assert (green.is_green, green.changes) == (True, red.changes)
    assert counts(green) == {
        "to-clone": "1",
        "clone-kb": "2048",
        "unknown": "1",
        "since": last["started_at"],
    }
    assert green.summary.startswith("# 1 repository to clone, about 2 MiB, since ")
    assert "### server: 1" in green.summary
    assert [text[:2] for text in green.annotations("")] == ["1 "]


def test_a_comparison_that_is_killed_does_not_cost_the_artifact(acme, runner):
    def kill(each, run):
        if each.get("id") == "compare":
            run.process.kill()

    acme.fill(1).fault = on_reads(STALL, "caller")
    night = runner.worker(during=kill)
    assert (night.is_green, list(night.artifact)) == (False, ["snapshot.jsonl"])


def test_it_reads_only_the_baseline_of_the_chosen_folder_and_saves_nothing(acme, runner, action):
    acme.fill(1)
    action({"name": "second", "run": 'head -c 300000 /dev/urandom > "$RESULT_DIR/r"'})
    runner.caller.may_write = False
    default = runner.worker()
    assert default.changes == {"r0": "added"} and "other folders are: second" in default.summary
    second = runner.worker(context={"vars.IRIS_WORKER_FOLDER": "second"})
    assert (second.is_green, second.changes, second.annotations("")) == (True, {}, [])
    assert sum(path.stat().st_size for path in second.workspace.glob("git/**/*")) < 200_000
    wrong = runner.worker(context={"vars.IRIS_WORKER_FOLDER": "a b"})
    assert "IRIS_WORKER_FOLDER" in wrong.errors[0]


@pytest.mark.parametrize(
    ("repository", "token"),
    [("Acme/copy", TOKEN), ("acme/caller", JOB_TOKEN), ("acme-tools/copy", JOB_TOKEN)],
    ids=["of the organization", "the caller", "of another owner"],
)
def test_it_checks_a_private_copy_out_with_the_apps_token(runner, repository, token):
    night = runner.worker(context={"job.workflow_repository": repository}, broken="setup-python")
    assert night.given_to["checkout"]["token"] == token


def test_a_bad_setting_is_named_and_no_empty_artifact_is_uploaded(runner):
    night = runner.worker("reader: htp%0A::error::x")
    (error,) = night.annotations("")
    assert "reader must be git or http, not 'htp%250A" in error and "IRIS_WORKER_CONFIG" in error
    assert (night.is_green, night.artifact) == (False, {})


def test_an_incomplete_cycle_is_red_with_a_remedy_for_actions_and_is_still_kept(acme, runner):
    acme.fault = on_pages(json_reply({"errors": [{"type": "FORBIDDEN", "message": "no"}]}))
    night = runner.worker("parallelism: 2")
    (error,) = night.annotations("error")
    assert "Contents: read" in error and "GH_TOKEN" not in error
    assert night.records("snapshot.jsonl")[-1]["complete"] is False
    assert "**Not whole:**" in night.summary


def test_a_token_that_cannot_be_minted_gets_its_remedy(runner):
    (error,) = runner.worker(broken="create-github-app-token").annotations("error")
    assert "App is installed" in error and "IP allow list" in error


def test_a_cancel_of_the_step_reaches_the_runner(acme, runner):
    def cancel(each, run):
        if each is CYCLE:
            acme.wait_for_reads("r0")
            run.process.send_signal(signal.SIGINT)

    acme.fill(1).fault = on_reads(STALL, "r0")
    night = runner.worker(during=cancel)
    assert night.records("snapshot.jsonl")[-1]["failures"][0]["reason"] == "unfinished"
