"""Made-up reads for the state machines of a cycle."""

from dataclasses import replace

from iris_batch.cycle.scheduler import Scheduler
from iris_batch.model import Digested, Failure, Heads, Repository
from iris_batch.settings.load import load_settings
from iris_batch.waits import Waits

DOWN = Failure("server", "HTTP 503")
MISSING = Failure("not_found", "HTTP 404")
UNAUTHORIZED = Failure("auth", "HTTP 401")
THROTTLED = Failure("throttled", "HTTP 429")
HEADS = Heads("v1:same", 1, "git")


def settings(**changes):
    return replace(load_settings({}, {}), **changes)


def repository(name, **facts):
    return Repository(name, name, f"https://git.example.com/acme/{name}.git", **facts)


def read(name, reader, **changes):
    return Digested(repository(name), replace(HEADS, reader=reader, **changes))


def new_scheduler(names, say=lambda notice: None, can_pause=True, **changes):
    """Returns a scheduler with the real waits, whose token dates from time 0."""
    scheduler = Scheduler(settings(**changes), Waits(), say, login_time=0, can_pause=can_pause)
    for name in names:
        scheduler.add(repository(name))
    return scheduler
