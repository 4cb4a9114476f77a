"""Plays a workflow's job: its conditions, expressions and scripts, in their order.

It lets `make test` cover the workflows without act, and knows only the expressions that they use.
So put new logic in Python, and not in a workflow. Actions are stood in for, and the steps that
install are taken as done. `make nights` plays whole workflows under act.
"""

import json
import re
import shutil
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import yaml

from tests.support.harness import ROOT
from tests.support.standin.github import TOKEN

PATH = ROOT / ".github" / "workflows" / "iris-ingestion-worker.yml"


def load(path):
    return yaml.load(path.read_text(), yaml.BaseLoader)  # All text, so that `on` stays `on`.


WORKFLOW = load(PATH)
(JOB,) = WORKFLOW["jobs"].values()
STEPS = JOB["steps"]
ANALYSIS_JOB = load(ROOT / "examples" / "analysis.yml")["jobs"]["analyze"]
CALLER_JOB = load(ROOT / "examples" / "caller.yml")["jobs"]["work"]
SERVER_JOB = load(ROOT / "examples" / "enterprise-server.yml")["jobs"]["cycle"]


def step(word, steps=STEPS):
    (found,) = (step for step in steps if word in step.get("uses", "") + step.get("run", ""))
    return found


def steps_from(word, job):
    return job["steps"][job["steps"].index(step(word, job["steps"])) :]


@dataclass
class JobRun:
    workspace: Path
    context: dict
    variables: dict = field(default_factory=dict)  # They override those of every step.
    is_green: bool = True
    log: str = ""
    obeyed_log: str = ""  # Without what follows `stop-commands` in a step.
    artifact: dict = field(default_factory=dict)

    def evaluate(self, expression):
        python = re.sub(r"[a-z]+\.[\w.-]+", lambda m: repr(self.context.get(m[0], "")), expression)
        python = python.replace("&&", " and ").replace("||", " or ")
        functions = {
            "always": lambda: True,
            "success": lambda: self.is_green,
            "failure": lambda: not self.is_green,
        }
        return eval(python, functions)

    def expand(self, values):
        def as_text(match):
            value = self.evaluate(match[1])
            return str(value).lower() if isinstance(value, bool) else value

        return {key: re.sub(r"\$\{\{ (.*?) }}", as_text, value) for key, value in values.items()}

    @property
    def outputs(self):
        for name, value in self.expand(JOB["outputs"]).items():
            self.context[f"jobs.cycle.outputs.{name}"] = value
        declared = WORKFLOW["on"]["workflow_call"]["outputs"]
        return self.expand({name: output["value"] for name, output in declared.items()})

    @property
    def summary(self):
        return (self.workspace / ".summary").read_text()

    def records(self, name):
        return list(map(json.loads, self.artifact[name].splitlines()))

    @property
    def changes(self):
        return {record["repository"]: record["change"] for record in self.records("changes.jsonl")}

    def annotations(self, kind):
        return re.findall(rf"^::{kind}.*?::(.*)", self.obeyed_log, re.M)


