"""Runs Iris on a clone, and fails unless its server has received every window.

Iris exits with 0 even if it has sent nothing, or only half of its metrics. This program does not.
Start it through iris.sh, which keeps Python from running any file of the clone.
"""

import contextlib
import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple, NoReturn
from urllib.parse import urlsplit

import iris_gh

# Another version may read in other ways, and so could send incomplete data unnoticed.
VERSIONS = ("1.5.0", "1.7.0")
WINDOWS = 5

# These are the seconds before each repetition of a read. GitHub asks a client that it has
# throttled to wait at least a minute.
WAITS = (3, 10, 30)
THROTTLED_WAITS = (60, 120, 240)
LONGEST_WAIT_FOR_QUOTA = 15 * 60
# Each start of Iris repeats the analysis of the first window. The tests set a lower number.
MOST_STARTS = int(os.environ.get("IRIS_SH_MOST_STARTS", 20))
SLEEP_VARIABLE = "IRIS_SH_SLEEP"  # The tests set it to a program that does not wait.

# These match gh's messages. A rate limit can have the status 403 too, so it is looked for first.
THROTTLED = re.compile(r"rate limit|abuse detection|HTTP 429", re.IGNORECASE)
REFUSED = re.compile(
    r"HTTP 40[134]|Resource not accessible|Could not resolve to a Repo|SAML enforce|IP allow list"
)

# Iris gets these two scripts in place of gh and git. On a very busy machine, Iris may give up on a
# read and kill iris_gh.py before that has reached its own time limit. The file of that read then
# stays, and the next script stops Iris. That is in time, since Iris calls git just before a push.
STAND_IN_FOR_GH = """#!/bin/sh
if [ -e {unfinished} ] || ! printf '%s\\0' "$@" > {unfinished}; then
  kill -s KILL -- "-${group}"
  exit 1
fi
exec {program} "$@"
"""
STAND_IN_FOR_GIT = """#!/bin/sh
if [ -e {unfinished} ]; then kill -s KILL -- "-${group}"; exit 1; fi
exec {program} "$@"
"""


class JobError(Exception):
    """Its text is the message for the user. The cause comes first, since foreach may cut it."""


class Job(NamedTuple):
    clone: Path
    folder: Path  # For this job's own files.
    environment: dict[str, str]


class Result(NamedTuple):
    status: int
    output: bytes

    @property
    def last_line(self) -> str:
        return self.output.decode(errors="replace").strip().rpartition("\n")[2]


class FailedRead(NamedTuple):
    arguments: list[str]
    cause: str

    def __str__(self) -> str:
        return f"gh cannot read {iris_gh.kind_of(self.arguments).subject} ({self.cause})"


def main() -> None:
    for number in iris_gh.ENDING_SIGNALS:
        signal.signal(number, exit_on_signal)
    clone = Path(sys.argv[1])
    try:
        # No pushed file can be under .git. What is there goes with the clone, even after a kill.
        with tempfile.TemporaryDirectory(dir=clone / ".git", ignore_cleanup_errors=True) as folder:
            job = Job(clone, Path(folder), environment_for(Path(folder)))
            gh = iris_gh.Gh(find_program(job, "gh"), job.folder, job.environment, is_patient=True)
            write_stand_ins(job, gh.program)
            require_known_version(job)
            require_login(job)
            refuse_separators(job)
            try_pull_requests(job, gh)
            check_pushes(analyze(job, gh))
    except JobError as error:
        fail(str(error))
    except OSError as error:
        fail(f"{error}. Check the free space and the permissions of TMPDIR.")


def fail(message: str) -> NoReturn:
    line = " ".join(message.split())
    if reason_file := os.environ.get("REASON_FILE"):
        with contextlib.suppress(OSError):  # The log still gets the message.
            Path(reason_file).write_text(f"{line}\n", encoding="utf-8", errors="replace")
    sys.exit(f"iris.sh: {line}")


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
    # With these, gh would add colours to its answers, or its whole traffic to its messages.
    for name in ("CLICOLOR_FORCE", "GH_FORCE_TTY", "GH_DEBUG", "DEBUG"):
        environment.pop(name, None)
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


