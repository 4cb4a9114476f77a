"""`make nights`: four nights of the example caller under act, against the stand-in.

It needs Linux, act, jq and ip. act looks for a route to the outside as it starts, so the nights
are played in a network namespace that has loopback alone.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import yaml

from tests.support.acme import on_reads
from tests.support.harness import ROOT
from tests.support.job import PATH, STEPS, load
from tests.support.standin import repos
from tests.support.standin.github import TOKEN, GitHub
from tests.support.standin.wire import Reply

# A script for each action. It gets each input as a variable, and keeps its state in $STAGE.
ACTIONS = {
    "checkout": 'cp -r "$STAGE/worker/." .',
    "setup-python": f"""
        {sys.executable} -m venv "$STAGE/python"
        echo "$STAGE/python/bin" >> "$GITHUB_PATH"
    """,
    "create-github-app-token": f"""
        [ "$IN_PRIVATE_KEY" = key ]
        echo token={TOKEN} >> "$GITHUB_OUTPUT"
    """,
    "cache/save": 'mkdir -p "$STAGE/cache/$IN_KEY"; cp -n "$IN_PATH" "$STAGE/cache/$IN_KEY"',
    "cache/restore": """
        for entry in "$STAGE/cache/$IN_RESTORE_KEYS"*/"$IN_PATH"; do cp "$entry" . || :; done
    """,
    "upload-artifact": 'mkdir "$STAGE/artifact"; cp $IN_PATH "$STAGE/artifact"',
}


def write_actions(stage):
    """Returns act's flags for them."""
    flags = []
    for step in (step for step in STEPS if "uses" in step):
        name, commit = step["uses"].removeprefix("actions/").split("@")
        env = {f"IN_{k.upper().replace('-', '_')}": f"${{{{ inputs.{k} }}}}" for k in step["with"]}
        script = {"id": "it", "shell": "bash", "env": env, "run": ACTIONS[name]}
        action = {
            "name": name,
            "inputs": {key: {} for key in step["with"]},
            "outputs": {"token": {"value": "${{ steps.it.outputs.token }}"}},
            "runs": {"using": "composite", "steps": [script]},
        }
        (stage / "actions" / name).mkdir(parents=True)
        (stage / "actions" / name / "action.yml").write_text(yaml.dump(action))
        repository = name.partition("/")[0]
        flags.append(
            f"--local-repository=actions/{repository}@{commit}={stage}/actions/{repository}"
        )
    return flags


def write_repositories(stage):
    ignored = shutil.ignore_patterns(".*", "build", "*.egg-info", "__pycache__")
    shutil.copytree(ROOT, stage / "worker", ignore=ignored)
    workflows = stage / "caller" / ".github" / "workflows"
    workflows.mkdir(parents=True)
    # act has no job.workflow_*, and no server to fetch the called workflow from.
    (workflows / PATH.name).write_text(re.sub(r"job\.workflow_\w+", "'act'", PATH.read_text()))
    caller = ROOT / "examples" / "caller.yml"
    pinned = load(caller)["jobs"]["snapshot"]["uses"]
    local = caller.read_text().replace(pinned, f"./.github/workflows/{PATH.name}")
    (workflows / "caller.yml").write_text(local)
    author = ["-c", "user.name=caller", "-c", "user.email=caller@example.invalid"]
    repos.git(stage / "caller", "init")
    repos.git(stage / "caller", *author, "commit", "--allow-empty", "-m", "empty")
    repos.git(stage / "caller", "remote", "add", "origin", "https://github.com/acme/caller")
    shutil.copytree(stage / "caller" / ".git", stage / "worker" / ".git")


