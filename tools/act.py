"""Runs an example caller under act, with a shell script in place of each action."""

import json
import os
import re
import shutil
import subprocess
import sys
import uuid
from collections import defaultdict

import yaml

from tests.support.harness import ROOT
from tests.support.job import ANALYSIS_JOB, CALLER_JOB, PATH, STEPS, load
from tests.support.standin import repos
from tests.support.standin.github import TOKEN

# Each script gets the action's inputs as variables, and keeps its state in $STAGE.
ACTIONS = {
    "checkout": """
        if [ -n "$IN_REPOSITORY" ]; then cp -r "$STAGE/worker/." "${IN_PATH:-.}"; fi
    """,
    "setup-python": f"""
        {sys.executable} -m venv --clear "$STAGE/python"
        echo "$STAGE/python/bin" >> "$GITHUB_PATH"
    """,
    "create-github-app-token": f"""
        [ "$IN_PRIVATE_KEY" = key ]
        echo token={TOKEN} >> "$GITHUB_OUTPUT"
    """,
    "cache/save": """
        # An entry is never replaced, and the letter case of a key does not count.
        mkdir -p "$STAGE/cache"
        if [ -n "$(find "$STAGE/cache" -ipath "$STAGE/cache/$IN_KEY")" ]; then exit 0; fi
        mkdir -p "$STAGE/cache/$IN_KEY"
        cp "$IN_PATH" "$STAGE/cache/$IN_KEY"
    """,
    "cache/restore": """
        # Only the second job has an artifact in $STAGE when it restores.
        if [ -d "$STAGE/artifacts" ]; then job=second; else job=first; fi
        if [ "$RESTORE_FAILS" = "$job" ]; then exit 0; fi
        mkdir -p "$STAGE/cache"
        for prefix in $IN_RESTORE_KEYS; do
          newest=$(find "$STAGE/cache" -ipath "$STAGE/cache/$prefix*" -name "$IN_PATH" \\
            -exec ls -t {} + | sed -n 1p)
          if [ -n "$newest" ]; then
            cp "$newest" .
            echo "cache-matched-key=$(dirname "${newest#"$STAGE/cache/"}")" >> "$GITHUB_OUTPUT"
            break
          fi
        done
    """,
    "upload-artifact": """
        case $IN_NAME in results-*) [ -z "$UPLOAD_FAILS" ] ;; esac
        mkdir -p "$STAGE/artifacts/$IN_NAME"
        for path in $IN_PATH; do
          if [ -e "$path" ]; then cp -r "$path" "$STAGE/artifacts/$IN_NAME"; fi
        done
    """,
    "download-artifact": 'cp "$STAGE/artifacts/$IN_NAME"/* .',
}

# The command of analysis.yml begins with these. A cancel is a SIGINT to the step's process, its
# parent. It waits a moment, so that the other repositories are done by then.
MISHAPS = (
    'echo "::error title=iris-batch::from a repository"; '
    '[ "$REPOSITORY" != "$FAILING" ]; '
    '[ "$REPOSITORY" != "$CANCELLED" ] || { sleep 3; kill -INT "$PPID"; sleep 60; }; '
)

# The work of caller.yml begins with this.
WORK_MISHAP = 'test -z "$WORK_FAILS"; '

# Both callers pass this to the worker. If it is empty, the worker takes the caller's owner.
ORGANIZATION_INPUT = "organization: ${{ vars.ORGANIZATION }}"


