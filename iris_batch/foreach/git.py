"""Runs git for the clones and the mirrors, so that nothing of the user's changes what it does."""

import contextlib
import functools
import math
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from iris_batch.foreach.limits import Limit
from iris_batch.foreach.processes import Program, run_program
from iris_batch.git.environment import git_environment
from iris_batch.git.errors import ReadError, git_error
from iris_batch.git.stderr import drop_old_lines, own_words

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


class GitFailed(ReadError):
    def __init__(self, result: GitResult) -> None:
        error = git_error(result.stderr, result.status)
        super().__init__(error.failure, error.http_status)
        self.own_words = own_words(result.stderr)


class _Collector:
    def __init__(self, *, keeps_only_the_end: bool = False) -> None:
        self.data = bytearray()
        self._keeps_only_the_end = keeps_only_the_end

    def write(self, data: bytes) -> None:
        self.data += data
        if self._keeps_only_the_end:
            drop_old_lines(self.data)

    def is_ready(self) -> bool:
        return True


def run_git(
    arguments: Sequence[str],
    limit: Limit,
    variables: Mapping[str, str] | None = None,
    *,
    first_output_within: float = math.inf,
) -> GitResult:
    options = [word for entry in _CONFIG for word in ("-c", entry)]
    program = Program(
        arguments=["git", *options, *arguments],
        environment={**_environment(), **(variables or {})},
        directory="/",
        first_output_within=first_output_within,
    )
    stdout, stderr = _Collector(), _Collector(keeps_only_the_end=True)
    status = run_program(program, stdout, stderr, limit).status
    return GitResult(status, bytes(stdout.data), stderr.data.decode(errors="replace"))


def run_or_raise(arguments: Sequence[str], limit: Limit) -> GitResult:
    result = run_git(arguments, limit)
    if result.status:
        raise GitFailed(result)
    return result


def set_origin(git_dir: str, url: str, limit: Limit) -> None:
    """Raises GitFailed."""
    with contextlib.suppress(OSError):  # Looking is far quicker than starting git.
        if f'[remote "origin"]\n\turl = {url}\n'.encode() in Path(git_dir, "config").read_bytes():
            return
    setting = ["--replace-all", "remote.origin.url", url]
    run_or_raise(["config", "--file", f"{git_dir}/config", *setting], limit)


@functools.cache
def _environment() -> dict[str, str]:
    environment = git_environment() | {
        "GIT_ATTR_NOSYSTEM": "1",
        "GIT_CONFIG_GLOBAL": str(Path(__file__).with_name("safe-directory.gitconfig")),
    }
    # It changes no digest, and some libraries can open only one of the formats.
    if ref_format := os.environ.get("GIT_DEFAULT_REF_FORMAT"):
        environment["GIT_DEFAULT_REF_FORMAT"] = ref_format
    return environment
