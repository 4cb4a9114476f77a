"""Runs git for the clones and the mirrors, so that nothing of the user's changes what it does."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from iris_batch.foreach.limits import Limit
from iris_batch.foreach.processes import Processes, Program
from iris_batch.git_environment import git_environment

_STDERR_LIMIT = 65536
_CONFIG = (
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "credential.helper=",
    # Otherwise git goes on working in a mirror after its process group has been ended.
    "gc.autoDetach=false",
    "maintenance.autoDetach=false",
    # If the server's HEAD names no branch, git must not guess that `master` is the default.
    "init.defaultBranch=no-default-branch-on-the-server",
)


class GitResult(NamedTuple):
    status: int
    stdout: bytes
    stderr: str

    @property
    def problem(self) -> str:
        return self.stderr.strip() or f"git ended with status {self.status} and no message"


class _Collector:
    def __init__(self, limit: int | None = None) -> None:
        self.data = bytearray()
        self._limit = limit

    def write(self, data: bytes) -> None:
        self.data += data
        if self._limit and len(self.data) > self._limit:
            # Whole lines are dropped, so that "remote:" stays with its text.
            self.data = self.data[-self._limit :].partition(b"\n")[2]

    def is_ready(self) -> bool:
        return True


class Git:
    def __init__(self, processes: Processes) -> None:
        self._processes = processes
        self._environment = git_environment() | {"GIT_ATTR_NOSYSTEM": "1"}

    def run(
        self, arguments: Sequence[str], limit: Limit, variables: Mapping[str, str] | None = None
    ) -> GitResult:
        options = [word for entry in _CONFIG for word in ("-c", entry)]
        program = Program(
            arguments=["git", *options, *arguments],
            environment={**self._environment, **(variables or {})},
            directory="/",
        )
        stdout, stderr = _Collector(), _Collector(_STDERR_LIMIT)
        status = self._processes.run(program, stdout, stderr, limit)
        return GitResult(status, bytes(stdout.data), stderr.data.decode(errors="replace"))

    def set_origin(self, git_dir: str, url: str, limit: Limit) -> GitResult:
        setting = ["--replace-all", "remote.origin.url", url]
        return self.run(["config", "--file", f"{git_dir}/config", *setting], limit)
