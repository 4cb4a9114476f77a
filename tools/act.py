"""Runs an example under act. The action is real, and scripts stand in for the others."""

import contextlib
import json
import os
import re
import shutil
import subprocess
import sys
import uuid
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import psutil
import yaml

from tests.support.harness import ROOT, wait_for
from tests.support.job import PATH, STEPS, event_of, load
from tests.support.standin import repos
from tests.support.standin.app import APP_ID, key
from tests.support.standin.caller import JOB_TOKEN
from tests.support.standin.github import TOKEN

PIN = f"OWNER/iris-batch@{'0' * 40}"

# Each script gets the action's inputs as variables, and keeps its state in $STAGE.
STAND_INS = {
    "checkout": f"""
        [ "$IN_TOKEN" = {TOKEN} ] # The copy is private, so only the App can read it.
        cp -r "$STAGE/iris-batch/." .
        cp -r "$STAGE/workspace/.git" .
        chmod -x scripts/iris-cycle.sh # As if it had been committed from Windows.
    """,
    "setup-python": f"""
        {sys.executable} -m venv --clear "$STAGE/python"
        echo "$STAGE/python/bin" >> "$GITHUB_PATH"
    """,
    "create-github-app-token": f'echo token={TOKEN} >> "$GITHUB_OUTPUT"',
    "upload-artifact": """
        mkdir -p "$STAGE/artifacts/$IN_NAME"
        for path in $IN_PATH; do
          if [ -e "$path" ]; then cp "$path" "$STAGE/artifacts/$IN_NAME"; fi
        done
    """,
    "download-artifact": 'cp "$STAGE/artifacts/$IN_NAME"/* .',
}

# Python imports this at its start.
MOVED_CLOCK = """
import datetime, os
class MovedClock(datetime.datetime):
    @classmethod
    def now(cls, tz=None):
        return super().now(tz) + datetime.timedelta(seconds=float(os.environ["MOVED_SECONDS"]))
if "MOVED_SECONDS" in os.environ:
    datetime.datetime = MovedClock
"""


@dataclass(frozen=True)
class Outcome:
    is_green: bool
    log: str
    changes: dict  # From the worker's artifact.

    @property
    def errors(self):
        return re.findall(r"::error(?: title=iris-batch)?::(.*)", self._commands())

    def _commands(self):
        """act shows the commands that it has obeyed without the bar of ordinary output."""
        return "\n".join(line for line in self.log.splitlines() if "]   | " not in line)


