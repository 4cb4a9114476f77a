"""What one step leaves for the next, in a temporary folder. It holds no secret."""

import json
import os
from dataclasses import asdict, dataclass, field
from pathlib import Path

BASELINE = "baseline.jsonl"
CANCELLED = (
    "the run was cancelled or killed, and what it has not done stays pending. If nobody cancelled "
    "it, check the job's timeout-minutes and the runner's memory."
)


class Places:
    def __init__(self, temporary_folder: str) -> None:
        self.top = Path(os.path.realpath(temporary_folder))
        self.folder = self.top / "folder"  # The job's folder, which lasts from run to run.
        self.baseline = self.folder / BASELINE
        self.git_dir = self.top / "git"
        self.logs = self.top / "logs"
        self.snapshot = self.top / "snapshot.jsonl"
        self.changes = self.top / "changes.jsonl"
        self.config = self.top / "IRIS_WORKER_CONFIG"  # The worker writes it under this name.
        self.script = self.top / "run"
        self.verdict = self.top / "verdict.txt"
        self.error_kind = self.top / "error-kind.txt"
        self.state = self.top / "state.json"


@dataclass
class State:
    ended_steps: list[str] = field(default_factory=list)

    # What `begin` has found out.
    ref: str = ""
    snapshot: str = ""  # Its path, once it has been compared with the baseline.
    max_age: float = 0
    is_alert: bool = False  # The run analyzes or acknowledges, so `status` can make it red.
    foreach_words: list[str] = field(default_factory=list)  # Empty unless jobs are to run.
    saved_commit: str = ""

    # For the annotations.
    errors: list[str] = field(default_factory=list)  # Those of the whole run.
    repository_errors: dict[str, str] = field(default_factory=dict)  # By GitHub id.
    warnings: list[str] = field(default_factory=list)

    # For the summary. The first three are Markdown.
    notes: list[str] = field(default_factory=list)
    pending_report: list[str] = field(default_factory=list)
    closing_report: list[str] = field(default_factory=list)
    done: list[list[str]] = field(default_factory=list)  # Rows of a table, as is the next.
    failed: list[list[str]] = field(default_factory=list)

    @property
    def is_red(self) -> bool:
        return bool(self.errors or self.repository_errors)

    @classmethod
    def read(cls, path: Path) -> "State":
        return cls(**json.loads(path.read_text())) if path.exists() else cls()

    def write(self, path: Path) -> None:
        draft = path.with_suffix(".draft")
        draft.write_text(json.dumps(asdict(self)))
        draft.replace(path)
