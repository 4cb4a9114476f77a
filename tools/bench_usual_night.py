"""Measures how close a usual night comes to the shortest possible, beside GNU parallel.

The commands only sleep, so the time depends on nothing but the order in which they start.
"""

import math
import random
import shutil
import statistics
from concurrent.futures import ThreadPoolExecutor

from tests.support.harness import REAL, environment
from tests.support.snapshots import on_day, repository_record, write_snapshot
from tools.bench_offline import count_pending
from tools.measure import measure

NAMES = [f"repo-{number:02}" for number in range(61)]
MEDIAN_SECONDS = 3
JOBS = (4, 12)


def prepare_night(folder, day, usual_seconds, chance):
    """Writes a snapshot in which every repository has changed, and how long each will take."""
    records = [repository_record(name, commit=day) for name in NAMES]
    write_snapshot(folder / "snapshot", *on_day(day, *records))
    seconds = [usual * chance.uniform(0.8, 1.2) for usual in usual_seconds]
    for name, each in zip(NAMES, seconds, strict=True):
        (folder / name).write_text(f"{each:.3f}\n")
    return seconds


def time_foreach(folder, baseline, jobs):
    sleep = ["sh", "-c", 'sleep "$(cat "$0/$REPOSITORY")"', folder]
    foreach = [*REAL, "foreach", "--baseline", baseline, folder / "snapshot", f"--jobs={jobs}"]
    cost, _ = measure([*foreach, "--", *sleep], environment(None))
    if count_pending(baseline, folder / "snapshot"):
        raise SystemExit("foreach did not record every change")
    return cost.seconds


def time_gnu_parallel(folder, jobs):
    command = ["parallel", f"-j{jobs}", f'sleep "$(cat {folder}/{{}})"', ":::", *NAMES]
    return measure(command, environment(None, HOME=folder))[0].seconds


def ratios_for_one_organization(seed, folder):
    """Returns each program's time on the second night, as a ratio to the limit."""
    folder.mkdir()
    chance = random.Random(seed)
    usual_seconds = [chance.lognormvariate(math.log(MEDIAN_SECONDS), 1) for _ in NAMES]
    prepare_night(folder, 1, usual_seconds, chance)
    time_foreach(folder, folder / "first-night", max(JOBS))
    seconds = prepare_night(folder, 2, usual_seconds, chance)
    ratios = {}
    for jobs in JOBS:
        limit = max(max(seconds), sum(seconds) / jobs)
        baseline = shutil.copy(folder / "first-night", folder / "baseline")
        ratios[jobs, "foreach"] = time_foreach(folder, baseline, jobs) / limit
        if shutil.which("parallel"):
            ratios[jobs, "GNU parallel"] = time_gnu_parallel(folder, jobs) / limit
    return ratios


def beside_gnu_parallel(runs, folder):
    print(f"\nusual: {len(NAMES)} changed repositories, as a ratio to the shortest possible time")
    with ThreadPoolExecutor(runs) as pool:  # Each run has its own seed. Sleeping needs no core.
        folders = [folder / str(seed) for seed in range(runs)]
        samples = list(pool.map(ratios_for_one_organization, range(runs), folders))
    for jobs, program in samples[0]:
        ratios = [sample[jobs, program] for sample in samples]
        print(
            f"  {jobs:2} jobs  {program:12}  {statistics.median(ratios):.2f}  "
            f"({min(ratios):.2f} to {max(ratios):.2f})"
        )
