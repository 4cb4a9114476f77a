"""Measures the offline commands on made-up snapshots, in which every repository has changed."""

import shutil
import statistics
import subprocess
import time

from tests.support.harness import REAL, environment
from tests.support.snapshots import last_record, repository_record, write_snapshot
from tools.measure import measure, median

LARGEST = 60_800


def write_files(folder, size, env=None):
    """Writes the snapshots `old` and `new`, a baseline of `old`, and the ids."""
    for name, commit in (("old", 1), ("new", 2)):
        facts = {"commit": commit, "default_branch": "main"}
        records = [repository_record(f"repo-{number}", **facts) for number in range(size)]
        write_snapshot(folder / name, *records, last_record(size))
    (folder / "ids").write_text("".join(record["github_id"] + "\n" for record in records))
    baseline = folder / f"baseline-{size}"
    update = [*REAL, "diff", "--baseline", baseline, folder / "old", "--update"]
    measure(update, env or environment(None))
    return baseline


def count_pending(baseline, snapshot):
    _, stdout = measure([*REAL, "diff", "--baseline", baseline, snapshot], environment(None))
    return stdout.count('"change":"changed"')


def one_ack(folder, size=608, runs=21):
    def seconds(*words):
        began = time.monotonic()
        subprocess.run([*REAL, *words], env=environment(None), check=True, capture_output=True)
        return time.monotonic() - began

    baseline, new = write_files(folder, size), folder / "new"
    pairs = [
        (seconds("--version"), seconds("ack", "--baseline", baseline, new, f"R_repo-{number}"))
        for number in range(runs)
    ]
    if count_pending(baseline, new) != size - runs:
        raise SystemExit("ack did not record each change")
    version, ack = map(statistics.median, zip(*pairs, strict=True))
    print(f"\noffline: {size} repositories, medians of {runs}")
    print(f"  --version {version:6.3f} s\n  one ack   {ack:6.3f} s  {ack / version:.2f}x")


def offline_commands(folder):
    baseline, new = folder / "baseline", folder / "new"
    from_ids = ["sh", "-c", 'exec "$@" < "$0"', folder / "ids"]
    status = [*REAL, "status", "--baseline", baseline, "--max-age", "36500d"]
    return {
        "OLD NEW": [*REAL, "diff", folder / "old", new],
        "--update": [*REAL, "diff", "--baseline", baseline, new, "--update"],
        "diff": [*REAL, "diff", "--baseline", baseline, new],
        "ack -": [*from_ids, *REAL, "ack", "--baseline", baseline, new, "-"],
        "redo": [*REAL, "redo", "--baseline", baseline, "--all"],
        "status": status,
        "status jsonl": [*status, "--format", "jsonl"],
    }


def prepare(name, folder, env):
    """Marks every repository before `status`, so that it prints every row."""
    if name.startswith("status"):
        measure(offline_commands(folder)["redo"], env)


def check(name, stdout, folder):
    """Stops the benchmark unless the command with that name has done all its work."""
    baseline = folder / "baseline"
    if name == "status":
        is_right = stdout.count("marked by redo") == LARGEST
    elif name == "status jsonl":
        is_right = stdout.count('"state":"pending"') == LARGEST
    elif name == "redo":
        is_right = count_pending(baseline, folder / "old") == LARGEST
    elif name in ("ack -", "foreach"):
        is_right = count_pending(baseline, folder / "new") == 0
    else:
        is_right = stdout.count('"change":"changed"') == LARGEST
    if not is_right:
        raise SystemExit(f"{name} did not handle every repository")


def largest_organization(runs, folder):
    original, commands = write_files(folder, LARGEST), offline_commands(folder)
    samples = {name: [] for name in commands}
    for _ in range(runs):
        for name, command in commands.items():
            shutil.copy(original, folder / "baseline")
            prepare(name, folder, environment(None))
            cost, stdout = measure(command, environment(None))
            samples[name].append(cost)
            check(name, stdout, folder)
    print(f"\noffline: {LARGEST} repositories, all changed")
    for name, each in samples.items():
        cost = median(each)
        print(f"  {name:12} {cost.seconds:7.2f} s  memory {cost.mebibytes:4.0f} MiB", flush=True)
