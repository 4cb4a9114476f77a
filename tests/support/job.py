"""Plays action.yml, the worker and the examples: their conditions, expressions and scripts.

It lets `make test` cover them without act, and knows only the expressions that they use. Other
actions are stood in for, and the steps that install are taken as done. `make nights` uses act.
"""

import json
import re
import shlex
import shutil
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import yaml

from tests.support import harness
from tests.support.harness import ROOT
from tests.support.standin.app import APP_ID, key
from tests.support.standin.caller import JOB_TOKEN, CallerRepository
from tests.support.standin.github import TOKEN

PATH = ROOT / ".github" / "workflows" / "iris-ingestion-worker.yml"


def load(path):
    return yaml.load(path.read_text(), yaml.BaseLoader)  # All text, so that `on` stays `on`.


ACTION = load(ROOT / "action.yml")
WORKFLOW = load(PATH)
(JOB,) = WORKFLOW["jobs"].values()
STEPS = JOB["steps"]


def step(word, steps=STEPS):
    (found,) = (step for step in steps if word in step.get("uses", "") + step.get("run", ""))
    return found


def event_of(*, is_private=True):
    return {"repository": {"private": is_private, "default_branch": "main"}}


class RunnerDied(Exception):
    """A test's `during` raises it, so that no further step runs."""


@dataclass
class JobRun:
    workspace: Path
    context: dict
    variables: dict  # Every step gets them.
    is_green: bool = True
    log: str = ""
    outputs: dict = field(default_factory=dict)
    artifact: dict = field(default_factory=dict)
    given_to: dict = field(default_factory=dict)  # The inputs of each other action, by its name.

    def evaluate(self, expression):
        def in_python(found):
            if found[0].startswith("'"):
                return found[0]
            operators = {"&&": " and ", "||": " or ", "!": " not "}
            return operators.get(found[0]) or repr(self.context.get(found[0], ""))

        python = re.sub(r"'[^']*'|&&|\|\||!(?!=)|[a-z]+\.[\w.-]+", in_python, expression)
        functions = {
            "always": lambda: True,
            "success": lambda: self.is_green,
            "failure": lambda: not self.is_green,
            "format": str.format,
            "startsWith": lambda text, start: text.lower().startswith(start.lower()),
        }
        return eval(python.strip(), functions)

    def should_run(self, each):
        condition = each.get("if", "success()")
        has_status = re.search(r"(always|success|failure)\(", condition)
        return self.evaluate(condition) and (has_status or self.is_green)

    def expand(self, values):
        def as_text(match):
            value = self.evaluate(match[1])
            return str(value).lower() if isinstance(value, bool) else value

        return {key: re.sub(r"\$\{\{ (.*?) }}", as_text, value) for key, value in values.items()}

    @property
    def summary(self):
        return Path(self.variables["GITHUB_STEP_SUMMARY"]).read_text()

    def records(self, name):
        return list(map(json.loads, self.artifact[name].splitlines()))

    @property
    def changes(self):
        text = self.artifact.get("changes.jsonl") or ""
        if "changes" in self.outputs:
            text = Path(self.outputs["changes"]).read_text()
        return {each["repository"]: each["change"] for each in map(json.loads, text.splitlines())}

    def annotations(self, kind):
        return re.findall(rf"^::{kind}.*?::(.*)", self.log, re.M)

    @property
    def errors(self):
        return self.annotations("error")


