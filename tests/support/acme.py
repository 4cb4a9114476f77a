"""A stand-in organization that knows its right answers, and faults to give it."""

import itertools
import shutil
from collections import Counter

from tests.support.harness import QUICK, Run, environment, wait_for
from tests.support.standin import repos
from tests.support.standin.github import GitHub

EMPTY_DIGEST = "v1:e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"


def build_shelf(folder, size=7):
    """Different repositories, with the formula's digest of each."""
    branches = [b"main", *(b"topic/%d" % number for number in range(size))]
    paths = [repos.create(folder / f"shelf-{n}", branches[: n + 1], [b"v1"]) for n in range(size)]
    return {path: repos.formula(path) for path in paths}


class Acme(GitHub):
    def __init__(self, shelf, tls=None):
        super().__init__(tls=tls)
        self._shelf = shelf
        self._runs = []

    def __exit__(self, *error):
        for run in self._runs:
            run.kill_all()
        super().__exit__(*error)

    def fill(self, count):
        for number, path in zip(range(count), itertools.cycle(self._shelf)):
            self.add(f"r{number}", path)
        return self

    def right(self, but=()):
        return {
            name: self._shelf.get(repo.path) or repos.formula(repo.path)
            for name, repo in self.repos.items()
            if name not in but
        }

    def start(self, *arguments, env=None, program=None, **options):
        # Workers that would stay idle only slow the tests down. A later flag beats this one.
        program = program or [*QUICK, "snapshot", f"--parallelism={min(len(self.repos), 16) or 1}"]
        env = environment(self.url, **{"IRIS_ORGANIZATION": "acme", **(env or {})})
        self._runs.append(Run([*program, *arguments], env, **options))
        return self._runs[-1]

    def snapshot(self, *arguments, **options):
        return self.start(*arguments, **options).finish().check_snapshot()

    def pages(self):
        return [request.variables for request in self.requests if request.is_graphql]

    def reads(self, name=None):
        return [r for r in self.requests if r.repository and name in (None, r.repository)]

    def wait_for_reads(self, *names):
        wait_for(lambda: all(map(self.reads, names)))


def on_reads(reply, *names, times=float("inf")):
    """For the named repositories, or all: the first `times` requests of each get `reply`."""
    seen = Counter()

    def fault(request):
        if request.repository and (not names or request.repository in names):
            seen[request.repository] += 1
            return reply if seen[request.repository] <= times else None
        return None

    return fault


def on_pages(*replies):
    """One reply for each request in turn. `None`, and whatever comes after, is the honest one."""
    remaining = iter(replies)
    return lambda request: next(remaining, None) if request.is_graphql else None


def storm(reply, after=0, workers=3):
    """From the `after`th request on, every read gets `reply`, until the probes have seen enough.

    It is counted in requests and not in seconds: one in flight for each worker, twice for a reader
    that falls back on git, and then some probes.
    """
    seen = itertools.count()

    def fault(request):
        is_hit = after <= next(seen) < after + 2 * workers + 8
        return reply if is_hit and request.repository else None

    return fault


def program_in(folder, name, script):
    """Variables under which a shell script is the program of that name."""
    (folder / "bin").mkdir(exist_ok=True)
    (folder / "bin" / name).write_text(f"#!/bin/sh\n{script}\n")
    (folder / "bin" / name).chmod(0o755)
    return {"PATH": f"{folder / 'bin'}:{environment(None)['PATH']}"}


def git_wrapper(folder, script):
    return program_in(folder, "git", f'{script}\nexec {shutil.which("git")} "$@"')
