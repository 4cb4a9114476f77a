"""Plays the reusable workflow's job: its conditions, expressions and scripts, in their order.

Actions are stood in for, and the steps before the token are taken as done. `make nights` plays the
whole of it, and the caller, under act.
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


def step(word):
    (found,) = (step for step in STEPS if word in step.get("uses", "") + step.get("run", ""))
    return found


@dataclass
class Night:
    workspace: Path
    context: dict
    is_green: bool = True
    log: str = ""
    artifact: dict = field(default_factory=dict)

    def evaluate(self, expression):
        python = re.sub(r"[a-z]+\.[\w.-]+", lambda m: repr(self.context.get(m[0], "")), expression)
        python = python.replace("&&", " and ").replace("||", " or ")
        return eval(python, {"always": lambda: True, "failure": lambda: not self.is_green})

    def expand(self, values):
        return {
            key: re.sub(r"\$\{\{ (.*?) }}", lambda m: self.evaluate(m[1]), value)
            for key, value in values.items()
        }

    @property
    def outputs(self):
        self.context |= {
            f"jobs.cycle.outputs.{k}": v for k, v in self.expand(JOB["outputs"]).items()
        }
        declared = WORKFLOW["on"]["workflow_call"]["outputs"]
        return self.expand({name: output["value"] for name, output in declared.items()})

    @property
    def summary(self):
        return (self.workspace / ".summary").read_text()

    def annotations(self, kind):
        return re.findall(rf"^::{kind}.*?::(.*)", self.log, re.M)


class Runner:
    """`during(step, run)` may disturb a script. `broken` names an action that fails."""

    def __init__(self, acme, folder):
        self.acme, self.folder, self.cache, self.runs = acme, folder, {}, 0

    def play(self, config="", during=lambda step, run: None, broken="nothing"):
        self.runs += 1
        context = {"github.repository_owner": "acme", "vars.IRIS_WORKER_CONFIG": config}
        context |= {"github.run_id": str(self.runs), "github.run_attempt": "1"}
        context |= {"steps.guard.outcome": "success", "steps.token.outputs.token": TOKEN}
        night = Night(Path(tempfile.mkdtemp(dir=self.folder)), context)
        (night.workspace / "scripts").symlink_to(ROOT / "scripts")
        for each in STEPS[STEPS.index(step("create-github-app-token")) :]:
            outcome = "skipped"
            if night.evaluate(each["if"]) if "if" in each else night.is_green:
                if "run" in each:
                    is_good = self._script(night, each, during)
                elif is_good := broken not in each["uses"]:
                    self._action(night, each["uses"], night.expand(each["with"]))
                outcome = "success" if is_good else "failure"
                night.is_green &= is_good
            context[f"steps.{each.get('id')}.outcome"] = outcome
        return night

    def _script(self, night, each, during):
        output = night.workspace / ".output"
        output.write_text("")
        env = {"GH_TOKEN": None, "IRIS_ORGANIZATION": None, **night.expand(each.get("env", {}))}
        env |= {"GITHUB_OUTPUT": output, "GITHUB_STEP_SUMMARY": night.workspace / ".summary"}
        run = self.acme.start(program=["bash", "-ec", each["run"]], env=env, cwd=night.workspace)
        during(each, run)
        result = run.finish()
        night.log += result.stdout + result.stderr
        for name, value in (line.split("=", 1) for line in output.read_text().splitlines()):
            night.context[f"steps.{each['id']}.outputs.{name}"] = value
        return result.status == 0

    def _action(self, night, uses, given):
        paths = [night.workspace / name for name in given.get("path", "").split()]
        if "upload-artifact" in uses:
            night.artifact = {path.name: path.read_text() for path in paths if path.exists()}
        elif "cache/save" in uses:
            assert (given["key"], given["path"]) not in self.cache
            self.cache[given["key"], given["path"]] = paths[0]
        elif "cache/restore" in uses:
            for (key, path), saved in self.cache.items():
                if key.startswith(given["restore-keys"]) and path == given["path"]:
                    shutil.copy(saved, paths[0])
