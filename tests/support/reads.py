"""Made-up reads for the state machines of a cycle."""

from dataclasses import replace

from iris_batch.model import Digested, Failure, Heads, Repository
from iris_batch.settings.load import load_settings

DOWN = Failure("server", "HTTP 503")
MISSING = Failure("not_found", "HTTP 404")
UNAUTHORIZED = Failure("auth", "HTTP 401")
THROTTLED = Failure("throttled", "HTTP 429")
HEADS = Heads("v1:same", 1, "git")


def settings(**changes):
    return replace(load_settings({}, {}), **changes)


def repository(name):
    return Repository(name, name, f"https://git.example.com/acme/{name}.git")


def read(name, reader, **changes):
    return Digested(repository(name), replace(HEADS, reader=reader, **changes))