def write_stand_ins(job: Job, real_gh: str) -> None:
    real_git = find_program(job, "git")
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


def require_known_version(job: Job) -> None:
    find_program(job, "iris")
    printed = run(job, ["iris", "--version"])
    if printed.status != 0:
        raise JobError(f"`iris --version` failed ({printed.last_line}). Install Iris again.")
    if printed.last_line.removeprefix("Iris v") not in VERSIONS:
        raise JobError(
            f"this version of Iris is not known ({printed.last_line}), and might send incomplete "
            f"data. Install {' or '.join(VERSIONS)}."
        )


def require_login(job: Job) -> None:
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
        raise JobError(f"git cannot list the commits ({log.last_line}). Check the default branch.")
    if b"<<<SEP>>>" in log.output or b"<<<COMMIT>>>" in log.output:
        raise JobError(
            "a recent commit contains <<<SEP>>> or <<<COMMIT>>>, which Iris cannot read safely. "
            "Exclude the repository until that commit is 92 days old."
        )


def try_pull_requests(job: Job, gh: iris_gh.Gh) -> None:
    """Finds a missing token or permission before the analysis has taken any time."""
    url = job.environment.get("REPOSITORY_URL", "")
    if failed := try_read(gh, ["pr", "list", "--repo", url, "--limit", "1", "--json", "number"]):
        repeat_read(job, gh, failed, "Iris was not started")


def analyze(job: Job, gh: iris_gh.Gh) -> Result:
    """Starts Iris until no read fails. Each start gets the answers that the earlier ones got."""
    for start in range(1, MOST_STARTS + 1):
        iris = run(job, ["iris", str(job.clone)], is_shown=True)
        failed = take_failed_read(job)
        if failed is None:
            return iris
        if start < MOST_STARTS:
            repeat_read(job, gh, failed, "Iris was stopped")
    raise JobError(f"{MOST_STARTS} reads have failed, so the job gave up. The last time, {failed}.")


def take_failed_read(job: Job) -> FailedRead | None:
    """Returns the read at which Iris was stopped, and removes the files that would stop it anew."""
    unfinished, failure = job.folder / iris_gh.UNFINISHED, job.folder / iris_gh.FAILURE
    if not unfinished.exists():
        return None
    arguments = os.fsdecode(unfinished.read_bytes()).split("\0")[:-1]
    cause = "gh was killed before it had answered"
    if failure.exists():
        cause = failure.read_text(encoding="utf-8", errors="replace")
        failure.unlink()
    unfinished.unlink()
    return FailedRead(arguments, cause)


def try_read(gh: iris_gh.Gh, arguments: list[str]) -> FailedRead | None:
    try:
        # The list is empty if the stand-in was killed before it had written anything.
        if arguments:
            gh.answer(arguments)
    except iris_gh.ReadError as error:
        return FailedRead(arguments, str(error))
    return None


def repeat_read(job: Job, gh: iris_gh.Gh, failed: FailedRead, consequence: str) -> None:
    """Returns once the answer is remembered."""
    for usual_wait, throttled_wait in zip(WAITS, THROTTLED_WAITS, strict=True):
        if is_refusal(failed.cause):
            break
        if THROTTLED.search(failed.cause):
            seconds = seconds_until_reset(gh, failed) or throttled_wait
        else:
            seconds = usual_wait
        print(f"iris.sh: {failed}. Trying again in {seconds} s.", file=sys.stderr)
        run(job, [job.environment.get(SLEEP_VARIABLE, "sleep"), str(seconds)])
        again = try_read(gh, failed.arguments)
        if again is None:
            return
        failed = again
    if is_refusal(failed.cause) and not job.environment.get("GH_TOKEN"):
        raise JobError(f"foreach needs --pass-token. Without it, {failed}.")
    raise JobError(f"{failed}, so {consequence}. {advice_for(failed.cause)}")