class Act:
    def __init__(self, stage, github_url):
        self._stage = stage
        self._github_url = github_url
        self._runs = 0
        self.workflows = stage / "workspace" / ".github" / "workflows"
        self._write_repositories()
        self._flags = [f"--local-repository={PIN}={stage / 'iris-batch'}", *self._write_stand_ins()]
        (stage / "clock").mkdir()
        (stage / "clock" / "sitecustomize.py").write_text(MOVED_CLOCK)

    def run(self, file, env=None, form=None, *, config="", is_private=True, dies_at=None):
        """Runs the example by hand if there is a `form`. The runner dies once `dies_at` exists."""
        self._runs += 1
        shutil.rmtree(self._stage / "artifacts", ignore_errors=True)
        event = event_of(is_private=is_private) | {"inputs": form or {}}
        (self._stage / "event.json").write_text(json.dumps(event))
        env = {
            "STAGE": self._stage,
            "GITHUB_RUN_ID": self._runs,
            "GITHUB_WORKFLOW_REF": f"acme/caller/.github/workflows/{file}@refs/heads/main",
            "GITHUB_SERVER_URL": self._github_url,
            "GITHUB_GRAPHQL_URL": f"{self._github_url}/api/graphql",
            "PIP_NO_INDEX": 1,
            "PIP_FIND_LINKS": self._stage / "wheels",
            "PYTHONPATH": self._stage / "clock",
            **(env or {}),
        }
        variables = {"IRIS_WORKER_APP_ID": APP_ID, "IRIS_SERVER_URL": "unused"}
        variables["IRIS_WORKER_CONFIG"] = config
        secrets = {"IRIS_WORKER_APP_KEY": key(), "IRIS_INGEST_TOKEN": uuid.uuid4().hex}
        secrets["GITHUB_TOKEN"] = JOB_TOKEN

        command = ["act", "schedule" if form is None else "workflow_dispatch", *self._flags]
        command += ["-W", f".github/workflows/{file}", "-e", self._stage / "event.json"]
        command += ["-P", "ubuntu-latest=-self-hosted", "--action-offline-mode"]
        command += ["--no-cache-server", "--no-skip-checkout"]
        command += [f"--env={name}={value}" for name, value in env.items()]
        command += [f"--var={name}={value}" for name, value in variables.items()]
        command += [f"--secret={name}={value}" for name, value in secrets.items()]
        status = self._call(command, dies_at)

        changes = self._stage.glob("artifacts/*/changes.jsonl")
        records = [json.loads(line) for file in changes for line in file.read_text().splitlines()]
        changes = {record["repository"]: record["change"] for record in records}
        return Outcome(status == 0, (self._stage / "log").read_text(), changes)

    def _call(self, command, dies_at):
        env = {"HOME": self._stage, "PATH": os.environ["PATH"]}
        with open(self._stage / "log", "w") as log:
            act = psutil.Popen(
                command,
                cwd=self._stage / "workspace",
                env=env,
                stdout=log,
                stderr=subprocess.STDOUT,
            )
        if dies_at:
            wait_for(dies_at.exists, seconds=300)
            for process in [act, *act.children(recursive=True)]:
                with contextlib.suppress(psutil.Error):
                    process.kill()
        return act.wait()

    def _write_stand_ins(self):
        """Returns the flags with which act finds them."""
        inputs = defaultdict(set)
        for step in [*STEPS, *load(ROOT / "examples" / "caller.yml")["jobs"]["work"]["steps"]]:
            if step.get("uses", "").startswith("actions/"):
                inputs[step["uses"]].update(step["with"])
        return [self.write_stand_in(uses, keys) for uses, keys in inputs.items()]

    def write_stand_in(self, uses, keys):
        name = uses.removeprefix("actions/").partition("@")[0]
        env = {f"IN_{key.upper().replace('-', '_')}": f"${{{{ inputs.{key} }}}}" for key in keys}
        script = {"id": "it", "shell": "bash", "env": env, "run": STAND_INS[name]}
        action = {
            "name": name,
            "inputs": {key: {} for key in keys},
            "outputs": {"token": {"value": "${{ steps.it.outputs.token }}"}},
            "runs": {"using": "composite", "steps": [script]},
        }
        folder = self._stage / "actions" / name
        folder.mkdir(parents=True)
        (folder / "action.yml").write_text(yaml.dump(action))
        return f"--local-repository={uses}={folder}"

    def _write_repositories(self):
        ignored = shutil.ignore_patterns(".*", "build", "*.egg-info", "__pycache__")
        shutil.copytree(ROOT, self._stage / "iris-batch", ignore=ignored)
        self.workflows.mkdir(parents=True)
        # act has no job.workflow_*, and no server to fetch the called workflow from.
        worker = re.sub(r"job\.workflow_(repository|sha)\b", "'acme/iris-batch'", PATH.read_text())
        (self.workflows / PATH.name).write_text(worker)
        for example in Path(ROOT, "examples").glob("*.yml"):
            text = re.sub(r"OWNER/iris-batch(/\.github/\S+)@0+", r".\1", example.read_text())
            (self.workflows / example.name).write_text(text)
        workspace = self._stage / "workspace"
        author = ["-c", "user.name=caller", "-c", "user.email=caller@example.invalid"]
        repos.git(workspace, "init", "--initial-branch=main")
        repos.git(workspace, *author, "commit", "--allow-empty", "-m", "empty")
        repos.git(workspace, "remote", "add", "origin", "https://github.com/acme/caller")
