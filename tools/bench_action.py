"""Measures how long the action takes to load its folder and to save it twice."""

import os
import shutil
import statistics
import time

from iris_batch.actions.ref import FolderRef
from iris_batch.actions.state import Places
from tests.support.standin.caller import JOB_TOKEN, REF, CallerRepository
from tests.support.standin.github import GitHub

RESULT_BYTES = 100_000


def write_result(places, number):
    folder = places.folder / "results" / f"r{number}@R_{number}"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    (folder / "report").write_text(os.urandom(RESULT_BYTES // 2).hex())  # It packs to about half.


def one_night(temp, numbers):
    """Gives these repositories new results, and returns the seconds that the ref has cost."""
    temp.mkdir()
    places = Places(temp)
    places.config.touch()
    began = time.monotonic()
    ref = FolderRef(REF, "acme/caller", JOB_TOKEN, places)
    ref.create_empty_folder()
    commit = ref.load() if ref.folder_names() else None
    places.baseline.write_text("pending")
    commit = ref.save(commit, "first")
    seconds = time.monotonic() - began

    for number in numbers:
        write_result(places, number)
    places.baseline.write_text("done")
    began = time.monotonic()
    ref.save(commit, "last")
    seconds += time.monotonic() - began
    shutil.rmtree(temp)
    return seconds


def load_and_saves(runs, folder):
    print(f"\naction: loading the folder and both saves, with {RESULT_BYTES} bytes for each result")
    for size in (608, 6080):
        nights = {"the first night": 1, "a tenth changed": 10, "all changed": 1}
        samples = {night: [] for night in nights}
        for _ in range(runs):
            with GitHub() as github:
                os.environ["GITHUB_SERVER_URL"] = github.url
                github.caller = CallerRepository(folder / "caller")
                for night, step in nights.items():
                    samples[night].append(one_night(folder / "temp", range(0, size, step)))
                    github.requests.clear()
                    if len(github.caller.paths()) != size + 1:
                        raise SystemExit("the ref does not hold every result")
            shutil.rmtree(folder / "caller")
        for night, seconds in samples.items():
            print(f"  {size:6}  {night:16} {statistics.median(seconds):6.1f} s", flush=True)
