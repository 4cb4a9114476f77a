"""Finds out which release of git is installed."""

import re
import subprocess

from iris_batch.git.environment import git_environment

_SECONDS = 5


def git_version() -> tuple[int, int] | None:
    """Returns the first two numbers of the version, or None if git does not say."""
    try:
        git = subprocess.run(
            ["git", "version"],
            env=git_environment(),
            cwd="/",
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired):
        return None
    found = re.search(rb"^git version (\d+)\.(\d+)", git.stdout, re.MULTILINE)
    return (int(found[1]), int(found[2])) if found else None
