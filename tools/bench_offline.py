"""Measures `diff`, `ack` and `redo` on made-up snapshots, in which every repository has changed."""

import shutil
import statistics
import subprocess
import time

from tests.support.harness import REAL, environment
from tests.support.snapshots import last_record, repository_record, write_snapshot
from tools.measure import measure, median


def write_files(folder, size):
    """Writes the snapshots `old` and `new`, a baseline of `old`, and the ids."""
    for name, commit in (("old", 1), ("new", 2)):
        records = [repository_record(f"repo-{number}", commit=commit) for number in range(size)]
        write_snapshot(folder / name, *records, last_record(size))
    (folder / "ids").write_text("".join(record["github_id"] + "\n" for record in records))
    baseline = folder / f"baseline-{size}"
    measure([*REAL, "diff", "--baseline", baseline, folder / "old", "--update"], environment(None))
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


def largest_organization(runs, folder, size=100_000):
    original, baseline, new = write_files(folder, size), folder / "baseline", folder / "new"
    from_ids = ["sh", "-c", 'exec "$@" < "$0"', folder / "ids"]
    commands = {
        "OLD NEW": [*REAL, "diff", folder / "old", new],
        "--update": [*REAL, "diff", "--baseline", baseline, new, "--update"],
        "diff": [*REAL, "diff", "--baseline", baseline, new],
        "redo": [*REAL, "redo", "--baseline", baseline, "--all"],
        "ack -": [*from_ids, *REAL, "ack", "--baseline", baseline, new, "-"],
    }
    samples = {name: [] for name in commands}
    for _ in range(runs):
        for name, command in commands.items():
            shutil.copy(original, baseline)
            cost, stdout = measure(command, environment(None))
            samples[name].append(cost)
            if name == "redo" and count_pending(baseline, folder / "old") != size:
                raise SystemExit("redo did not mark every repository")
            prints_changes = name not in ("redo", "ack -")
            if prints_changes and stdout.count('"change":"changed"') != size:
                raise SystemExit("diff did not find every change")
        if count_pending(baseline, new):
            raise SystemExit("ack did not record every change")
    print(f"\noffline: {size} repositories, all changed")
    for name, each in samples.items():
        cost = median(each)
        print(f"  {name:8} {cost.seconds:7.2f} s  memory {cost.mebibytes:4.0f} MiB", flush=True)
