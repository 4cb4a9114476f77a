"""Plays a workflow's job: its conditions, expressions and scripts, in their order.

It lets `make test` cover the workflows without act, and knows only the expressions that they use.
So put new logic in Python, and not in a workflow. Actions are stood in for, and the steps that
install are taken as done. `make nights` plays whole workflows under act.
"""

import re
import shutil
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


def step(word, steps=STEPS):
    (found,) = (step for step in steps if word in step.get("uses", "") + step.get("run", ""))
    return found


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
        return {
            key: re.sub(r"\$\{\{ (.*?) }}", lambda m: self.evaluate(m[1]), value)
            for key, value in values.items()
        }

    @property
    def outputs(self):
        for name, value in self.expand(JOB["outputs"]).items():
            self.context[f"jobs.cycle.outputs.{name}"] = value
        declared = WORKFLOW["on"]["workflow_call"]["outputs"]
        return self.expand({name: output["value"] for name, output in declared.items()})

    @property
    def summary(self):
        return (self.workspace / ".summary").read_text()

    def annotations(self, kind):
        return re.findall(rf"^::{kind}.*?::(.*)", self.obeyed_log, re.M)


class Runner:
    """Plays the jobs of one repository, which share a cache."""

    def __init__(self, acme, folder):
        self.acme, self.folder = acme, folder
        self.cache = {}  # The oldest entry comes first.
        self.runs = 0

    def play(self, config="", *, since="", caller="nightly.yml", during=None, broken=None):
        """Plays the worker. `during(step, run)` may disturb a script. `broken` names an action."""
        self.runs += 1
        context = {
            "github.repository_owner": self.acme.organization,
            "github.run_id": str(self.runs),
            "github.run_attempt": "1",
            "vars.IRIS_WORKER_CONFIG": config,
            "vars.IRIS_WORKER_SINCE": since,
            "steps.guard.outcome": "success",
            "steps.token.outputs.token": TOKEN,
        }
        ref = f"acme/caller/.github/workflows/{caller}@refs/heads/a@b/{self.runs}"
        job = JobRun(Path(tempfile.mkdtemp(dir=self.folder)), context, {"GITHUB_WORKFLOW_REF": ref})
        (job.workspace / "scripts").symlink_to(ROOT / "scripts")
        self._steps(job, STEPS[STEPS.index(step("create-github-app-token")) :], during, broken)
        return job

    def analyze(
        self, worker, *, redo="", during=None, broken=None, example=ANALYSIS_JOB, **variables
    ):
        """Plays the second job of examples/analysis.yml, after that run of the worker."""
        outputs = {f"needs.snapshot.outputs.{name}": text for name, text in worker.outputs.items()}
        workspace = Path(tempfile.mkdtemp(dir=self.folder))
        context = {"inputs.redo": redo, "runner.temp": tempfile.mkdtemp(dir=self.folder)}
        job = JobRun(workspace, worker.context | outputs | context, variables)
        job.artifact = worker.artifact
        steps = example["steps"]
        self._steps(job, steps[steps.index(step("download-artifact", steps)) :], during, broken)
        return job

    def _steps(self, job, steps, during=None, broken=None):
        for each in steps:
            if not job.evaluate(each.get("if", "success()")):
                outcome = "skipped"
            elif "run" in each:
                outcome = self._script(job, each, during)
            elif broken and broken in each["uses"]:
                outcome = "failure"
            else:
                self._action(job, each["uses"], job.expand(each["with"]))
                outcome = "success"
            job.context[f"steps.{each.get('id')}.outcome"] = outcome
            if outcome == "failure":
                job.is_green = False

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

    def _action(self, job, uses, given):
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
            assert (given["key"], given["path"]) not in self.cache and "," not in given["key"]
            self.cache[given["key"], given["path"]] = paths[0]
        elif "cache/restore" in uses:
            self._restore(given, paths[0])

    def _restore(self, given, target):
        for prefix in (given["key"], *given["restore-keys"].split()):
            for (key, path), saved in reversed(self.cache.items()):
                if key.startswith(prefix) and path == given["path"]:
                    shutil.copy(saved, target)
                    return
