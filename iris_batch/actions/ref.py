"""Loads the job's folder from a ref of the calling repository, and saves it there.

Each save is one commit on top of the last, so git itself keeps a run from overwriting another's.
"""

import contextlib
import fnmatch
import os
import re
import threading
from collections.abc import Callable, Iterator
from typing import TypeVar

from iris_batch import waits
from iris_batch.actions import storable
from iris_batch.actions.ref_errors import FolderError, explain_failure, is_temporary
from iris_batch.actions.state import BASELINE, Places
from iris_batch.errors import UsageError
from iris_batch.foreach.storage.folder import LOCK, STAGING_PREFIX
from iris_batch.git.errors import ReadError, refuse_if_not_git
from iris_batch.git.remote import Remote
from iris_batch.git.run import run_git
from iris_batch.github.connection import prepare_clients
from iris_batch.network.access import Access
from iris_batch.output import console
from iris_batch.process.folders import UNIQUE_ENDING, entries_under
from iris_batch.process.limits import Limit, TimeIsUp
from iris_batch.settings.load import load_settings

DEFAULT_NAME = "default"

Result = TypeVar("Result")

_USUAL_SECONDS = 1800  # For a load or a save, in case git hangs.
_SHARE_FOR_ARRIVAL_CHECK = 0.1  # Of a save's time, to find out whether a failed push has arrived.
# These outrank any .gitattributes in the folder, so that every file comes back byte for byte.
_ATTRIBUTES = "* -text -eol -ident -filter -working-tree-encoding\n"
_CONFIG = """
[user]
name = iris-batch
email = iris-batch@example.invalid
[core]
# New files then go into one pack, which a push sends as it is.
bigFileThreshold = 0
compression = 1
fsync = none
[fetch]
unpackLimit = 1
"""
# A killed foreach leaves these behind.
_NEVER_SAVED = (LOCK, STAGING_PREFIX + UNIQUE_ENDING, f".{BASELINE}.lock", f".{BASELINE}.draft")
_IS_NEVER_SAVED = re.compile("|".join(map(fnmatch.translate, _NEVER_SAVED)))
_FORBIDDEN_IN_A_NAME = re.compile(r"[\x00-\x20\x7f/~^:?*\[\\]|\.\.|@\{|^\.|\.$|\.lock$")


def name_of_ref(organization: str, name: str, source: str) -> str:
    if _FORBIDDEN_IN_A_NAME.search(name) or len(os.fsencode(name)) > 100:
        raise UsageError(
            f"{source} must be valid as one part of a ref, such as nightly-scan, and "
            f"{name[:100]!r} is not. Use up to 100 letters, digits and dashes."
        )
    return f"refs/iris-batch/{organization.lower()}/{name}"


