"""Output that would be deleted with the clone."""

import pytest

from tests.support import commands, patches
from tests.support.nightly import python
from tests.support.quick import with_patch

LOST = "output left in the clone"
WRITE = 'mkdir -p "$(dirname "$2")"; echo result > "$2"'


def analyze(script, *arguments):
    return ["--", "sh", "-c", script, "analyze", *arguments]


@pytest.mark.parametrize("flags", [[], ["--mirrors=mirrors"]], ids=["a clone", "from a mirror"])
def test_a_job_that_creates_a_relative_output_fails_and_says_what_to_do(acme, nightly, flags):
    acme.fill(1)
    result = nightly.night("--clone", *flags, *analyze(WRITE, "--out", "results/x"))
    assert (result.status, nightly.failures()) == (1, {"r0": (1, LOST)})
    for words in ("results/x, which is deleted with the clone", "absolute path", "scratch file"):
        assert words in result.stderr


def test_a_try_fails_in_the_same_way(acme, nightly):
    acme.fill(1)
    result = nightly.snapshot().start("--clone", "--try=r0", *analyze(WRITE, "-o", "x")).finish()
    assert result.status == 1 and LOST in result.stderr


def test_output_in_the_empty_folder_of_all_changes_is_lost_too(nightly):
    nightly.add("empty", [])
    nightly.night("--clone", "--all-changes", *analyze(WRITE, "-o", "x"))
    assert nightly.failures() == {"empty": (1, LOST)}


def test_the_commands_own_failure_is_reported_first(acme, nightly):
    acme.fill(1)
    nightly.night("--clone", *analyze(f"{WRITE}; exit 3", "-o", "x"))
    assert nightly.failures() == {"r0": (1, "status 3")}


def test_a_command_that_leaves_build_files_and_a_lasting_result_succeeds(acme, nightly):
    acme.fill(1)
    lasting = nightly.folder / "results" / "x"
    command = analyze(f"{WRITE}; mkdir build; touch build/a.o", "--out", lasting, "build")
    assert (nightly.night("--clone", *command).status, lasting.read_text()) == (0, "result\n")


def test_output_in_a_mirror_or_in_the_start_folder_lasts(acme, nightly):
    acme.fill(1)
    assert nightly.night("--mirrors=mirrors", *analyze(WRITE, "-o", "x")).status == 0
    nightly.iris("redo", "--all")
    assert nightly.night(*analyze(WRITE, "-o", "x")).status == 0
    assert (nightly.mirror("r0") / "x").exists() and (nightly.folder / "x").exists()


def test_a_try_names_the_new_files_even_if_git_ignores_them_and_runs_no_git(acme, nightly):
    nightly.add("api")
    acme.push("api", files={".gitignore": b"*.json\n", "README": b""})
    script = """
        mkdir deep empty; touch report.json deep/a .git/scratch; echo more >> README
        ln -s "$START_DIR" link
        git config core.fsmonitor "touch $START_DIR/git-ran"
    """
    result = nightly.night("--clone", "--try=api", "--quiet", script=script)
    assert (result.status, result.stderr) == (
        0,
        "iris-batch: warning: the command left 3 new files in the clone, which a nightly run would "
        "delete: link, report.json, deep/a. To keep a result, write it under $START_DIR.\n",
    )
    assert not (nightly.folder / "git-ran").exists()


def test_a_try_names_ten_files_as_plain_text_and_counts_the_rest(acme, nightly):
    acme.fill(1)
    script = r"""
        touch "$(printf '\033[2J\n::error::x ##[error]')"
        for number in $(seq 10 21); do touch "f$number-$(printf %0200d 0)"; done
        exit 3
    """
    result = nightly.snapshot().start("--clone", "--try=r0", "--quiet", script=script).finish()
    warning = result.stderr.splitlines()[0]
    assert "13 new files" in warning and "f18-" in warning and "f19-" not in warning
    assert warning.endswith(" and 3 more. To keep a result, write it under $START_DIR.")
    assert not any(code in result.stderr for code in ("\x1b", "::error", "##["))


def test_a_try_survives_a_closed_folder_and_a_very_deep_one(acme, nightly):
    acme.fill(1)
    result = nightly.night("--clone", "--try=r0", *python(commands.leave_what_is_hard_to_delete))
    assert result.status == 0 and "1 new file in the clone" in result.stderr


@pytest.mark.parametrize(
    ("flags", "script"),
    [(["--clone", "--try=r0"], "true"), (["--mirrors=mirrors", "--try=r0"], "touch x")],
)
def test_a_try_that_loses_no_file_gets_no_warning(acme, nightly, flags, script):
    acme.fill(1)
    result = nightly.night(*flags, "--quiet", script=script)
    assert (result.status, result.stderr) == (0, "")


def test_a_night_does_not_list_the_working_copy(acme, nightly):
    acme.fill(1)
    env = with_patch(patches.put_a_bug_in, "foreach.lost_output.files_in")
    result = nightly.night("--clone", "--quiet", script="touch x", env=env)
    assert (result.status, result.stderr) == (0, "")