class Runner:
    """Plays the runs of the calling repository.

    A run takes the options of `new_job`, and two more. `during(step, run)` may disturb a script.
    `broken` is a part of the name of another action, which then fails.
    """

    def __init__(self, acme, folder):
        self.acme, self.folder = acme, folder
        self.caller = acme.caller = CallerRepository(folder / "caller")
        self.runs = 0

    def new_job(self, *, event="workflow_dispatch", is_private=True, context=None, env=None):
        self.runs += 1
        workspace, temp = (Path(tempfile.mkdtemp(dir=self.folder)) for _ in range(2))
        (temp / "event.json").write_text(json.dumps(event_of(is_private=is_private)))
        owner = self.acme.organization
        variables = {
            "GH_TOKEN": None,
            "IRIS_ORGANIZATION": None,
            "GITHUB_ACTION_PATH": ROOT,
            "GITHUB_EVENT_NAME": event,
            "GITHUB_EVENT_PATH": temp / "event.json",
            "GITHUB_JOB": "analyze",
            "GITHUB_REF": "refs/heads/main",
            "GITHUB_REPOSITORY": f"{owner}/caller",
            "GITHUB_REPOSITORY_OWNER": owner,
            "GITHUB_RUN_ATTEMPT": 1,
            "GITHUB_RUN_ID": self.runs,
            "GITHUB_WORKFLOW_REF": f"{owner}/caller/.github/workflows/nightly.yml@refs/heads/main",
            "GITHUB_WORKSPACE": workspace,
            "RUNNER_TEMP": temp,
            **{f"GITHUB_{name}": temp / name for name in ("ENV", "PATH", "STATE", "OUTPUT")},
            "GITHUB_STEP_SUMMARY": temp / "summary",
        }
        context = {
            "github.event_name": event,
            "github.event.repository.private": is_private,
            "github.repository": f"{owner}/caller",
            "github.repository_owner": owner,
            "github.token": JOB_TOKEN,
            "github.workspace": str(workspace),
            "job.workflow_repository": f"{owner}/iris-batch",
            "job.workflow_sha": "abc",
            "vars.IRIS_WORKER_APP_ID": APP_ID,
            "vars.IRIS_WORKER_CONFIG": "parallelism: 2",
            **(context or {}),
        }
        return JobRun(workspace, context, variables | (env or {}))

    def action(self, inputs, job=None, *, during=None, **options):
        """Plays action.yml as one step of the job, or of a new one."""
        job = job or self.new_job(**options)
        assert inputs.keys() <= ACTION["inputs"].keys()
        temp = Path(tempfile.mkdtemp(dir=job.variables["RUNNER_TEMP"]))
        write_python(temp / "venv" / "bin")
        defaults = {name: each.get("default", "") for name, each in ACTION["inputs"].items()}
        outer_context = job.context
        job.context = {"github.token": JOB_TOKEN, "steps.install.outputs.temp": str(temp)}
        job.context |= {f"inputs.{name}": text for name, text in (defaults | inputs).items()}
        self._steps(job, ACTION["runs"]["steps"][1:], during)
        job.outputs = job.expand({name: each["value"] for name, each in ACTION["outputs"].items()})
        job.context = outer_context
        return job

    def worker(self, config="parallelism: 2", *, during=None, broken=None, **options):
        job = self.new_job(**options)
        job.context |= {"vars.IRIS_WORKER_CONFIG": config, "steps.token.outputs.token": TOKEN}
        check_out_scripts(job.workspace)
        python = write_python(job.variables["RUNNER_TEMP"] / "bin")
        job.variables["PATH"] = f"{python.parent}:{harness.environment(None)['PATH']}"
        installing = (step("pip install ."), step("rev-parse HEAD"))
        self._steps(job, [each for each in STEPS if each not in installing], during, broken)
        for name, value in job.expand(JOB["outputs"]).items():
            job.context[f"jobs.cycle.outputs.{name}"] = value
        declared = WORKFLOW["on"]["workflow_call"]["outputs"]
        job.outputs = job.expand({name: output["value"] for name, output in declared.items()})
        return job

    def example(self, file, *, after=None, restored=None, during=None, **options):
        """Plays the last job of that example.

        `after` is the run of the worker that it needs, and `restored` a baseline from the cache.
        """
        job = self.new_job(**options)
        job.context["secrets.IRIS_WORKER_APP_KEY"] = key()
        if restored:
            shutil.copy(restored, job.workspace / "baseline.jsonl")
        if after:
            job.context |= {f"needs.snapshot.outputs.{k}": v for k, v in after.outputs.items()}
            job.artifact, job.given_to = after.artifact, after.given_to
        *_, last_job = load(ROOT / "examples" / file)["jobs"].values()
        try:
            self._steps(job, last_job["steps"], during)
        except RunnerDied:
            job.is_green = False
        return job

    def _steps(self, job, steps, during=None, broken=None):
        for each in steps:
            if not job.should_run(each):
                outcome = "skipped"
            elif "run" in each:
                outcome = self._script(job, each, during)
            elif broken and broken in each["uses"]:
                outcome = "failure"
            else:
                outcome = self._use(job, each["uses"], job.expand(each["with"]), during)
            job.context[f"steps.{each.get('id')}.outcome"] = outcome
            if outcome == "failure":
                job.is_green = False

    def _script(self, job, each, during):
        output = job.variables["GITHUB_OUTPUT"]
        output.write_text("")
        env = job.variables | job.expand(each.get("env", {}))
        run = self.acme.start(program=["bash", "-ec", each["run"]], env=env, cwd=job.workspace)
        if during:
            during(each, run)
        result = run.finish()
        job.log += result.stdout + result.stderr
        assert JOB_TOKEN[:24] not in job.log and "PRIVATE KEY" not in job.log
        for name, value in (line.split("=", 1) for line in output.read_text().splitlines()):
            job.context[f"steps.{each['id']}.outputs.{name}"] = value
        return "failure" if result.status else "success"

    def _use(self, job, uses, given, during):
        name = uses.partition("@")[0].rpartition("/")[2]
        job.given_to[name] = given
        if name == "iris-batch":
            self.action(given, job, during=during)
        elif name == "upload-artifact":
            paths = [job.workspace / path for path in given["path"].split()]
            job.artifact = {path.name: path.read_text() for path in paths if path.exists()}
            assert job.artifact
        elif name == "download-artifact":
            assert given["name"] == job.given_to["upload-artifact"]["name"]
            for file, text in job.artifact.items():
                (job.workspace / file).write_text(text)
        return "success"


def python_m(module):
    if harness.preloaded:
        return harness.preloaded.command(module)
    return [sys.executable, "-m", module]


def check_out_scripts(workspace):
    """The script finds a `python` beside it, which has short waits and obeys MOVED_SECONDS."""
    shutil.copytree(ROOT / "scripts", workspace / "scripts")
    python = workspace / ".venv" / "bin" / "python"
    python.parent.mkdir(parents=True)
    python.write_text(
        '#!/bin/sh\n[ "$1 $2" = "-m iris_batch" ] || exit 127\nshift 2\n'
        'export MOVED_SECONDS="${MOVED_SECONDS:-0}"\n'
        f'exec {shlex.join(python_m("tests.support.moved_clock"))} "$@"\n'
    )
    python.chmod(0o755)


def write_python(folder):
    """Writes a `python` that can only be started as the steps do it, and has short waits."""
    command = python_m("tests.support.quick_action")
    folder.mkdir(parents=True)
    (folder / "python").write_text(
        '#!/bin/sh\n[ "$1 $2 $3" = "-P -m iris_batch.actions" ] || exit 127\n'
        f'exec {shlex.join(command)} "$4"\n'
    )
    (folder / "python").chmod(0o755)
    return folder / "python"
