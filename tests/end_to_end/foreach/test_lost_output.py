"""Output that would be deleted with the clone."""

import pytest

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
