"""Measures this checkout beside an earlier commit. The two take turns, each with its own files."""

import shutil
import subprocess
from collections import defaultdict

from tests.support.harness import REAL, ROOT, environment
from tools import bench_cycle, bench_foreach, bench_offline
from tools.measure import measure, median

PARTS = ["far", "nightly", "scale", "offline"]


class Versions:
    def __init__(self, commit, folder):
        self._roots = {"earlier": folder / "earlier-source", "now": ROOT}
        self._samples = defaultdict(lambda: defaultdict(list))
        self._roots["earlier"].mkdir()
        archive = subprocess.check_output(["git", "archive", commit], cwd=ROOT)
        subprocess.run(["tar", "-x"], input=archive, cwd=self._roots["earlier"], check=True)

    def in_turn(self, run):
        return sorted(self._roots, reverse=bool(run % 2))

    def environment(self, version, env=None):
        return (env or environment(None)) | {"PYTHONPATH": str(self._roots[version])}

    def measure(self, name, version, command, env=None):
        cost, stdout = measure(command, self.environment(version, env))
        self._samples[name][version].append(cost)
        return stdout

    def print_ratios(self):
        for name, samples in self._samples.items():
            earlier, now = median(samples["earlier"]), median(samples["now"])
            print(
                f"  {name:31} {earlier.seconds:6.2f} s to {now.seconds:6.2f} s "
                f"({now.seconds / earlier.seconds:.2f}x)  "
                f"{earlier.mebibytes:4.0f} MiB to {now.mebibytes:4.0f} MiB "
                f"({now.mebibytes / earlier.mebibytes:.2f}x)",
                flush=True,
            )


def far(versions, runs, folder):
    readers = ("git", "http")
    scenario = bench_cycle.SCENARIOS["far"]
    with bench_cycle.organization(scenario, readers, folder) as (github, env, right):
        for run in range(runs):
            for reader in readers:
                for version in versions.in_turn(run):
                    command = [*REAL, "snapshot", "acme", "--reader", reader]
                    stdout = versions.measure(f"the {reader} reader", version, command, env)
                    if bench_cycle.digests_in(reader, stdout) != right:
                        raise SystemExit(f"{reader} did not give the formula's digests")
                    github.requests.clear()


def nightly(versions, runs, folder):
    scenario = bench_cycle.SCENARIOS["far"]
    with bench_cycle.organization(scenario, ("git", "http"), folder) as (github, env, _):
        for run, work, night in bench_foreach.each_night(github, runs, folder):
            for version in versions.in_turn(run):
                (work / version).mkdir(exist_ok=True)
                command = bench_foreach.nightly_job(work / version, bench_foreach.NIGHTS[night])
                versions.measure(night, version, command, env)
                github.requests.clear()
                bench_foreach.check_mirrors(github, work / version)


def scale(versions, runs, folder):
    foreach = [*REAL, "foreach", "--baseline", folder / "baseline", folder / "new", "--", "true"]
    on_largest_organization(versions, {"foreach": foreach}, runs, folder)


def offline(versions, runs, folder):
    on_largest_organization(versions, bench_offline.offline_commands(folder), runs, folder)


def on_largest_organization(versions, commands, runs, folder):
    originals = {}
    for version in versions.in_turn(0):
        written = bench_offline.write_files(
            folder, bench_offline.LARGEST, versions.environment(version)
        )
        originals[version] = written.rename(folder / f"baseline-{version}")
    for run in range(runs):
        for name, command in commands.items():
            for version in versions.in_turn(run):
                shutil.copy(originals[version], folder / "baseline")
                bench_offline.prepare(name, folder, versions.environment(version))
                bench_offline.check(name, versions.measure(name, version, command), folder)


def compare(commit, part, runs, folder):
    print(f"\n{part}: from {commit} to this checkout", flush=True)
    versions = Versions(commit, folder)
    measure_part = {"far": far, "nightly": nightly, "scale": scale, "offline": offline}[part]
    measure_part(versions, runs, folder)
    versions.print_ratios()
