"""Takes the place of gh for Iris, and stops Iris as soon as a read fails.

Iris ignores every failure of gh and sends what it has, and its server cannot delete a run.
It reads the pull requests once, but looks up the authors again for each window, and so after its
first push. The first window is the longest and has every author. So the later windows get the
remembered answers, and no read is left that could fail after a push.

Iris waits only a few seconds for an author, which leaves no time to try again here. So iris_job.py
repeats a failed read with the class `Gh`, and then starts Iris again, which finds the answer.

iris_job.py starts this as `iris_gh.py FOLDER REAL_GH ARGUMENT...`.
"""

import contextlib
import hashlib
import json
import os
import re
import signal
import subprocess
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

ENDING_SIGNALS = (signal.SIGHUP, signal.SIGINT, signal.SIGTERM)
GROUP_VARIABLE = "IRIS_SH_GROUP"  # It holds the id of Iris's process group.
# These two files are in the job's folder.
UNFINISHED = "unfinished"  # It holds gh's arguments, from the start of a read until it is answered.
FAILURE = "failure"  # It says why that read has failed.

NO_TOKEN = "gh has no token"
NOT_JSON = "the reply is not JSON"
COMMIT_LIST_PATH = re.compile(r"repos/[^/]+/[^/]+/commits\?since=[^&]*")


class Kind(NamedTuple):
    subject: str
    seconds: float  # The time limit while Iris waits for the answer.
    patient_seconds: float  # The time limit while Iris is not running.
    variable: str  # The tests set it, and the same name with _PATIENT, to other limits.


# Iris waits for pull requests without a limit.
PULL_REQUESTS = Kind("the pull requests", 600, 600, "IRIS_SH_PULL_REQUEST_SECONDS")
# Iris gives up on these after 30, 10, 5 and 5 s, and goes on. So each must end a little sooner.
COMMIT_LIST = Kind("the list of commits", 28, 600, "IRIS_SH_COMMIT_LIST_SECONDS")
AUTHOR_LOGIN = Kind("an author's login", 9, 60, "IRIS_SH_AUTHOR_LOGIN_SECONDS")
AUTHOR_NAME = Kind("an author's name", 4, 60, "IRIS_SH_AUTHOR_NAME_SECONDS")
OWN_LOGIN = Kind("the token's own login", 4, 4, "IRIS_SH_OWN_LOGIN_SECONDS")


class ReadError(Exception):
    """Its text is the cause."""


class Gh(NamedTuple):
    program: str
    folder: Path
    environment: Mapping[str, str]
    is_patient: bool

    def answer(self, arguments: list[str]) -> bytes:
        """Returns what to print for Iris, which takes an empty answer for "not known"."""
        remembered = self.folder / f"answer-{key_of(arguments)}"
        if not remembered.exists():
            # A kill must not leave half an answer for Iris's next start.
            draft = self.folder / "draft"
            draft.write_bytes(self.read(kind_of(arguments), corrected(arguments)))
            draft.replace(remembered)
        return remembered.read_bytes()

    def read(self, kind: Kind, arguments: list[str]) -> bytes:
        try:
            output = self.run(arguments, self.time_limit(kind))
        except ReadError as error:
            if kind is OWN_LOGIN:  # An App has no login, and no metric depends on it.
                return b""
            if kind is AUTHOR_NAME and "HTTP 404" in str(error):  # A deleted account.
                return b""
            raise
        if kind is PULL_REQUESTS:
            check_pull_requests(output)
        return output

    def time_limit(self, kind: Kind) -> float:
        if self.is_patient:
            return float(self.environment.get(f"{kind.variable}_PATIENT", kind.patient_seconds))
        return float(self.environment.get(kind.variable, kind.seconds))

    def run(self, arguments: list[str], seconds: float) -> bytes:
        # The first folder holds the stand-ins, and the real gh must find the real git.
        real_path = self.environment["PATH"].partition(os.pathsep)[2]
        with running(
            [self.program, *arguments],
            # Under Iris, gh stays in Iris's process group, so that it ends with Iris.
            has_own_group=self.is_patient,
            cwd=self.folder,
            env={**self.environment, "PATH": real_path},
            stderr=subprocess.PIPE,
        ) as process:
            try:
                output, errors = process.communicate(timeout=seconds)
            except subprocess.TimeoutExpired:
                raise ReadError(f"no answer within {seconds:g} s") from None
        if process.returncode != 0:
            raise ReadError(cause_of(process.returncode, errors))
        return output


