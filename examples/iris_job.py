"""Runs Iris 1.5.0 on a clone, and fails unless its server has received every window.

Iris exits with 0 even if it has sent nothing, or only half of its metrics. This program does not.
Start it through iris.sh, which keeps Python from running any file of the clone.
"""

import contextlib
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import iris_gh

WINDOWS = 5

# Iris gets these two scripts in place of gh and git. On a very busy machine, Iris may give up on a
# read and kill iris_gh.py before that has reached its own time limit. The file of that read then
# stays, and the next script stops Iris. That is in time, since Iris calls git just before a push.
STAND_IN_FOR_GH = """#!/bin/sh
if [ -e {unfinished} ] || ! true > {unfinished}; then kill -s KILL -- "-${group}"; exit 1; fi
exec {program} "$@"
"""
STAND_IN_FOR_GIT = """#!/bin/sh
if [ -e {unfinished} ]; then kill -s KILL -- "-${group}"; exit 1; fi
exec {program} "$@"
"""


class JobError(Exception):
    """Its text is the message for the user."""


@dataclass(frozen=True)
class Job:
    clone: Path
    folder: Path  # For this job's own files.
    environment: dict[str, str]


@dataclass(frozen=True)
class Result:
    status: int
    output: bytes


def main() -> None:
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        signal.signal(number, exit_on_signal)
    clone = Path(sys.argv[1])
    try:
        # No pushed file can be under .git. What is there goes with the clone, even after a kill.
        with tempfile.TemporaryDirectory(dir=clone / ".git", ignore_cleanup_errors=True) as folder:
            job = Job(clone, Path(folder), environment_for(Path(folder)))
            write_stand_ins(job)
            require_login(job)
            refuse_separators(job)
            try_pull_requests(job)
            analyze(job)
    except JobError as error:
        sys.exit(f"iris.sh: {error}")
    except OSError as error:
        sys.exit(f"iris.sh: {error}. Check the free space and the permissions of TMPDIR.")


def exit_on_signal(number: int, _frame: object) -> None:
    """Exits by an exception, so that `run` ends its processes first."""
    sys.exit(128 + number)


def environment_for(folder: Path) -> dict[str, str]:
    environment = dict(os.environ)
    # git changes into the clone, where a relative folder would find the clone's own programs.
    environment["PATH"] = os.pathsep.join([str(folder / "bin"), *absolute_folders_in("PATH")])
    environment["PYTHONPATH"] = os.pathsep.join(absolute_folders_in("PYTHONPATH"))
    environment["PWD"] = environment["TMPDIR"] = str(folder)
    # Iris would replace itself while other jobs are using it.
    environment["IRIS_NO_AUTO_UPDATE"] = "1"
    # gh would start a process that outlives it, and write to the user's home.
    environment["GH_TELEMETRY"] = "false"
    # Iris looks up authors on GH_HOST. Without it, github.com would get another server's token.
    environment["GH_HOST"] = urlsplit(environment.get("REPOSITORY_URL", "")).netloc
    environment["GH_ENTERPRISE_TOKEN"] = environment.get("GH_TOKEN", "")
    return environment


def absolute_folders_in(variable: str) -> list[str]:
    folders = os.environ.get(variable, "").split(os.pathsep)
    return [folder for folder in folders if os.path.isabs(folder)]


def find_program(job: Job, name: str) -> str:
    found = shutil.which(name, path=job.environment["PATH"])
    if found is None:
        raise JobError(f"{name} is not on the PATH. Install it, or add its folder to PATH.")
    return found


def write_stand_ins(job: Job) -> None:
    real_gh, real_git = find_program(job, "gh"), find_program(job, "git")
    wrapper = [sys.executable, "-I", "-S", iris_gh.__file__, str(job.folder), real_gh]
    (job.folder / "bin").mkdir()
    write_stand_in(job, "gh", STAND_IN_FOR_GH, wrapper)
    write_stand_in(job, "git", STAND_IN_FOR_GIT, [real_git])


def write_stand_in(job: Job, name: str, template: str, program: list[str]) -> None:
    script = template.format(
        unfinished=shlex.quote(str(job.folder / iris_gh.UNFINISHED)),
        group=iris_gh.GROUP_VARIABLE,
        program=shlex.join(program),
    )
    path = job.folder / "bin" / name
    path.write_bytes(os.fsencode(script))
    path.chmod(0o700)
    # Otherwise Iris would silently get the real program.
    if find_program(job, name) != str(path):
        raise JobError(
            f"no program can be started from {job.folder}. "
            "Set TMPDIR to a folder that has no colon in its path, and is not mounted with noexec."
        )


