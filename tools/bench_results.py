"""Measures `foreach --results` beside GNU parallel, and the search for files left in a clone."""

import shutil
import statistics
import time

from iris_batch.foreach import left_files
from tests.support.harness import REAL, environment
from tests.support.standin import repos
from tools.bench_offline import count_pending, write_files
from tools.measure import measure, median

FILES_IN_A_FOLDER = 10


def beside_gnu_parallel(runs, folder, size=608):
    print(f"\nresults: {size} jobs, four at a time")
    if not shutil.which("parallel"):
        print("  GNU parallel is not installed, so foreach is not compared with it.")
        return
    original = write_files(folder, size)
    ids = (folder / "ids").read_text().split()
    write_id = ["sh", "-c", 'echo "$REPOSITORY_ID" > "${RESULT_DIR:?}/id"']
    # GNU parallel starts a shell by itself, and stores what the command prints.
    for name, their_command, our_command, expected in (
        ("empty jobs", "true", ["true"], {}),
        ("one small file", "echo", write_id, {each: f"{each}\n" for each in ids}),
    ):
        theirs, ours = [], []
        for run in range(runs):
            # Each run has a new folder, since deleting the last one would slow it down.
            work = folder / f"{their_command}-{run}"
            work.mkdir()
            theirs.append(run_parallel(their_command, folder, work, expected, ids))
            shutil.copy(original, work / "baseline")
            ours.append(run_foreach(our_command, folder, work, expected))
        their_seconds, our_seconds = median(theirs).seconds, median(ours).seconds
        print(
            f"  {name:15} parallel --results {their_seconds:.2f} s  "
            f"foreach --results {our_seconds:.2f} s  {their_seconds / our_seconds:.2f}x",
            flush=True,
        )


def run_parallel(command, folder, work, expected, ids):
    words = ["parallel", "-j4", "--results", work / "theirs", command, "::::", folder / "ids"]
    cost, _ = measure(words, environment(None, HOME=folder))
    stored = {file.parent.name: file.read_text() for file in work.glob("theirs/1/*/stdout")}
    if stored != dict.fromkeys(ids, "") | expected:
        raise SystemExit("GNU parallel did not store the output of each job")
    return cost


def run_foreach(command, folder, work, expected):
    baseline, new, results = work / "baseline", folder / "new", work / "ours"
    words = [*REAL, "foreach", "--baseline", baseline, new, "--jobs=4", "--results", results]
    cost, _ = measure([*words, "--", *command], environment(None, HOME=folder))
    if count_pending(baseline, new):
        raise SystemExit("foreach did not record every change")
    stored = {each.name.partition("@")[2]: (each / "id").read_text() for each in results.iterdir()}
    if stored != expected:
        raise SystemExit("foreach did not store exactly the results that the jobs wrote")
    return cost


def search_for_left_files(runs, folder, size=50_000):
    server = repository_with_files(folder / "server", size)
    samples = [clone_and_search(server, folder / f"job-{run}") for run in range(runs)]
    clone, search = map(statistics.median, zip(*samples, strict=True))
    print(f"\nresults: a clone with {size} files, {FILES_IN_A_FOLDER} in each folder, no network")
    print(f"  the clone {clone:.2f} s  the search for left files {search:.2f} s", end="  ")
    print(f"{search / clone:.0%} of the clone's time", flush=True)


def repository_with_files(path, size):
    stream = ["commit refs/heads/main\ncommitter a <a@example.invalid> 1 +0000\ndata 0\n"]
    for number in range(size):
        place, text = number // FILES_IN_A_FOLDER, f"This is file {number}.\n" * 50
        name = f"{place // 100}/{place % 100}/file-{number}"
        stream.append(f"M 100644 inline {name}\ndata {len(text)}\n{text}")
    repos.create(path, branches=())
    repos.git(path, "fast-import", stdin="".join(stream).encode())
    return path


def clone_and_search(server, job_folder):
    """Returns the seconds of each. As in a job, the working copy comes from a bare clone."""
    bare, copy = job_folder / "bare", job_folder / "copy"
    job_folder.mkdir()
    began = time.monotonic()
    repos.git(job_folder, "clone", "--bare", "--no-local", server, bare)
    repos.git(job_folder, "clone", bare, copy)
    cloned = time.monotonic()

    ctime = left_files.time_before_command(str(job_folder))
    written = [copy / "report", copy / "0" / "0" / "file-0"]  # One is new, and one is changed.
    for file in written:
        file.write_text("output\n")
    found = left_files.files_changed_since(ctime, str(job_folder), str(bare))
    searched = time.monotonic()
    if found != list(map(str, written)):
        raise SystemExit(f"The search found {len(found)} files, and not just those written")
    return cloned - began, searched - cloned
