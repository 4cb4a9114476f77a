import subprocess

import pytest

from iris_batch.errors import JobFailed
from iris_batch.foreach.command import Command
from iris_batch.foreach.lost_output import fail_if_created, missing_outputs


@pytest.fixture
def failure_after(tmp_path):
    """Runs a script in a working copy, as if it were `scan --out PATH`."""
    temporary = tmp_path.resolve() / "temporary"
    clone = temporary / "clone"
    (clone / ".git").mkdir(parents=True)
    (clone / "docs").mkdir()
    (clone / "README.md").touch()
    (tmp_path / "lasting").mkdir()
    (clone / "outside").symlink_to(tmp_path / "lasting")
    (clone / "inside").symlink_to("docs")
    (clone / "dangling").symlink_to("target")
    (clone / "loop").symlink_to("loop")

    def run(path, script):
        missing = missing_outputs(Command(["scan", "--out", path], "/scan", "/"), str(clone))
        subprocess.run(["sh", "-ec", script, "sh", path], cwd=clone, check=True)
        try:
            fail_if_created(missing, str(clone), str(temporary))
        except JobFailed as failure:
            return failure
        return None

    return run


@pytest.mark.parametrize(
    ("path", "script"),
    [
        ("x", 'touch "$1"'),
        ("results/", 'mkdir "$1"'),
        ("docs/x", 'touch "$1"'),
        ("inside/x", 'touch "$1"'),
        ("dangling", 'touch "$1"'),
        (".git/../x", 'touch "$1"'),
        (".github", 'touch "$1"'),
        ("new/../../x", 'mkdir new; touch "$1"'),
    ],
)
def test_a_new_path_in_the_temporary_folder_is_lost(failure_after, path, script):
    assert f"created {path}, which is deleted" in failure_after(path, script).detail


@pytest.mark.parametrize(
    ("path", "script"),
    [
        ("x", "touch another"),
        ("x", 'touch "$1"; rm "$1"'),
        ("README.md", 'echo more >> "$1"'),
        ("new/../README.md", "mkdir new"),
        (".git/x", 'touch "$1"'),
        ("docs/../.git/x", 'touch "$1"'),
        ("outside/x", 'touch "$1"'),
        ("results/x", 'ln -s ../../lasting results; touch "$1"'),
        ("new/../../../lasting/x", 'mkdir new; touch "$1"'),
        ("loop/x", "true"),
        ("", "true"),
        pytest.param("x" * 50_000, "true", id="a long word"),
        pytest.param("x/" * 25_000, "mkdir x", id="a long path"),
    ],
)
def test_what_was_there_is_gone_again_or_lasts_is_not_lost(failure_after, path, script):
    assert failure_after(path, script) is None


def test_a_long_path_leaves_room_for_the_remedy(failure_after):
    failure = failure_after("folder/" * 100, 'mkdir -p "$1"')
    assert len(failure.detail) < 400 and "absolute path" in failure.detail