class FolderRef:
    """Each method raises FolderError, whose message has the remedy."""

    def __init__(
        self,
        name: str,
        repository: str,
        token: str,
        places: Places,
        seconds: float = _USUAL_SECONDS,
    ) -> None:
        """`seconds` is the time limit for each method."""
        self._seconds = seconds
        self.name = name
        self.short_name = name.rpartition("/")[2]
        self._places = places
        self._settings = load_settings({"config": places.config}, os.environ)
        server = self._settings.github_url
        self._url = f"{server}/{repository}.git"
        certificates = prepare_clients(self._settings, server)
        self._access = Access(github_url=server, token=token, certificates=certificates)
        self._git = [f"--git-dir={places.git_dir}", f"--work-tree={places.folder}"]
        self._limit = Limit(0, threading.Event())

    def folder_names(self) -> list[str]:
        """Returns the names of the organization's folders. A reply that is not git's raises."""
        with self._explaining("load"):
            return sorted(self._retrying(self._commits_by_name))

    def load(self, *, only_baseline: bool = False) -> str:
        """Fills the folder, and returns the commit. The ref must exist."""
        fetch = [*self._git, "fetch", "--quiet", "--no-tags", "--no-auto-gc"]
        if only_baseline:
            fetch.append("--filter=blob:none")
        with self._explaining("load"):
            self._retrying(lambda remote: remote.run([*fetch, "--depth=1"], self.name))
            commit = self._run("rev-parse", "FETCH_HEAD^{commit}")
            baseline = self._run("ls-tree", commit, BASELINE).split()
            if baseline[1:2] != ["blob"]:
                raise FolderError(
                    f"{self.name} has no {BASELINE}, so nothing was changed. Push its last good "
                    "commit there again, or delete that ref to start again."
                )
            if only_baseline:
                alone = ["-c", "fetch.negotiationAlgorithm=noop", *fetch]
                self._retrying(lambda remote: remote.run(alone, baseline[2]))
                self._run(
                    "update-index", "--add", "--cacheinfo", f"100644,{baseline[2]},{BASELINE}"
                )
            else:
                self._run("read-tree", commit)
            self._run("checkout-index", "--all", "--index")
        return commit

    def message_of(self, commit: str) -> str:
        with self._explaining("load"):
            return self._run("cat-file", "commit", commit).partition("\n\n")[2]

    def save(self, parent: str | None, message: str) -> str:
        """Saves the folder on top of the commit that it was loaded from, and returns the commit."""
        self._refuse_what_cannot_be_saved()
        for_check = _SHARE_FOR_ARRIVAL_CHECK * self._seconds
        with self._explaining("save", seconds_to_spare=for_check):
            commit = self._commit(parent, message)
            push = [*self._git, "push", "--quiet", "--no-verify"]
            try:
                self._retrying(lambda remote: remote.run(push, f"{commit}:{self.name}"))
            except (ReadError, TimeIsUp):
                if not self._has_arrived(commit, parent, min(for_check, self._settings.timeout)):
                    raise
        return commit

    def create_empty_folder(self) -> None:
        git_dir = self._places.git_dir
        self._places.folder.mkdir(0o700)
        with self._explaining("load"):
            init = ["init", "--quiet", "--bare", "--template=", "--object-format=sha1"]
            run_git([f"--git-dir={git_dir}", *init], self._limit)
        (git_dir / "info").mkdir()
        (git_dir / "info" / "attributes").write_text(_ATTRIBUTES)
        with open(git_dir / "config", "a") as config:
            config.write(_CONFIG)

    def _refuse_what_cannot_be_saved(self) -> None:
        folder = str(self._places.folder)
        entries = entries_under(folder, lambda entry: bool(_IS_NEVER_SAVED.match(entry.name)))
        try:
            problem = storable.first_problem(folder, entries)
        except OSError as error:
            problem = f"{error.filename} cannot be read: {error.strerror}. Change its mode."
        if problem:
            raise FolderError(f"cannot save the folder in {self.name}: {problem}")

    def _commit(self, parent: str | None, message: str) -> str:
        left_out = [
            f":(top,exclude,glob)**/{name}{below}" for name in _NEVER_SAVED for below in ("", "/**")
        ]
        self._run("add", "--all", "--force", "--", ":/", *left_out)
        parents = ["-p", parent] if parent else []
        return self._run("commit-tree", *parents, "-m", message, self._run("write-tree"))

    def _has_arrived(self, commit: str, parent: str | None, seconds: float) -> bool:
        """A push whose reply was lost may have arrived. Raises if another run's has instead."""
        try:
            remote = self._remote(self._limit.separate(seconds), tries=1)
            present = self._commits_by_name(remote).get(self.short_name)
        except (ReadError, TimeIsUp):
            return False
        if present not in (commit, parent):
            raise FolderError(
                f"{self.name} has changed since this run loaded it, so this run did not overwrite "
                "it. Give every run that uses this folder the same concurrency group."
            )
        return present == commit

    def _commits_by_name(self, remote: Remote) -> dict[str, str]:
        prefix = self.name.rpartition("/")[0] + "/"
        listing, trace = remote.run(["ls-remote"], f"{prefix}*")
        refuse_if_not_git(bool(listing), trace)
        lines = (line.split("\t") for line in os.fsdecode(listing).split("\n")[:-1])
        return {ref.removeprefix(prefix): commit for commit, ref in lines if ref.startswith(prefix)}

    def _retrying(self, attempt: Callable[[Remote], Result]) -> Result:
        tries = 0
        while True:
            tries += 1
            try:
                return attempt(self._remote(self._limit, tries))
            except ReadError as error:
                wait = waits.backoff(waits.WAITS.after_error, tries)
                patience_left = self._settings.patience - self._limit.seconds_used()
                # A large folder may take longer than the patience, and still gets a second try.
                is_out_of_patience = tries > 1 and wait > patience_left
                if (
                    not is_temporary(error)
                    or is_out_of_patience
                    or wait > self._limit.seconds_left()
                ):
                    raise
                console.say(f"trying {self.name} again, after: {error.failure.detail}")
                self._limit.sleep(wait)

    def _remote(self, limit: Limit, tries: int) -> Remote:
        # The server is silent while it works on a large folder, so each try waits longer.
        silence = tries * max(round(self._settings.timeout), 1)
        return Remote(self._url, self._access, silence, limit, is_traced=True, may_push=True)

    def _run(self, *arguments: str) -> str:
        output = run_git([*self._git, *arguments], self._limit).stdout
        return output.decode(errors="replace").strip()

    @contextlib.contextmanager
    def _explaining(self, verb: str, seconds_to_spare: float = 0) -> Iterator[None]:
        self._limit = self._limit.separate(self._seconds - seconds_to_spare)
        try:
            yield
        except (ReadError, TimeIsUp) as error:
            raise FolderError(
                f"cannot {verb} the folder in {self.name}: {explain_failure(error, verb)}"
            ) from None
