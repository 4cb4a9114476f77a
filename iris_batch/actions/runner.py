"""What the Actions runner tells a step, and what a step can tell the runner."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from iris_batch.output.outlet import print_all
from iris_batch.text import LENGTH_WITH_NAMES, clean

_MOST_ANNOTATIONS = 10  # GitHub shows no more of one kind.


@dataclass(frozen=True, kw_only=True)
class Caller:
    """The workflow run that this step is part of."""

    repository: str  # As OWNER/NAME.
    is_private: bool  # It is False if the event does not say, so that no name can leak.
    is_on_default_branch: bool
    git_ref: str
    run: str  # With its attempt, since a re-run is a run of its own.
    workflow: str
    job: str


def find_caller() -> Caller:
    def variable(name: str) -> str:
        return clean(os.environ.get(f"GITHUB_{name}", ""))

    event_path = os.environ.get("GITHUB_EVENT_PATH")
    event = json.loads(Path(event_path).read_bytes()) if event_path else {}
    repository = event.get("repository") or {}
    is_scheduled = variable("EVENT_NAME") == "schedule"  # That is always the default branch.
    default_ref = f"refs/heads/{repository.get('default_branch') or ''}"
    # GITHUB_WORKFLOW_REF is OWNER/NAME/.github/workflows/FILE@REF.
    file = variable("WORKFLOW_REF").partition("/.github/workflows/")[2].partition("@refs/")[0]
    return Caller(
        repository=variable("REPOSITORY"),
        is_private=repository.get("private") is True,
        is_on_default_branch=is_scheduled or os.environ.get("GITHUB_REF") == default_ref,
        git_ref=variable("REF"),
        run=f"{variable('RUN_ID')}, attempt {variable('RUN_ATTEMPT')}",
        workflow=file or variable("WORKFLOW"),
        job=variable("JOB"),
    )


def set_outputs(outputs: Mapping[str, object]) -> None:
    with open(os.environ["GITHUB_OUTPUT"], "a", encoding="utf-8") as file:
        file.writelines(f"{name}={value}\n" for name, value in outputs.items())


def add_to_summary(blocks: Sequence[str]) -> None:
    with open(os.environ["GITHUB_STEP_SUMMARY"], "a", encoding="utf-8") as file:
        file.write("\n\n".join(blocks) + "\n")


def annotate(kind: str, texts: Sequence[str]) -> None:
    """`kind` is error or warning."""
    if len(texts) > _MOST_ANNOTATIONS:
        shown = _MOST_ANNOTATIONS - 1
        texts = [*texts[:shown], f"The run's summary has {len(texts) - shown} more of these."]
    lines = (clean(text, LENGTH_WITH_NAMES).replace("%", "%25") for text in texts)
    print_all(f"::{kind} title=iris-batch::{line}\n" for line in lines)