class Runner:
    """Plays the jobs of one repository, which share a cache.

    Each job takes two options. `during(step, run)` may disturb a script. `broken` is a part of the
    name or of the action of a step that fails.
    """

    def __init__(self, acme, folder, scripts=ROOT / "scripts"):
        self.acme, self.folder, self.scripts = acme, folder, scripts
        self.cache = {}  # The oldest entry comes first.
        self.runs = 0

    def play(self, config="", *, caller="nightly.yml", organization="", **options):
        """Plays the worker."""
        job = self._first_job(config)
        job.context["inputs.organization"] = organization
        ref = f"acme/caller/.github/workflows/{caller}@refs/heads/a@b/{self.runs}"
        job.variables["GITHUB_WORKFLOW_REF"] = ref
        return self._steps(job, steps_from("create-github-app-token", JOB), **options)

    def play_on_enterprise_server(self, event, **options):
        """Plays examples/enterprise-server.yml."""
        job = self._first_job("parallelism: 1")
        job.variables["IRIS_ORGANIZATION"] = self.acme.organization
        job.context["github.event_name"] = event
        job.context |= {f"env.{name}": text for name, text in job.expand(SERVER_JOB["env"]).items()}
        (job.workspace / ".venv").symlink_to(sys.prefix)
        return self._steps(job, steps_from("create-github-app-token", SERVER_JOB), **options)

    def work(self, worker, **options):
        """Plays the second job of examples/caller.yml, after that run of the worker."""
        return self._steps(self._second_job(worker), CALLER_JOB["steps"], **options)

    def analyze(self, worker, *, redo="", during=None, broken=None, **variables):
        """Plays the second job of examples/analysis.yml, after that run of the worker."""
        job = self._second_job(worker)
        job.context["inputs.redo"] = redo
        job.variables = variables
        return self._steps(job, steps_from("download-artifact", ANALYSIS_JOB), during, broken)

    def _first_job(self, config):
        self.runs += 1
        context = {
            "github.repository_owner": self.acme.organization,
            "github.run_id": str(self.runs),
            "github.run_attempt": "1",
            "github.server_url": self.acme.url,
            "job.workflow_repository": "acme/iris-batch",
            "job.workflow_sha": "abc",
            "vars.IRIS_WORKER_CONFIG": config,
            "steps.guard.outcome": "success",
            "steps.token.outputs.token": TOKEN,
        }
        job = JobRun(Path(tempfile.mkdtemp(dir=self.folder)), context)
        (job.workspace / "scripts").symlink_to(self.scripts)
        return job

    def _second_job(self, worker):
        context = {f"needs.snapshot.outputs.{name}": text for name, text in worker.outputs.items()}
        context["runner.temp"] = tempfile.mkdtemp(dir=self.folder)
        workspace = Path(tempfile.mkdtemp(dir=self.folder))
        return JobRun(workspace, worker.context | context, artifact=worker.artifact)

    def _steps(self, job, steps, during=None, broken=None):
        for each in steps:
            if not job.evaluate(each.get("if", "success()")):
                outcome = "skipped"
            elif broken and broken in each["name"] + each.get("uses", ""):
                outcome = "failure"
            elif "run" in each:
                outcome = self._script(job, each, during)
            else:
                outcome = self._action(job, each)
            job.context[f"steps.{each.get('id')}.outcome"] = outcome
            if outcome == "failure":
                job.is_green = False
        return job

    def _script(self, job, each, during):
        output = job.workspace / ".output"
        output.write_text("")
        env = {"GH_TOKEN": None, "IRIS_ORGANIZATION": None, **job.expand(each.get("env", {}))}
        env |= {"GITHUB_OUTPUT": output, "GITHUB_STEP_SUMMARY": job.workspace / ".summary"}
        program = ["bash", "-ec", each["run"]]
        run = self.acme.start(program=program, env=env | job.variables, cwd=job.workspace)
        if during:
            during(each, run)
        result = run.finish()
        job.log += result.stdout + result.stderr
        job.obeyed_log += (result.stdout + result.stderr).partition("::stop-commands::")[0]
        for name, value in (line.split("=", 1) for line in output.read_text().splitlines()):
            job.context[f"steps.{each['id']}.outputs.{name}"] = value
        return "failure" if result.status else "success"

    def _action(self, job, each):
        uses, given = each["uses"], job.expand(each["with"])
        paths = [job.workspace / name for name in given.get("path", "").split()]
        if "upload-artifact" in uses:
            files = [file for path in paths for file in (path, *path.rglob("*")) if file.is_file()]
            assert files or given["if-no-files-found"] == "ignore"
            job.artifact = {file.name: file.read_text() for file in files}
            job.context["artifact"] = given["name"]
        elif "download-artifact" in uses:
            assert given["name"] == job.context["artifact"]
            for name, text in job.artifact.items():
                (job.workspace / name).write_text(text)
        elif "cache/save" in uses:
            taken = [key.lower() for key, path in self.cache if path == given["path"]]
            assert given["key"].lower() not in taken and "," not in given["key"]
            self.cache[given["key"], given["path"]] = paths[0]
        elif "cache/restore" in uses:
            key = self._restore(given, paths[0])
            job.context[f"steps.{each.get('id')}.outputs.cache-matched-key"] = key
            if not key and given.get("fail-on-cache-miss") == "true":
                return "failure"
        return "success"

    def _restore(self, given, target):
        """Returns the key as it was saved. Letter case counts in the path, but not in the key."""
        for prefix in (given["key"], *given["restore-keys"].split()):
            for (key, path), saved in reversed(self.cache.items()):
                if key.lower().startswith(prefix.lower()) and path == given["path"]:
                    shutil.copy(saved, target)
                    return key
        return ""