def main() -> None:
    folder, real_gh, arguments = Path(sys.argv[1]), sys.argv[2], sys.argv[3:]
    try:
        answer = Gh(real_gh, folder, os.environ, is_patient=False).answer(arguments)
        sys.stdout.buffer.write(answer)
        sys.stdout.buffer.flush()
        (folder / UNFINISHED).unlink()
    except (ReadError, OSError) as error:
        stop_iris(folder, str(error))


def kind_of(arguments: list[str]) -> Kind:
    match arguments:
        case ["api", "user", *_]:
            return OWN_LOGIN
        case ["api", path, *_] if path.startswith("users/"):
            return AUTHOR_NAME
        case ["api", path, *_] if COMMIT_LIST_PATH.match(path):
            return COMMIT_LIST
        case ["api", path, *_] if path.startswith("repos/"):
            return AUTHOR_LOGIN
        case _:
            return PULL_REQUESTS


def key_of(arguments: list[str]) -> str:
    if kind_of(arguments) is COMMIT_LIST:
        # Iris 1.7.0 asks for each window's commits, but only to find the logins of their authors.
        # The first window's list has them all, so the date is no part of the key.
        arguments = [COMMIT_LIST_PATH.sub("commits", argument) for argument in arguments]
    return hashlib.sha256(os.fsencode("\0".join(arguments))).hexdigest()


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


def cause_of(status: int, errors: bytes) -> str:
    message = " ".join(errors.decode(errors="replace").split())
    if status == 4:  # This is gh's status for a missing login.
        return NO_TOKEN
    if message.startswith("invalid character"):  # gh says only this of an error page in HTML.
        return NOT_JSON
    return message or f"gh ended with status {status}"


def check_pull_requests(output: bytes) -> None:
    # gh succeeds even if the reply is empty, or is a proxy's page.
    try:
        reply = json.loads(output)
    except ValueError:
        raise ReadError(NOT_JSON) from None
    if isinstance(reply, dict) and not has_whole_page(reply):
        raise ReadError("the reply is incomplete")


def has_whole_page(reply: dict[str, Any]) -> bool:
    try:
        return None not in reply["data"]["repository"]["pullRequests"]["nodes"]
    except (KeyError, TypeError):
        return False


@contextlib.contextmanager
def running(
    command: list[str], *, has_own_group: bool, **options: Any
) -> Iterator[subprocess.Popen[bytes]]:
    """Starts the command, and kills it and any process group of its own after the block."""
    with contextlib.ExitStack() as cleanup:
        # A signal that ended this program before the kill is arranged would leave the command.
        with signals_postponed():
            process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                process_group=0 if has_own_group else None,
                **options,
            )
            cleanup.enter_context(process)
            cleanup.callback(process.kill)
            if has_own_group:
                cleanup.callback(kill_group, process.pid)
        yield process


@contextlib.contextmanager
def signals_postponed() -> Iterator[None]:
    """Blocking them would not do, since a program that starts meanwhile would inherit that."""
    received: list[int] = []
    handlers = {
        number: signal.signal(number, lambda number, _: received.append(number))
        for number in ENDING_SIGNALS
    }
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if received:
            signal.raise_signal(received[0])


def kill_group(group: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(group, signal.SIGKILL)


def stop_iris(folder: Path, why: str) -> None:
    """Kills Iris while it still waits for the answer. That ends this process too."""
    try:
        (folder / FAILURE).write_text(why, encoding="utf-8")
    finally:
        os.killpg(int(os.environ[GROUP_VARIABLE]), signal.SIGKILL)


if __name__ == "__main__":
    main()