def require_login(job: Job) -> None:
    find_program(job, "iris")
    status = run(job, ["iris", "auth", "status"])
    # The rest of the output has a part of the token.
    server = re.search(rb"^Server: .*\n", status.output, re.MULTILINE)
    if server is None:
        raise JobError("Iris is not logged in. Run `iris login` as the job's user.")
    show(server[0])


def refuse_separators(job: Job) -> None:
    """Fails if a commit has one of the marks at which Iris splits git's log.

    Iris gives the pieces to git as arguments, so such a commit could make git overwrite any file.
    """
    since = "--since=92.days"  # Iris's longest window is 90 days.
    fields = ["--format=%an %ae %s %b", "--name-only", "--no-renames"]
    log = run(job, ["git", "-C", str(job.clone), "log", since, *fields])
    if log.status != 0:
        reason = log.output.decode(errors="replace").strip().rpartition("\n")[2]
        raise JobError(f"git cannot list the commits ({reason}). Check the default branch.")
    if b"<<<SEP>>>" in log.output or b"<<<COMMIT>>>" in log.output:
        raise JobError(
            "a recent commit contains <<<SEP>>> or <<<COMMIT>>>, which Iris cannot read safely. "
            "Exclude the repository until that commit is 92 days old."
        )


def try_pull_requests(job: Job) -> None:
    """Finds a missing token or permission before the analysis has taken any time."""
    url = job.environment.get("REPOSITORY_URL", "")
    run(job, ["gh", "pr", "list", "--repo", url, "--limit", "1", "--json", "number"])
    if failure := failed_read(job):
        raise JobError(f"{failure}. It needs --pass-token, and a token that may read them.")


def analyze(job: Job) -> None:
    iris = run(job, ["iris", str(job.clone)], is_shown=True)
    if failure := failed_read(job):
        raise JobError(
            f"{failure}, so Iris was stopped. "
            "If the next run fails too, check the token's permissions and its rate limit."
        )
    if iris.status != 0:
        raise JobError("Iris failed. Its output above says why.")
    # Iris prints some of the clone's file names, so the count below could be misled on its own.
    if re.search(rb"^\[ERROR] Push failed", iris.output, re.MULTILINE):
        raise JobError("a push to Iris's server failed. Iris's output above says why.")
    # Each window must have a run id from the server, or else no commit.
    pushed = re.findall(rb"^Pushing to .* done\. \(run: [^?\n]", iris.output, re.MULTILINE)
    empty = re.findall(rb"^No commits found", iris.output, re.MULTILINE)
    confirmed = len(pushed) + len(empty)
    if confirmed != WINDOWS:
        raise JobError(
            f"Iris has confirmed {confirmed} windows, and not {WINDOWS}. "
            "Check that it is version 1.5.0, and logged in to the right server."
        )


def failed_read(job: Job) -> str | None:
    if (job.folder / iris_gh.FAILURE).exists():
        return (job.folder / iris_gh.FAILURE).read_text(encoding="utf-8")
    if (job.folder / iris_gh.UNFINISHED).exists():
        return "gh was killed before it had answered"
    return None


def run(job: Job, command: list[str], *, is_shown: bool = False) -> Result:
    """Runs the command in a process group of its own, of which nothing is left afterwards."""
    # The shell tells the stand-ins which group to stop, and then becomes the command.
    script = f'export {iris_gh.GROUP_VARIABLE}=$$; exec "$@"'
    process = subprocess.Popen(
        ["/bin/sh", "-c", script, "sh", *command],
        cwd=job.folder,
        env=job.environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        process_group=0,
    )
    try:
        lines = []
        for line in process.stdout or ():
            lines.append(line)
            if is_shown:
                # A stopped Iris leaves half a line, which the error message must not continue.
                show(line.removesuffix(b"\n") + b"\n")
        return Result(process.wait(), b"".join(lines))
    finally:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def show(line: bytes) -> None:
    sys.stdout.buffer.write(line)
    sys.stdout.buffer.flush()


if __name__ == "__main__":
    main()