def play(stage, github, flags, number, config):
    """What a night came to."""
    for name in ("artifact", "python"):
        shutil.rmtree(stage / name, ignore_errors=True)
    env = {"STAGE": stage, "GITHUB_RUN_ID": number, "GITHUB_REPOSITORY_OWNER": "acme"}
    env |= {"GITHUB_SERVER_URL": github.url, "GITHUB_GRAPHQL_URL": f"{github.url}/api/graphql"}
    env |= {"PIP_NO_INDEX": 1, "PIP_FIND_LINKS": stage / "wheels"}
    command = ["act", "workflow_dispatch", "-W", ".github/workflows/caller.yml", *flags]
    command += ["-P", "ubuntu-latest=-self-hosted", "--action-offline-mode", "--no-cache-server"]
    command += ["--no-skip-checkout", "--var=IRIS_WORKER_APP_ID=1", "--var=IRIS_SERVER_URL=unused"]
    command += [f"--var=IRIS_WORKER_CONFIG={config}", *(f"--env={k}={v}" for k, v in env.items())]
    command += ["--secret=IRIS_WORKER_APP_KEY=key", "--secret=IRIS_INGEST_TOKEN=unused"]
    with open(stage / "log", "w") as log:
        home = {"HOME": stage, "PATH": os.environ["PATH"]}
        status = subprocess.call(command, cwd=stage / "caller", env=home, stdout=log, stderr=log)
    text, changes = (stage / "log").read_text(), stage / "artifact" / "changes.jsonl"
    lines = map(json.loads, changes.read_text().splitlines() if changes.exists() else [])
    return {
        "green": status == 0,
        "changes": {line["repository"]: line["change"] for line in lines},
        "summary": re.findall(r"# (\d+ repositor\w+ to clone|Nothing)", text),
        "annotations": re.findall(r"::(warning|error) title=iris-batch::", text),
        "clone": re.findall(r"\| (\d+ to clone, \d+ KiB, \d+ unknown), since (the|\d\d)", text),
    }


def play_all(stage):
    write_repositories(stage)
    flags, numbers = write_actions(stage), iter(range(1, 10))

    def night(story, config="", **expected):
        got = play(stage, github, flags, next(numbers), config)
        print(f"{story}: {got}", flush=True)
        if got != expected:
            sys.exit(f"{(stage / 'log').read_text()}\nExpected: {expected}")

    with GitHub() as github:
        for name in ("api", "web"):
            github.add(name, repos.create(stage / name))
        night(
            "The first",
            green=True,
            changes={"api": "added", "web": "added"},
            summary=["2 repositories to clone"],
            annotations=[],
            clone=[("2 to clone, 2048 KiB, 0 unknown", "the")],
        )
        github.push("api")
        github.fault = on_reads(Reply(500), "api")
        night(
            "A push, and a failure that hides it",
            green=True,
            changes={"api": "unknown"},
            summary=["Nothing"],
            annotations=["warning"],
            clone=[],
        )
        github.push("web")
        night(
            "A red one that sees another push",
            config="max_failures: 0",
            green=False,
            changes={"api": "unknown", "web": "changed"},
            summary=["1 repository to clone"],
            annotations=["warning", "error"],
            clone=[],
        )
        github.fault = lambda request: None
        night(
            "The next",
            green=True,
            changes={"api": "changed", "web": "changed"},
            summary=["2 repositories to clone"],
            annotations=[],
            clone=[("2 to clone, 2048 KiB, 0 unknown", "20")],
        )
    print("All four nights went as they should.")


def main():
    if sys.argv[1:]:
        subprocess.check_call(["ip", "link", "set", "lo", "up"])
        return play_all(Path(sys.argv[1]))
    if missing := [name for name in ("act", "jq", "ip", "unshare") if not shutil.which(name)]:
        sys.exit(f"Install {' and '.join(missing)} first.")
    with tempfile.TemporaryDirectory() as stage:
        download = [sys.executable, "-m", "pip", "download", "--quiet", "--dest", f"{stage}/wheels"]
        subprocess.check_call([*download, "-r", ROOT / "requirements" / "worker.txt"])
        isolated = ["unshare", "--net", "--map-root-user", sys.executable, "-m", "tools.nights"]
        sys.exit(subprocess.call([*isolated, stage]))


if __name__ == "__main__":
    main()
