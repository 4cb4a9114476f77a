"""A job whose only output may be in its clone fails."""

import pytest

from tests.support import commands
from tests.support.nightly import python

LEFT = "output left in the clone"


@pytest.fixture
def api(acme, nightly):
    nightly.add("api")
    acme.push("api", files={".gitignore": b"*.json\n", "README": b"old\n"})


@pytest.mark.parametrize("flags", [[], ["--mirrors=mirrors"]], ids=["a clone", "from a mirror"])
def test_the_failure_names_the_files_and_both_remedies_and_no_git_is_run(api, nightly, flags):
    script = """
        mkdir deep; touch report.json deep/a .git/scratch
        git config core.fsmonitor "touch $START_DIR/git-ran"
    """
    result = nightly.night("--clone", *flags, script=script)
    assert (result.status, nightly.failures()) == (1, {"api": (1, LEFT)})
    for words in ("report.json, deep/a, which", "--results DIR", "{RESULT_DIR}", "--discard-files"):
        assert words in result.stderr
    assert not (nightly.folder / "git-ran").exists()


def test_a_file_counts_however_it_was_written(acme, nightly):
    scripts = {
        "overwritten": "echo new > README",
        "with-its-old-time": "touch -r README .git/t; echo new > README; touch -r .git/t README",
        "beside-the-clone": "touch ../x",
        "further-up": "touch ../../x",
        "a-link": "ln -s README link",
        "moved-in": 'mv "$START_DIR/old" .',
        "only-a-link-as-result": 'touch x; ln -s "$PWD/x" "$RESULT_DIR/x"',
        "only-a-folder-as-result": 'touch x; mkdir "$RESULT_DIR/x"',
    }
    (nightly.folder / "old").touch()
    run_each(acme, nightly, scripts)
    assert nightly.failures() == dict.fromkeys(scripts, (1, LEFT))


def test_what_loses_no_output_succeeds(acme, nightly):
    scripts = {
        "empty-folders": "mkdir -p a/b",
        "deleted-again": "touch x; rm x README",
        "in-any-git": "git init -q inner; touch .git/x; git status",
        "repacked": "git gc -q --prune=now",
        "a-reason": 'echo fine > "$REASON_FILE"',
        "with-a-result": 'touch cache; mkdir "$RESULT_DIR/a"; touch "$RESULT_DIR/a/b"',
    }
    assert run_each(acme, nightly, scripts).status == 0


def run_each(acme, nightly, scripts):
    """Gives each script a repository of that name."""
    path = nightly.add("original").path
    acme.push("original", files={"README": b"old\n"})
    del acme.repos["original"]
    for name in scripts:
        acme.add(name, path)
    cases = "".join(f"{name}) {script};;\n" for name, script in scripts.items())
    script = f"set -e; case $REPOSITORY in {cases} esac"
    return nightly.night("--clone", "--results=results", "--jobs=2", script=script)


def test_discard_files_allows_them(api, nightly):
    assert nightly.night("--clone", "--discard-files", script="touch cache").status == 0


def test_a_try_fails_in_the_same_way(api, nightly):
    result = nightly.snapshot().start("--clone", "--try=api", script="touch x").finish()
    assert result.status == 1 and f"{LEFT}. The command wrote x," in result.stderr


@pytest.mark.parametrize("flag", ["--clone", "--mirrors=mirrors"])
def test_output_in_the_empty_folder_of_all_changes_is_lost_too(nightly, flag):
    nightly.add("empty", [])
    nightly.night(flag, "--all-changes", script="touch x")
    assert nightly.failures() == {"empty": (1, LEFT)}


def test_the_commands_own_failure_is_reported_first(api, nightly):
    nightly.night("--clone", script="touch x; exit 3")
    assert nightly.failures() == {"api": (1, "status 3")}


def test_output_in_a_mirror_or_in_the_start_folder_lasts(api, nightly):
    assert nightly.night("--mirrors=mirrors", script="touch x").status == 0
    assert nightly.run("--mirrors=mirrors", "--try=api", script="touch y").status == 0
    assert nightly.night(script="touch x").status == 0
    assert (nightly.mirror("api") / "x").exists() and (nightly.folder / "x").exists()


def test_five_files_are_named_as_plain_text_and_the_rest_are_counted(api, nightly):
    script = r"""
        touch "$(printf '\033[2J\n::error::x ##[error]')"; mkdir d
        for number in $(seq 10 21); do touch "d/f$number-$(printf %0200d 0)"; done
    """
    result = nightly.night("--clone", "--quiet", "--logs=logs", script=script)
    assert result.stderr.count("d/f") == 4 and " and 8 more" in result.stderr
    assert "--discard-files. Its log is" in result.stderr
    assert not any(code in result.stderr for code in ("\x1b", "::error", "##["))


def test_the_search_survives_a_closed_folder_and_a_very_deep_one(api, nightly):
    result = nightly.night("--clone", *python(commands.leave_what_is_hard_to_delete))
    assert nightly.failures() == {"api": (1, LEFT)} and "link" in result.stderr
