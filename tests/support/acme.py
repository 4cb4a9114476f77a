"""A stand-in organization that knows its right answers, and faults to give it."""

import itertools
import json
import shutil
import time
from collections import Counter

from tests.support.harness import QUICK, Run, environment, wait_for
from tests.support.standin import repos
from tests.support.standin.github import GitHub
from tests.support.standin.wire import json_reply

EMPTY_DIGEST = "v1:e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"

# The tests share git's replies for the repositories that none of them changes.
_SHARED_REPLIES = {}
_DIGESTS_BY_REFS = {}


def create_git_repos(folder, size=7):
    """Creates different repositories, and returns the formula's digest for each path."""
    branches = [b"main", *(b"topic/%d" % number for number in range(size))]
    paths = [repos.create(folder / f"repo-{n}", branches[: n + 1], [b"v1"]) for n in range(size)]
    return {path: repos.formula(path) for path in paths}


def digest_of(path):
    """Runs the formula, unless it has been run on a bare repository with the very same refs."""
    files = [path / "HEAD", *path.glob("packed-refs"), *path.glob("refs/**/*")]
    refs = frozenset((f.relative_to(path), f.read_bytes()) for f in files if not f.is_dir())
    if refs not in _DIGESTS_BY_REFS:
        _DIGESTS_BY_REFS[refs] = repos.formula(path)
    return _DIGESTS_BY_REFS[refs]


class Acme(GitHub):
    def __init__(self, git_repos, tls=None):
        super().__init__(tls=tls)
        self._git_repos = git_repos
        self._runs = []

    def __exit__(self, *error):
        for run in self._runs:
            if not run.is_finished:
                run.kill_all()
        super().__exit__(*error)

    def replies_for(self, path):
        return _SHARED_REPLIES if path in self._git_repos else super().replies_for(path)

    def fill(self, count):
        for number, path in zip(range(count), itertools.cycle(self._git_repos)):
            self.add(f"r{number}", path)
        return self

    def right(self, but=()):
        """Returns the formula's digest for each name."""
        return {
            name: self._git_repos.get(repo.path) or digest_of(repo.path)
            for name, repo in self.repos.items()
            if name not in but
        }

    def start(self, *arguments, env=None, program=None, **options):
        """Starts `snapshot` with short waits, or else the `program`."""
        program = program or self._snapshot_command()
        env = environment(self.url, **{"IRIS_ORGANIZATION": "acme", **(env or {})})
        self._runs.append(Run([*program, *arguments], env, **options))
        return self._runs[-1]

    def snapshot(self, *arguments, env=None, program=None, **options):
        """Runs a cycle to its end, and checks what every snapshot promises."""
        return self.start(*arguments, env=env, program=program, **options).finish().check_snapshot()

    def _snapshot_command(self):
        # More workers would only slow the tests down. A later flag overrides this one.
        workers = min(max(len(self.repos), 1), 4)
        return [*QUICK, "snapshot", f"--parallelism={workers}"]

    def pages(self):
        return [request.variables for request in self.requests if request.is_graphql]

    def reads(self, name=None):
        return [r for r in self.requests if r.repository and name in (None, r.repository)]

    def wait_for_reads(self, *names):
        wait_for(lambda: all(map(self.reads, names)))


def on_reads(reply, *names, times=float("inf")):
    """Gives `reply` to the first `times` requests for each named repository, or for every one."""
    seen = Counter()

    def fault(request):
        if request.repository and (not names or request.repository in names):
            seen[request.repository] += 1
            return reply if seen[request.repository] <= times else None
        return None

    return fault


def on_pages(*replies):
    """Gives the pages these replies in turn. `None`, and every later page, gets the normal one."""
    remaining = iter(replies)
    return lambda request: next(remaining, None) if request.is_graphql else None


def outage(reply, after, requests):
    """Gives every read `reply`, for a number of requests and not of seconds."""
    seen = itertools.count()

    def fault(request):
        is_hit = next(seen) in range(after, after + requests)
        return reply if is_hit and request.repository else None

    return fault


def rate_limited(seconds):
    """Returns the reply for an hourly rate limit that is used up for that long."""
    headers = {"x-ratelimit-remaining": 0, "x-ratelimit-reset": int(time.time() + seconds)}
    return json_reply({"errors": [{"type": "RATE_LIMITED", "message": "slow down"}]}, 200, headers)


def edit_pages(acme, edit):
    """Lets `edit` change the `repositories` object of each page."""

    def fault(request):
        if not request.is_graphql:
            return None
        document = json.loads(acme.normal_reply(request).body)
        edit(document["data"]["repositoryOwner"]["repositories"])
        return json_reply(document)

    acme.fault = fault


def program_in(folder, name, script):
    """Returns the variables under which a shell script is the program of that name."""
    (folder / "bin").mkdir(exist_ok=True)
    (folder / "bin" / name).write_text(f"#!/bin/sh\n{script}\n")
    (folder / "bin" / name).chmod(0o755)
    return {"PATH": f"{folder / 'bin'}:{environment(None)['PATH']}"}


def git_wrapper(folder, script):
    return program_in(folder, "git", f'{script}\nexec {shutil.which("git")} "$@"')
