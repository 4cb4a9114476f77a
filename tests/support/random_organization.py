"""An organization that changes at random, and its snapshots. It needs no server and no git."""

import itertools
from fnmatch import fnmatch
from typing import NamedTuple

from tests.support.snapshots import failure, filters, repository_record, whole

EVENTS = ["push"] * 3 + ["undo"] * 3 + ["switch", "rename", "swap", "delete", "archive"]


class State(NamedTuple):
    """A repository as it is, and also a result: what that was made from."""

    name: str
    digest: str
    default_branch: str


def matches(name, globs):
    return any(fnmatch(name, glob) for glob in globs)


class Organization:
    def __init__(self, rng):
        self.rng, self.numbers = rng, itertools.count(1)
        self.repositories, self.earlier = {}, {}  # States, by GitHub id.
        self.archived, self.forks = set(), set()
        self.only_pushed = set()  # Nothing else ever happens to these.
        for _ in range(12):
            self.create(self.new_name())
        self.forks.add(list(self.repositories)[-1])

    def new_name(self):
        return f"r{next(self.numbers)}{self.rng.choice('aaabbbbx')}"

    def new_digest(self):
        return f"v1:{next(self.numbers):064x}"

    def create(self, name):
        self.repositories[f"R_{next(self.numbers)}"] = State(name, self.new_digest(), "main")

    def named(self, name):
        return next((state for state in self.repositories.values() if state.name == name), None)

    def change(self, rate):
        for github_id, state in list(self.repositories.items()):
            if self.rng.random() >= rate:
                continue
            self._apply(
                "push" if github_id in self.only_pushed else self.rng.choice(EVENTS), github_id
            )
            if not self.named(state.name) and self.rng.random() < 0.3:
                self.create(state.name)

    def _apply(self, event, github_id):
        state = self.repositories[github_id]
        earlier, self.earlier[github_id] = self.earlier.get(github_id, state), state
        if event == "delete":
            del self.repositories[github_id]
            self.create(self.new_name())
        elif event == "archive":
            self.archived ^= {github_id}
        elif event == "undo" and self.named(earlier.name) in (None, state):
            self.repositories[github_id] = earlier
        elif event == "switch":
            other = "next" if state.default_branch == "main" else "main"
            self.repositories[github_id] = state._replace(default_branch=other)
        elif event == "swap":
            other_id = self.rng.choice(sorted(self.repositories.keys() - self.only_pushed))
            other = self.repositories[other_id]
            self.repositories[other_id] = other._replace(name=state.name)
            self.repositories[github_id] = state._replace(name=other.name)
        elif event == "rename":
            self.repositories[github_id] = state._replace(name=self.new_name())
        else:
            self.repositories[github_id] = state._replace(digest=self.new_digest())

    def is_left_out(self, github_id, rules):
        name = self.repositories[github_id].name
        return (
            (github_id in self.archived and not rules["archived"])
            or (github_id in self.forks and not rules["forks"])
            or matches(name, rules["exclude"])
            or (bool(rules["include"]) and not matches(name, rules["include"]))
        )

    def snapshot(self, started_at, mishap_rate, listing, **rules):
        """`listing` is `whole`, `short`, `refused` or `cut off`."""
        rules = filters(**rules)
        listed = list(self.repositories)
        if listing in ("short", "refused"):
            listed = self.rng.sample(listed, self.rng.randrange(len(listed)))
        read, failures, left_out = [], [], []
        for github_id in listed:
            name, digest, branch = self.repositories[github_id]
            if self.is_left_out(github_id, rules):
                left_out.append(github_id)
            elif self.rng.random() < mishap_rate / 2:
                failures.append(failure(name) | {"github_id": github_id})
            else:
                facts = {"github_id": github_id, "digest": digest, "default_branch": branch}
                read.append(repository_record(name, **facts))
        if listing == "cut off":
            return read
        return whole(
            *read,
            failures=failures,
            excluded=len(left_out),
            excluded_ids=left_out,
            filters=rules,
            expected=len(self.repositories),
            complete=listing != "refused",
            started_at=started_at,
        )
