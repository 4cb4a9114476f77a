"""The scheduler under seeded random incidents. `simulate` itself fails if a cycle stalls."""

import math
import os
import random
from dataclasses import replace

import pytest

from tests.support.reads import DOWN, MISSING, THROTTLED
from tests.support.simulation import HANG, broken, first_of, flapping, outage, simulate

SEEDS = range(int(os.environ.get("INCIDENT_SEEDS", 60)))
LONGEST_PROBE = 60


def random_incident(rng):
    """Returns a server with an incident, and the time by which it is over."""
    start, seconds = rng.choice([0, rng.uniform(0, 4)]), rng.choice([1, 10, 100, 240])
    answer = rng.choice([DOWN, THROTTLED, replace(THROTTLED, retry_after=rng.uniform(1, 30))])
    server = rng.choice(
        [
            outage(answer, start, seconds),
            outage(HANG, start, seconds),
            outage(DOWN, start, seconds, share=rng.uniform(0.7, 0.95)),
            flapping(DOWN, up=2, down=2, start=start, seconds=seconds),
            first_of(outage(answer, start, 5), outage(rng.uniform(16, 50), start, seconds)),
            first_of(outage(DOWN, start, seconds / 2), outage(HANG, start, seconds)),
        ]
    )
    return server, start + max(seconds, 5)


def random_casualties(rng, size):
    """Returns a server on which repositories break or vanish on the way, and their numbers."""
    numbers = rng.sample(range(size), rng.choice([0, 1, size // 10]))
    servers = [
        broken(rng.choice([DOWN, MISSING]), {number}, start=rng.choice([0, rng.uniform(0, 5)]))
        for number in numbers
    ]
    return first_of(*servers), set(numbers)


@pytest.mark.parametrize("seed", SEEDS)
def test_an_incident_with_an_end_loses_no_healthy_repository(seed):
    rng = random.Random(seed)
    size, read_seconds = rng.choice([5, 40, 200]), rng.uniform(0.05, 0.8)
    incident, end = random_incident(rng)
    casualties, doomed = random_casualties(rng, size)
    reader = rng.choice(["git", "http"])
    run = simulate(first_of(casualties, incident), size, read_seconds, seed, reader=reader)
    assert not run.scheduler.has_work() and run.lost <= doomed
    # A throttle halves the reads at once. The last term is for the retries of the broken ones.
    assert run.now <= end + LONGEST_PROBE + size / 8 * read_seconds + 60


@pytest.mark.parametrize("share", [0.05, 0.1, 0.2, 0.3, 0.4])
def test_random_errors_cost_little_more_than_their_retries(share):
    size, read_seconds, seeds = 608, 0.8, range(4)
    runs = [simulate(outage(DOWN, share=share), size, read_seconds, seed) for seed in seeds]
    ideal_seconds = size / 16 * read_seconds / (1 - share)
    ideal_losses = len(seeds) * size * share**5
    for run in runs:
        nearly_all_done = sorted(run.digested_at.values())[int(0.95 * size)]
        assert nearly_all_done <= 1.1 * ideal_seconds and run.now <= ideal_seconds + 35
    assert sum(len(run.failed) for run in runs) <= ideal_losses + 2 * math.sqrt(ideal_losses)
