"""Takes the place of gh for Iris, and stops Iris as soon as a read fails.

Iris 1.5.0 ignores every failure of gh and sends what it has, and its server cannot delete a run.
It reads the pull requests once, but looks up the authors again for each window, and so after its
first push. The first window is the longest and has every author. So the later windows get the
remembered answers, and no read is left that could fail after a push.

iris_job.py starts this as `iris_gh.py FOLDER REAL_GH ARGUMENT...`.
"""

import hashlib
import json
import os
import signal
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

GROUP_VARIABLE = "IRIS_SH_GROUP"  # It holds the id of Iris's process group.
# These two files are in the job's folder.
UNFINISHED = "unfinished"  # It exists from the start of a read until Iris has the answer.
FAILURE = "failure"  # It says which read has failed, and why.


@dataclass(frozen=True)
class Kind:
    subject: str
    seconds: float
    variable: str  # The tests set it to another number of seconds.


# Iris waits for pull requests without a limit.
PULL_REQUESTS = Kind("the pull requests", 600, "IRIS_SH_PULL_REQUEST_SECONDS")
# Iris gives up on these after 10, 5 and 5 s, and goes on. So each must end a little sooner here.
AUTHOR_LOGIN = Kind("an author's login", 9, "IRIS_SH_AUTHOR_LOGIN_SECONDS")
AUTHOR_NAME = Kind("an author's name", 4, "IRIS_SH_AUTHOR_NAME_SECONDS")
OWN_LOGIN = Kind("the token's own login", 4, "IRIS_SH_OWN_LOGIN_SECONDS")


class ReadError(Exception):
    """Its text is the cause."""


def main() -> None:
    folder, real_gh, arguments = Path(sys.argv[1]), sys.argv[2], sys.argv[3:]
    kind = kind_of(arguments)
    try:
        answer = answer_to(kind, [real_gh, *corrected(arguments)], folder)
        sys.stdout.buffer.write(answer)
        sys.stdout.buffer.flush()
        (folder / UNFINISHED).unlink()
    except (ReadError, OSError) as error:
        stop_iris(folder, f"gh cannot read {kind.subject} ({error})")


def kind_of(arguments: list[str]) -> Kind:
    match arguments:
        case ["api", "user", *_]:
            return OWN_LOGIN
        case ["api", path, *_] if path.startswith("users/"):
            return AUTHOR_NAME
        case ["api", path, *_] if path.startswith("repos/"):
            return AUTHOR_LOGIN
        case _:
            return PULL_REQUESTS


def corrected(arguments: list[str]) -> list[str]:
    """Repairs the requests of Iris that would be refused every night."""
    match arguments:
        case ["api", "graphql", *_]:
            # Every variable is text, but -F sends a name such as 2048, true or null as JSON.
            return ["-f" if argument == "-F" else argument for argument in arguments]
        case ["api", path, *rest]:
            # The path holds a commit's email address, which may have a space or any other sign.
            return ["api", quote(os.fsencode(path), safe="/?&=@+[]"), *rest]
        case _:
            return arguments


def answer_to(kind: Kind, command: list[str], folder: Path) -> bytes:
    """Returns what to print for Iris, which takes an empty answer for "not known"."""
    if kind is PULL_REQUESTS:
        return read_pull_requests(command)
    key = hashlib.sha256(json.dumps(command).encode()).hexdigest()
    remembered = folder / f"answer-{key}"
    if not remembered.exists():
        remembered.write_bytes(look_up(kind, command))
    return remembered.read_bytes()


def read_pull_requests(command: list[str]) -> bytes:
    output = run_gh(PULL_REQUESTS, command)
    # gh succeeds even if the reply is empty, or is a proxy's page.
    try:
        reply = json.loads(output)
    except ValueError:
        raise ReadError("the reply is not JSON") from None
    if isinstance(reply, dict) and not has_whole_page(reply):
        raise ReadError("the reply is incomplete")
    return output


def has_whole_page(reply: dict[str, Any]) -> bool:
    try:
        return None not in reply["data"]["repository"]["pullRequests"]["nodes"]
    except (KeyError, TypeError):
        return False


def look_up(kind: Kind, command: list[str]) -> bytes:
    try:
        return run_gh(kind, command)
    except ReadError as error:
        if kind is OWN_LOGIN:  # An App has no login, and no metric depends on it.
            return b""
        if kind is AUTHOR_NAME and "HTTP 404" in str(error):  # A deleted account.
            return b""
        raise


def run_gh(kind: Kind, command: list[str]) -> bytes:
    seconds = float(os.environ.get(kind.variable, kind.seconds))
    # The first folder holds the stand-ins, and the real gh must find the real git.
    real_path = os.environ["PATH"].partition(os.pathsep)[2]
    environment = os.environ | {"PATH": real_path}
    try:
        done = subprocess.run(command, env=environment, capture_output=True, timeout=seconds)
    except subprocess.TimeoutExpired:
        raise ReadError(f"no answer within {seconds:g} s") from None
    if done.returncode != 0:
        message = " ".join(done.stderr.decode(errors="replace").split())
        raise ReadError(message or f"gh ended with status {done.returncode}")
    return done.stdout


def stop_iris(folder: Path, why: str) -> None:
    """Kills Iris while it still waits for the answer. That ends this process too."""
    try:
        (folder / FAILURE).write_text(why, encoding="utf-8")
    finally:
        os.killpg(int(os.environ[GROUP_VARIABLE]), signal.SIGKILL)


if __name__ == "__main__":
    main()
