"""A cycle on a good day: its records, filters and exit statuses."""

import json
import threading

import pytest

from iris_batch import __version__
from tests.support.acme import on_reads
from tests.support.harness import PATIENCE, ROOT, SCRIPT
from tests.support.standin.github import NOT_FOUND


def test_the_script_prints_every_digest_and_then_the_failures_record(acme, tmp_path):
    (tmp_path / "json.py").write_text("raise SystemExit('the working directory was imported')")
    result = acme.fill(9).snapshot("acme", program=SCRIPT, cwd=tmp_path, env={"PYTHONPATH": None})
    assert (result.status, result.digests) == (0, acme.right())
    assert result.last == {
        "type": "failures",
        "schema": "iris.refs_snapshot.v1",
        "organization": "acme",
        "complete": True,
        "error": None,
        "expected": 9,
        "listed": 9,
        "digested": 9,
        "excluded": 0,
        "failed": 0,
        "failures": [],
        "filters": {"archived": True, "forks": True, "private": True, "include": [], "exclude": []},
        "excluded_ids": [],
        "excluded_private_ids": [],
        "reader": "git",
        "readers": {"git": 9, "http": 0},
        "reader_fallback": None,
        "parallelism": 16,
        "fell_back": False,
        "paused_seconds": 0,
        "started_at": result.last["started_at"],
        "seconds": result.last["seconds"],
        "cli_version": __version__,
    }
    assert len(acme.pages()) == 1
    assert not any(b"command=fetch" in request.body for request in acme.requests)


def test_the_script_finds_its_checkout_through_a_link_to_its_folder(acme, tmp_path):
    (tmp_path / "linked").symlink_to(ROOT / "scripts")
    program = ["linked/iris-cycle.sh"]
    result = acme.fill(1).snapshot(program=program, cwd=tmp_path, env={"PYTHONPATH": None})
    assert result.digests == acme.right()


def test_a_record_holds_githubs_facts_in_githubs_letter_case(acme, git_repos):
    path = list(git_repos)[2]
    repo = acme.add("My.Api", path, pushed_at="2021-03-04T05:06:07Z", disk_kb=5120, fork=True)
    assert acme.snapshot("ACME").records[0] == {
        "type": "repository",
        "organization": "acme",
        "repository": "My.Api",
        "github_id": repo.id,
        "remote_url": f"{acme.url}/acme/My.Api.git",
        "pushed_at": "2021-03-04T05:06:07Z",
        "digest": git_repos[path],
        "branches": 3,
        "default_branch": "main",
        "disk_kb": 5120,
        "archived": False,
        "fork": True,
        "private": False,
    }


def test_names_that_look_like_options_or_suffixes_are_read(acme, git_repos, reader):
    for name, path in zip(
        ["-u", "--upload-pack", ".github", "x.git", "404"], git_repos, strict=False
    ):
        acme.add(name, path)
    assert acme.snapshot(reader).digests == acme.right()


def test_records_arrive_while_the_second_page_is_still_awaited(acme):
    released = threading.Event()

    def fault(request):
        if request.is_graphql and request.variables["after"]:
            released.wait(PATIENCE)

    acme.fill(101).fault = fault
    run = acme.start("--include=r0", "--include=r100", bufsize=0)
    first = json.loads(run.process.stdout.readline())
    released.set()
    assert first["repository"] == "r0"
    assert run.finish().digests.keys() == {"r100"}
    assert [page["first"] for page in acme.pages()] == [100, 100]


def test_sixteen_reads_run_at_once_and_no_more(acme, reader):
    sixteen = threading.Barrier(16, timeout=PATIENCE)
    started_early, met = set(), threading.Event()

    def fault(request):
        if request.repository and not met.is_set():
            started_early.add(request.repository)
            sixteen.wait()
            met.wait(0.3)  # Room for a seventeenth to show itself.
            met.set()

    acme.fill(20).fault = fault
    assert acme.snapshot(reader, "--parallelism=16").digests == acme.right()
    assert len(started_early) == 16


def test_a_failed_repository_is_skipped_and_counted(acme):
    acme.fill(3).fault = on_reads(NOT_FOUND, "r1")
    result = acme.snapshot("--attempts=1")
    assert (result.status, result.digests) == (0, acme.right(but=["r1"]))
    (failure,) = result.last["failures"]
    assert "Repository not found." in failure.pop("detail")
    assert failure == {
        "repository": "r1",
        "github_id": acme.repos["r1"].id,
        "pushed_at": "2026-12-01T10:00:00Z",
        "reason": "not_found",
        "attempts": 1,
    }


@pytest.mark.parametrize(("limit", "status"), [(1, 3), (2, 0)])
def test_more_failures_than_the_maximum_is_status_3(acme, limit, status):
    acme.fill(3).fault = on_reads(NOT_FOUND, "r0", "r1")
    result = acme.snapshot("--max-failures", limit)
    assert (result.status, result.last["complete"]) == (status, True)


def test_it_is_status_1_when_every_read_fails(acme):
    acme.fill(2).fault = on_reads(NOT_FOUND)
    result = acme.snapshot("--max-failures=0")
    assert (result.status, result.last["complete"]) == (1, True)
    assert "every read failed" in result.stderr


@pytest.mark.parametrize(
    ("flags", "kept"),
    [
        (["--no-archived", "--no-forks"], {"API"}),
        (["--include=api*", "--include=nothing", "--exclude=*-OLD"], {"API"}),
        (["--exclude=*"], set()),
    ],
)
def test_what_a_filter_leaves_out_is_counted_and_not_read(acme, git_repos, flags, kept):
    path = next(iter(git_repos))
    acme.add("API", path)
    acme.add("api-old", path, archived=True)
    acme.add("web", path, fork=True)
    result = acme.snapshot(*flags)
    assert result.digests.keys() == {read.repository for read in acme.reads()} == kept
    assert (result.status, result.last["excluded"]) == (0, 3 - len(kept))
    assert result.last["excluded_ids"] == [r.id for r in acme.repos.values() if r.name not in kept]


def test_the_platforms_default_start_method_works_too(acme, reader):
    result = acme.fill(5).snapshot(reader, "--parallelism=2", env={"QUICK_START_METHOD": "spawn"})
    assert result.digests == acme.right()


def test_the_most_recently_pushed_are_read_first(acme):
    acme.fill(3).repos["r1"].pushed_at = "2026-12-24T00:00:00Z"
    acme.repos["r0"].pushed_at = None
    assert list(acme.snapshot("--parallelism=1").digests) == ["r1", "r2", "r0"]