def is_refusal(cause: str) -> bool:
    if THROTTLED.search(cause):
        return False
    return cause == iris_gh.NO_TOKEN or REFUSED.search(cause) is not None


def advice_for(cause: str) -> str:
    if THROTTLED.search(cause):
        return "Lower --jobs, or run later."
    if is_refusal(cause):
        return 'It needs a valid token with "Pull requests: read".'
    return "If the next run fails too, check the connection to GitHub."


def seconds_until_reset(gh: iris_gh.Gh, failed: FailedRead) -> int | None:
    """Returns None unless the hourly quota is used up, and fails if its reset is far away."""
    is_graphql = iris_gh.kind_of(failed.arguments) is iris_gh.PULL_REQUESTS
    try:
        # This request costs nothing of the quota.
        reply = gh.run(["api", "rate_limit", "--include"], 60).decode()
        head, body = re.split(r"\r?\n\r?\n", reply, maxsplit=1)
        quota = json.loads(body)["resources"]["graphql" if is_graphql else "core"]
        remaining, reset = int(quota["remaining"]), int(quota["reset"])
    except (iris_gh.ReadError, ValueError, KeyError, TypeError):
        return None
    if remaining > 0:
        return None
    seconds = reset - servers_time(head)
    if seconds > LONGEST_WAIT_FOR_QUOTA:
        when = time.strftime("%Y-%m-%d %H:%M:%S UTC", time.gmtime(reset))
        raise JobError(f"the hourly quota of GitHub's API is used up until {when}. Run again then.")
    # The margin covers a reset that comes a little late.
    return max(seconds, 0) + 5


def servers_time(head: str) -> int:
    """Returns the time in a reply's headers, since the reset is given on the server's clock."""
    from email.utils import mktime_tz, parsedate_tz  # It is slow to import, and seldom needed.

    header = re.search(r"^Date: (.*)", head, re.MULTILINE)
    date = parsedate_tz(header[1]) if header else None
    return mktime_tz(date) if date else int(time.time())


def check_pushes(iris: Result) -> None:
    # Iris prints some of the clone's file names, so the count below could be misled on its own.
    if push := re.search(rb"^\[ERROR] Push failed.*\n?(.*)", iris.output, re.MULTILINE):
        cause = push[1].decode(errors="replace").strip()
        raise JobError(f"a push to Iris's server failed ({cause}). Iris's output says more.")
    if iris.status != 0:
        raise JobError(
            f"Iris failed with status {iris.status} ({iris.last_line}). Its output says more."
        )
    # Each window must have a run id from the server, or else no commit.
    pushed = re.findall(rb"^Pushing to .* done\. \(run: [^?\n]", iris.output, re.MULTILINE)
    empty = re.findall(rb"^No commits found", iris.output, re.MULTILINE)
    confirmed = len(pushed) + len(empty)
    if confirmed != WINDOWS:
        raise JobError(
            f"Iris has confirmed {confirmed} windows, and not {WINDOWS}. "
            "Check that it is logged in to the right server."
        )


def run(job: Job, command: list[str], *, is_shown: bool = False) -> Result:
    """Runs the command in a process group of its own, of which nothing is left afterwards."""
    # The shell tells the stand-ins which group to stop, and then becomes the command.
    script = f'export {iris_gh.GROUP_VARIABLE}=$$; exec "$@"'
    with iris_gh.running(
        ["/bin/sh", "-c", script, "sh", *command],
        has_own_group=True,
        cwd=job.folder,
        env=job.environment,
        stderr=subprocess.STDOUT,
    ) as process:
        lines = []
        for line in process.stdout or ():
            lines.append(line)
            if is_shown:
                # A stopped Iris leaves half a line, which the error message must not continue.
                show(line.removesuffix(b"\n") + b"\n")
        return Result(process.wait(), b"".join(lines))


def show(line: bytes) -> None:
    sys.stdout.buffer.write(line)
    sys.stdout.buffer.flush()


if __name__ == "__main__":
    main()
