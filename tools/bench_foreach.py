"""Measures the whole nightly job beside all-repos-clone, and `foreach` beside GNU parallel."""

import json
import shutil
import subprocess
import sys
import timeit
from pathlib import Path

from tests.support.harness import REAL, environment
from tests.support.standin import repos
from tools.bench_cycle import SCENARIOS, organization
from tools.bench_offline import LARGEST, count_pending, write_files
from tools.measure import measure, median

# Each night, with the reader that its snapshot uses.
NIGHTS = {"the first": "git", "a tenth changed": "git", "a tenth changed, --reader http": "http"}
# all-repos gets the same help as the formula does: a credential helper, and the token unasked.
GIT_CONFIG = """
[credential]
helper = "!printf 'username=x-access-token\\\\npassword=%s\\\\n' \\"$GH_TOKEN\\" #"
[http]
proactiveAuth = basic
[init]
defaultBranch = main
"""


def nightly_job(folder, reader):
    line = (
        f"iris-batch snapshot acme --quiet --reader {reader} | iris-batch foreach --quiet "
        f"--baseline {folder}/baseline - --mirrors {folder}/mirrors --jobs 16"
    )
    return ["bash", "-o", "pipefail", "-c", line]


def all_repos_clone(folder, github):
    """Returns the command for all-repos, which gets the list of repositories in a file."""
    (folder / "list.json").write_text(json.dumps({n: github.remote(n) for n in github.repos}))
    config = {
        "output_dir": "clones",
        "source": "all_repos.source.json_file",
        "source_settings": {"filename": str(folder / "list.json")},
        "push": "all_repos.push.readonly",
        "push_settings": {},
        "all_branches": True,
    }
    (folder / "all-repos.json").write_text(json.dumps(config))
    (folder / "all-repos.json").chmod(0o600)
    return [
        Path(sys.executable).with_name("all-repos-clone"),
        "-C",
        folder / "all-repos.json",
        "-j16",
    ]


def check_clone(clone, repo):
    if repos.git(clone, "rev-parse", "HEAD") != repos.git(repo.path, "rev-parse", "main"):
        raise SystemExit(f"{clone} is not up to date")


def check_mirrors(github, folder):
    for repo in github.repos.values():
        check_clone(folder / "mirrors" / repo.id, repo)


def push_to_a_tenth(github, folder, night):
    """Gives every tenth repository a new commit.

    Many repositories are served from one folder, so that the server can replay its replies. So the
    commit goes into a copy of that folder, which only the changed repositories use.
    """
    pushed = {}
    for repo in list(github.repos.values())[::10]:
        if repo.path not in pushed:
            pushed[repo.path] = shutil.copytree(repo.path, folder / f"{night}-{len(pushed)}")
            repos.push(pushed[repo.path], night, files={"README": night.encode()})
        repo.path = pushed[repo.path]


def each_night(github, runs, folder):
    """Yields the run, its folder and the night, once that night's pushes are made."""
    originals = {name: repo.path for name, repo in github.repos.items()}
    for run in range(runs):
        work = folder / f"run-{run}"
        work.mkdir()
        for name, path in originals.items():
            github.repos[name].path = path
        for number, night in enumerate(NIGHTS):
            if number:
                push_to_a_tenth(github, work, f"night-{number}")
            yield run, work, night


def beside_all_repos(runs, folder):
    samples = {(night, program): [] for night in NIGHTS for program in ("all-repos", "iris-batch")}
    (folder / "gitconfig").write_text(GIT_CONFIG)
    with organization(SCENARIOS["far"], ["git", "http"], folder) as (github, env, _):
        env |= {"GIT_CONFIG_GLOBAL": str(folder / "gitconfig"), "GIT_CONFIG_NOSYSTEM": "1"}
        for run, work, night in each_night(github, runs, folder):
            commands = {
                "all-repos": all_repos_clone(work, github),
                "iris-batch": nightly_job(work, NIGHTS[night]),
            }
            programs = list(commands)
            if run % 2:  # The programs take turns at going first.
                programs.reverse()
            for program in programs:
                samples[night, program].append(measure(commands[program], env)[0])
                github.requests.clear()
            check_mirrors(github, work)
            for name, repo in github.repos.items():
                check_clone(work / "clones" / name, repo)

    print("\nnightly: the scenario `far`, with 16 clones at once")
    for night in NIGHTS:
        theirs, ours = (median(samples[night, name]) for name in ("all-repos", "iris-batch"))
        print(
            f"  {night:31} all-repos {theirs.seconds:6.1f} s (CPU {theirs.cpu:5.1f} s)  "
            f"iris-batch {ours.seconds:5.1f} s (CPU {ours.cpu:5.1f} s)  "
            f"{theirs.seconds / ours.seconds:.2f}x",
            flush=True,
        )


def without_clones(runs, folder):
    print("\nscale: every repository has changed, and the command is `true`")
    seconds = timeit.timeit(lambda: subprocess.run(["true"], check=True), number=2000) / 2000
    print(f"  Starting `true` from Python takes {1000 * seconds:.1f} ms by itself.")
    baseline, new = folder / "baseline", folder / "new"
    foreach = [*REAL, "foreach", "--baseline", baseline, new]
    commands = {
        "--update": [*REAL, "diff", "--baseline", baseline, new, "--update"],
        "foreach": [*foreach, "--", "true"],
        "foreach --logs": [*foreach, "--logs", folder / "logs", "--", "true"],
    }
    for size in (608, 6080, LARGEST):
        costs = median_costs(commands, write_files(folder, size), runs, folder)
        for name, cost in costs.items():
            print(
                f"  {size:6}  {name:14} {cost.seconds:6.2f} s  memory {cost.mebibytes:4.0f} MiB",
                flush=True,
            )


def beside_gnu_parallel(runs, folder, size=608):
    print(f"\nlogs: {size} empty jobs, four at a time")
    if not shutil.which("parallel"):
        print("  GNU parallel is not installed, so foreach is not compared with it.")
        return
    original, joblog = write_files(folder, size), folder / "joblog"
    foreach = [*REAL, "foreach", "--baseline", folder / "baseline", folder / "new"]
    commands = {
        "parallel": ["parallel", "-j4", "--joblog", joblog, "true", "::::", folder / "ids"],
        "foreach": [*foreach, "--jobs=4", "--logs", folder / "logs", "--", "true"],
    }
    theirs, ours = median_costs(commands, original, runs, folder).values()
    if len(joblog.read_text().splitlines()) != size + 1:
        raise SystemExit("GNU parallel did not run every job")
    print(
        f"  parallel --joblog {theirs.seconds:.2f} s  "
        f"foreach --logs {ours.seconds:.2f} s  {theirs.seconds / ours.seconds:.2f}x"
    )


def median_costs(commands, original_baseline, runs, folder):
    """The commands take turns. Each run starts from that baseline, and with no logs."""
    baseline, samples = folder / "baseline", {name: [] for name in commands}
    for _ in range(runs):
        for name, command in commands.items():
            shutil.copy(original_baseline, baseline)
            shutil.rmtree(folder / "logs", ignore_errors=True)
            samples[name].append(measure(command, environment(None, HOME=folder))[0])
            if baseline in command and count_pending(baseline, folder / "new"):
                raise SystemExit(f"{name} did not record every change")
    return {name: median(costs) for name, costs in samples.items()}