class Act:
    def __init__(self, stage, github_url):
        self._stage = stage
        self._github_url = github_url
        self._runs = self._attempts = 0
        self._write_repositories()
        self._action_flags = self._write_actions()

    def log(self):
        return (self._stage / "log").read_text()

    def replace_cache(self, key, baseline):
        """Leaves the cache with this one entry."""
        shutil.rmtree(self._stage / "cache")
        (self._stage / "cache" / key).mkdir(parents=True)
        shutil.copy(baseline, self._stage / "cache" / key / "baseline.jsonl")

    def run(self, file, **options):
        """Runs the caller in that file, and returns what came of it."""
        self._runs += 1
        self._attempts = 0
        return self.run_all_jobs_again(file, **options)

    def run_all_jobs_again(
        self,
        file,
        *,
        event="workflow_dispatch",
        config="",
        checkbox=None,
        organization="",
        **mishaps,
    ):
        """Starts another attempt of the last run.

        The mishaps are FAILING and CANCELLED, which name a repository, RESTORE_FAILS, which names
        the first or the second job, and UPLOAD_FAILS and WORK_FAILS.
        """
        self._attempts += 1
        shutil.rmtree(self._stage / "artifacts", ignore_errors=True)
        keys_before = self._cache_keys()
        env = {
            "STAGE": self._stage,
            **mishaps,
            "GITHUB_RUN_ID": self._runs,
            "GITHUB_RUN_ATTEMPT": self._attempts,
            "GITHUB_REPOSITORY_OWNER": "acme",
            "GITHUB_WORKFLOW_REF": f"acme/caller/.github/workflows/{file}@refs/heads/main",
            "GITHUB_SERVER_URL": self._github_url,
            "GITHUB_GRAPHQL_URL": f"{self._github_url}/api/graphql",
            "PIP_NO_INDEX": 1,
            "PIP_FIND_LINKS": self._stage / "wheels",
        }
        variables = {
            "IRIS_WORKER_APP_ID": 1,
            "IRIS_SERVER_URL": "unused",
            "IRIS_WORKER_CONFIG": config,
            "ORGANIZATION": organization,
        }
        command = ["act", event, "-W", f".github/workflows/{file}", *self._action_flags]
        command += ["-P", "ubuntu-latest=-self-hosted", "--action-offline-mode"]
        command += ["--no-cache-server", "--no-skip-checkout"]
        command += [f"--env={name}={value}" for name, value in env.items()]
        command += [f"--var={name}={value}" for name, value in variables.items()]
        command += [
            "--secret=IRIS_WORKER_APP_KEY=key",
            f"--secret=IRIS_INGEST_TOKEN={uuid.uuid4().hex}",
        ]
        if checkbox:
            command.append(f"--input={checkbox}=true")
        with open(self._stage / "log", "w") as log:
            home = {"HOME": self._stage, "PATH": os.environ["PATH"]}
            status = subprocess.call(
                command, cwd=self._stage / "caller", env=home, stdout=log, stderr=log
            )
        return self._outcome(status, keys_before)

    def _cache_keys(self):
        cache = self._stage / "cache"
        return {str(file.parent.relative_to(cache)) for file in cache.glob("**/baseline.jsonl")}

    def _outcome(self, status, keys_before):
        log = self.log()
        # act shows a command that it has obeyed with a sign, and one that it has not with a gear.
        obeyed = "\n".join(line for line in log.splitlines() if "\N{GEAR}" not in line)
        changes = [
            json.loads(line)
            for file in self._stage.glob("artifacts/*/changes.jsonl")
            for line in file.read_text().splitlines()
        ]
        titles = re.findall(r"# (\d+ repositor\w+ to clone|Nothing known|Nothing to clone)", log)
        return {
            "green": status == 0,
            "changes": {change["repository"]: change["change"] for change in changes},
            "summary": titles + re.findall(r"\*\*((?:since|because) [\w ]+)\*\*", log),
            "annotations": re.findall(r"::(warning|error) title=iris-batch::", obeyed),
            "second_job": re.findall(
                r"\| (\d+ to clone, \d+ KiB, \d+ unknown), since (the|20)", log
            ),
            "analyzed": sorted(re.findall(r"\| (\w+) has \d+ commits", log)),
            "uploaded": sorted(
                file.read_text().split()[0]
                for file in self._stage.glob("artifacts/results-*/results/*")
            ),
            "failing": re.findall(r"# .*; (\d+ failing analys\w+)", log),
            "saved": self._cache_keys() != keys_before,
            "saved_for": [key.split("/")[2] for key in self._cache_keys() - keys_before],
        }

    def _write_actions(self):
        """Returns the flags with which act finds them."""
        inputs = defaultdict(set)
        for step in [*STEPS, *ANALYSIS_JOB["steps"], *CALLER_JOB["steps"]]:
            if "uses" in step:
                inputs[step["uses"]].update(step["with"])
        flags = []
        for uses, keys in inputs.items():
            name, commit = uses.removeprefix("actions/").split("@")
            env = {
                f"IN_{key.upper().replace('-', '_')}": f"${{{{ inputs.{key} }}}}" for key in keys
            }
            script = {"id": "it", "shell": "bash", "env": env, "run": ACTIONS[name]}
            action = {
                "name": name,
                "inputs": {key: {} for key in keys},
                "outputs": {
                    output: {"value": f"${{{{ steps.it.outputs.{output} }}}}"}
                    for output in ("token", "cache-matched-key")
                },
                "runs": {"using": "composite", "steps": [script]},
            }
            folder = self._stage / "actions"
            (folder / name).mkdir(parents=True)
            (folder / name / "action.yml").write_text(yaml.dump(action))
            repository = name.partition("/")[0]
            flags.append(f"--local-repository=actions/{repository}@{commit}={folder / repository}")
        return flags

    def _write_repositories(self):
        worker, caller = self._stage / "worker", self._stage / "caller"
        ignored = shutil.ignore_patterns(".*", "build", "*.egg-info", "__pycache__")
        shutil.copytree(ROOT, worker, ignore=ignored)
        workflows = caller / ".github" / "workflows"
        workflows.mkdir(parents=True)
        # act has no job.workflow_*, and no server to fetch the called workflow from.
        (workflows / PATH.name).write_text(re.sub(r"job\.workflow_\w+", "'act'", PATH.read_text()))
        for file in ("caller.yml", "analysis.yml"):
            example = ROOT / "examples" / file
            pinned = load(example)["jobs"]["snapshot"]["uses"]
            text = example.read_text().replace(pinned, f"./.github/workflows/{PATH.name}")
            text = text.replace("      app-id:", f"      {ORGANIZATION_INPUT}\n      app-id:")
            text = text.replace("commits=$(", f"{MISHAPS}commits=$(")
            text = text.replace('echo "$TO_CLONE', f'{WORK_MISHAP}echo "$TO_CLONE')
            # Unlike a runner, act gives each step a terminal, where foreach would draw its bar.
            text = text.replace("exec iris-batch foreach", "exec iris-batch foreach --quiet")
            (workflows / file).write_text(text)
        author = ["-c", "user.name=caller", "-c", "user.email=caller@example.invalid"]
        repos.git(caller, "init")
        repos.git(caller, *author, "commit", "--allow-empty", "-m", "empty")
        repos.git(caller, "remote", "add", "origin", "https://github.com/acme/caller")
        shutil.copytree(caller / ".git", worker / ".git")
