"""Runs `foreach` on the stand-in, in a folder of its own."""

import sys
from datetime import UTC, datetime, timedelta

from iris_batch.times import record_time
from tests.support import commands
from tests.support.harness import QUICK, VALIDATOR, iris, wait_for
from tests.support.snapshots import filters, repository_record, whole, write_snapshot
from tests.support.standin import api, repos

NAME = 'echo "$REPOSITORY"'
# It shows that it has started, and then waits until the test lets it go on.
WAIT = """
touch "$START_DIR/$REPOSITORY.started"
until [ -e "$START_DIR/go" ]; do sleep 0.02; done
"""
# It has a child in its process group, and starts no process after it has said that it is ready.
HANG = 'sleep 600 & : > "$START_DIR/$REPOSITORY.started"; wait'


def only_for(name, script):
    return f'if [ "$REPOSITORY" = {name} ]; then {script}\nfi'


def python(function):
    """Returns the words that make a function of commands.py the command."""
    return ["--", sys.executable, "-S", "-P", commands.__file__, function.__name__]


class Nightly:
    def __init__(self, acme, folder):
        self.acme, self.folder = acme, folder
        self.baseline, self.mirrors, self.tmp = (
            folder / name for name in ("baseline", "mirrors", "tmp")
        )
        self.tmp.mkdir()
        self._time = datetime(2025, 1, 1, 3, tzinfo=UTC)

    def add(self, name, *details):
        """Adds a repository that the test may change."""
        path = repos.create(self.folder / "server" / f"{len(self.acme.repos)}{name}", *details)
        return self.acme.add(name, path)

    def snapshot(self, file="new", **ending):
        """Writes what a cycle would print, a day after the last, without the time for a cycle."""
        self._time += timedelta(days=1)
        records = [
            repository_record(
                name,
                github_id=self.acme.repos[name].id,
                remote_url=self.acme.remote(name),
                digest=digest,
                default_branch=api.default_branch(self.acme.repos[name].path),
            )
            for name, digest in self.acme.right().items()
        ]
        ending = {"started_at": record_time(self._time), **ending}
        write_snapshot(self.folder / file, *whole(*records, **ending))
        return self

    def snapshot_without(self, name, **filter_values):
        """Writes a snapshot from which these filters have left that repository out."""
        repo = self.acme.repos.pop(name)
        self.snapshot(excluded=1, excluded_ids=[repo.id], filters=filters(**filter_values))
        self.acme.repos[name] = repo
        return self

    def start(self, *flags, script=None, env=None, program=QUICK, **options):
        """Starts `foreach` on the last snapshot. The `script` is run by sh."""
        command = ["--", "sh", "-c", script] if script else []
        words = ["foreach", "--baseline=baseline", "new", *flags, *command]
        env = {"TMPDIR": self.tmp, **(env or {})}
        return self.acme.start(*words, program=program, env=env, cwd=self.folder, **options)

    def run(self, *flags, env=None, script=None, **options):
        """Runs `foreach` to its end, and checks that it leaves no process and no file behind."""
        return self.finish(self.start(*flags, script=script, env=env, **options))

    def finish(self, run):
        result = run.finish()
        assert self.leftovers() == []
        return result

    def night(self, *flags, **options):
        return self.snapshot().run(*flags, **options)

    def leftovers(self):
        hidden = [*self.folder.glob(".baseline*"), *self.folder.glob("*/.iris-batch*")]
        return [*self.tmp.iterdir(), *hidden]

    def wait_until_started(self, *names):
        wait_for(lambda: all((self.folder / f"{name}.started").exists() for name in names))

    def let_go(self):
        (self.folder / "go").touch()

    def iris(self, command, *words):
        return iris(command, "--baseline=baseline", *words, cwd=self.folder)

    def pending(self, file="new"):
        """Returns each change's record by its name."""
        records = self.iris("diff", file).records
        for record in records:
            VALIDATOR.validate(record)
        return {record["repository"]: record for record in records}

    def failures(self):
        """Returns the count and the last failure of each pending repository."""
        return {name: (r["failures"], r["last_failure"]) for name, r in self.pending().items()}

    def results(self, folder="results"):
        """Returns the text of each result's file `r`, by the name before the @."""
        files = (self.folder / folder).glob("*/r")
        return {file.parent.name.rpartition("@")[0]: file.read_text().strip() for file in files}

    def mirror(self, name):
        return self.mirrors / self.acme.repos[name].id
