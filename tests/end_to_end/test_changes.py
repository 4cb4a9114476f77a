"""From real cycles to what changed."""

import json
import os
import resource
import termios

import pytest

from tests.support.harness import QUICK, REAL, Result, iris, limited, read_screen
from tests.support.snapshots import changes, repository_record, whole, write_snapshot
from tests.support.standin import repos


def test_two_real_cycles_show_a_push_a_rename_and_a_new_repository(acme, tmp_path):
    acme.fill(3).add("api", repos.create(tmp_path / "api"), disk_kb=348_160)
    old = acme.snapshot()
    (tmp_path / "old").write_text(old.stdout)
    acme.push("api")
    acme.rename("r0", "zero")
    acme.add("new", acme.repos.pop("r1").path, disk_kb=0)
    new = acme.snapshot()
    result = iris("diff", tmp_path / "old", "-", stdin=new.stdout.encode())
    assert changes(result) == [
        ("api", "changed"),
        ("new", "added"),
        ("r1", "removed"),
        ("zero", "renamed"),
    ]
    assert result.records[0] == {
        "type": "change",
        "change": "changed",
        "repository": "api",
        "github_id": acme.repos["api"].id,
        "previous_repository": "api",
        "digest": acme.right()["api"],
        "previous_digest": old.digests["api"],
        "default_branch": "main",
        "remote_url": acme.remote("api"),
        "disk_kb": 348_160,
        "since": old.last["started_at"],
        "seen_at": new.last["started_at"],
        "pushed_at": acme.repos["api"].pushed_at,
        "reason": None,
        "redo": False,
        "failures": 0,
        "last_failure": None,
        "last_seconds": None,
    }
    sentence = "1 changed, 1 added, 1 renamed, 1 removed, about 340 MiB to clone"
    assert (result.status, result.stderr) == (0, f"iris-batch: {sentence}\n")


MANY = 1000  # More lines than a pipe holds.


@pytest.fixture
def update(acme, tmp_path):
    """Starts an update that adds `MANY` repositories to a baseline in a folder of its own."""
    write_snapshot(tmp_path / "new", *whole(*(repository_record(f"r{n}") for n in range(MANY))))
    (tmp_path / "state").mkdir()

    def start(baseline="state/baseline", **options):
        words = ["--baseline", baseline, "new", "--update"]
        return acme.start(*words, program=[*QUICK, "diff"], cwd=tmp_path, bufsize=0, **options)

    return start


def test_a_baseline_that_cannot_be_written_is_found_before_any_output(update, tmp_path):
    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    for result in (update("missing/baseline").finish(), update(preexec_fn=small_disk).finish()):
        assert (result.status, result.stdout) == (2, "") and "cannot write" in result.stderr
    assert list((tmp_path / "state").iterdir()) == []


@pytest.mark.parametrize("ending", ["kill", "closed pipe"])
def test_lines_that_did_not_get_out_are_printed_again(update, ending):
    run = update()
    run.process.stdout.readline()
    run.process.kill() if ending == "kill" else run.process.stdout.close()
    assert run.process.wait() != 0
    assert len(update().finish().records) == MANY


def test_a_second_update_waits_for_the_first_and_repeats_nothing(update):
    first = update()
    first.process.stdout.readline()
    second = update()
    assert b"waiting for another update" in second.process.stderr.readline()
    assert len(first.finish().records) == MANY - 1
    result = second.finish()
    assert (result.status, result.stdout) == (0, "")


def test_on_a_terminal_the_closing_sentence_points_to_the_table(tmp_path):
    write_snapshot(tmp_path / "new", *whole(repository_record("a")))
    screen, terminal = os.openpty()
    result = iris("diff", "--baseline=none", "new", cwd=tmp_path, stdout=terminal)
    assert os.read(screen, 16) == b'{"type":"change"' and "--format table" in result.stderr


def test_the_table_uses_the_terminals_width(tmp_path):
    name = "n" * 90
    write_snapshot(tmp_path / "new", *whole(repository_record(name)))
    screen, terminal = os.openpty()
    termios.tcsetwinsize(terminal, (24, 160))
    iris("diff", "--baseline=none", "new", "--format=table", cwd=tmp_path, stdout=terminal)
    assert name in read_screen(screen)


def test_a_change_that_a_full_disk_tore_is_repeated_on_a_line_of_its_own(tmp_path):
    def append(**options):
        with open(tmp_path / "changes", "ab") as log:
            return iris(
                "diff", "--baseline=b", "new", "--update", cwd=tmp_path, stdout=log, **options
            )

    write_snapshot(tmp_path / "new", *whole(repository_record("a")))
    (tmp_path / "changes").write_text("{}\n" * 1300)
    assert append(preexec_fn=limited(resource.RLIMIT_FSIZE, 4000)).status != 0
    assert (append().status, append().status) == (0, 0)
    *earlier, torn, repeated = (tmp_path / "changes").read_text().splitlines()
    assert (len(earlier), len(torn), json.loads(repeated)["repository"]) == (1300, 100, "a")


def test_acks_that_run_at_once_are_all_recorded_and_print_nothing(acme, offline, tmp_path):
    write_snapshot(tmp_path / "new", *whole(*map(repository_record, "abcdef")))
    program = [*REAL, "ack", "--baseline=baseline", "new"]
    runs = [acme.start(name, program=program, cwd=tmp_path) for name in "abcde"]
    assert {run.finish() for run in runs} == {Result(0, "", "")}
    assert changes(offline("diff", "--baseline=baseline", "new")) == [("f", "added")]
