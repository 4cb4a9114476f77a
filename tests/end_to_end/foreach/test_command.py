"""What the user's command gets, and which changes it runs for."""

import json
import re

import pytest

from tests.support import commands
from tests.support.harness import BASELINE_VALIDATOR, linux_only
from tests.support.nightly import NAME, only_for, python
from tests.support.snapshots import failure, on_day, set_last_seconds, write_snapshot
from tests.support.standin.github import TOKEN

PRINT_ENVIRONMENT = python(commands.print_environment)
CHANGE_AND_NAME = 'echo "$CHANGE $REPOSITORY"'


def test_only_what_failed_is_run_again_and_each_failure_is_counted(acme, nightly):
    acme.fill(3)
    script = f"{NAME}; {only_for('r1', 'exit 3')}"
    first = nightly.night(script=script)
    assert (first.status, first.stdout) == (1, "r0\nr1\nr2\n")
    assert re.sub(r"\d\.\d s", "T", first.stderr).splitlines() == [
        "iris-batch: 3 repositories are pending",
        "iris-batch: [1/3] r0 (added): done in T",
        "iris-batch: [2/3] r1 (added): failed after T: status 3",
        "iris-batch: [3/3] r2 (added): done in T",
        "iris-batch: after T: 2 done, 1 failed (r1)",
    ]
    assert nightly.night(script=f"{NAME}; kill -9 $$").stdout == "r1\n"
    assert nightly.failures() == {"r1": (2, "killed by SIGKILL")}
    assert nightly.pending()["r1"]["change"] == "added"
    for line in nightly.baseline.read_text().splitlines():
        BASELINE_VALIDATOR.validate(json.loads(line))

    last = nightly.night("--quiet", script=NAME)
    assert (last.status, last.stdout, last.stderr, nightly.pending()) == (0, "r1\n", "", {})
    assert acme.requests == []


def test_quiet_still_says_how_each_repository_failed(acme, nightly):
    acme.fill(2)
    result = nightly.night("--quiet", script=only_for("r1", "exit 3"))
    assert (
        re.search(r"r1 \(added\): failed .* status 3", result.stderr) and "r0" not in result.stderr
    )


def test_only_a_successful_analysis_sets_how_long_a_repository_takes(acme, nightly):
    for name in ("api", "web", "docs"):
        nightly.add(name)
    nightly.night(script="true")
    set_last_seconds(nightly.baseline, api=999, web=999, docs=999)
    acme.push("api")
    acme.push("web")
    acme.rename("docs", "manual")
    nightly.night("--all-changes", script='sleep 0.2; [ "$REPOSITORY" != web ]')
    nightly.iris("redo", "--all")
    seconds = {name: record["last_seconds"] for name, record in nightly.pending().items()}
    assert 0.2 <= seconds.pop("api") < 999 and seconds == {"web": 999, "manual": 999}


def test_it_gets_the_four_values_and_every_variable_but_a_github_login(acme, nightly):
    passed = {
        "IRIS_INGEST_TOKEN": "for the platform",
        "https_proxy": "http://user:password@127.0.0.1:9",
        "GIT_DIR": "/elsewhere",
    }
    logins = {
        "GITHUB_TOKEN": "an old kind of token, in hex",
        "GH_ENTERPRISE_TOKEN": "x",
        "GITHUB_ENTERPRISE_TOKEN": "y",
        "IRIS_WORKER_APP_KEY": "the key",
        "IRIS_WORKER_APP_KEY_FILE": "app.pem",
        "A_COPY": "Bearer an old kind of token, in hex",
        "ANOTHER": "ghp_" + "a" * 36,
    }
    acme.fill(1)
    result = nightly.night(*PRINT_ENVIRONMENT, env=passed | logins)
    expected = passed | {
        "CHANGE": "added",
        "REPOSITORY": "r0",
        "REPOSITORY_ID": acme.repos["r0"].id,
        "REPOSITORY_URL": acme.remote("r0"),
        "START_DIR": str(nightly.folder),
    }
    assert result.last.items() >= expected.items()
    assert not result.last.keys() & {*logins, "GH_TOKEN", "PYTHONWARNINGS"}
    assert "does not get ANOTHER, A_COPY" in result.stderr


@linux_only
@pytest.mark.parametrize("locale", [None, "C", "C.UTF-8"])
def test_it_gets_the_callers_locale_and_not_the_one_that_python_chose(acme, nightly, locale):
    acme.fill(1)
    result = nightly.night(script='echo "${LC_CTYPE-None}"', env={"LC_CTYPE": locale})
    assert result.stdout == f"{locale}\n" and "does not get" not in result.stderr


def test_pass_token_gives_it_the_token_from_any_source(acme, nightly):
    acme.fill(1)
    env = {"GH_TOKEN": None, "GH_ENTERPRISE_TOKEN": TOKEN}
    script = 'printf %s "$GH_TOKEN$GH_ENTERPRISE_TOKEN" > token'
    assert nightly.night("--pass-token", script=script, env=env).status == 0
    assert (nightly.folder / "token").read_text() == TOKEN


def test_it_gets_its_arguments_as_they_are_and_no_stdin_or_terminal(acme, nightly):
    command = python(commands.print_how_it_was_started)
    acme.fill(1)
    nightly.snapshot()
    with open(nightly.folder / "new") as stdin:
        result = nightly.run(*command, "--", "$HOME *", "--jobs", stdin=stdin)
    assert result.stdout == f"['--', '$HOME *', '--jobs'] '' True {nightly.folder}\n"


@pytest.mark.parametrize("flags", [[], ["--all-changes"]])
def test_a_rename_runs_it_as_changed_and_the_other_changes_only_on_request(acme, nightly, flags):
    acme.fill(2)
    nightly.night(script="true")
    del acme.repos["r1"]
    acme.rename("r0", "zero")
    nightly.add("empty", [])
    result = nightly.night(*flags, script=CHANGE_AND_NAME)
    ran = ["removed r1", "renamed zero", "added empty"] if flags else ["changed zero"]
    assert (result.status, result.stdout.splitlines(), nightly.pending()) == (0, ran, {})
    assert all(name in result.stderr for name in ("r1", "zero", "empty"))


def test_a_successor_waits_until_the_removal_that_frees_its_name_works(acme, nightly):
    acme.fill(2)
    nightly.night(script="true")
    nightly.add("R0")
    del acme.repos["r0"]
    nightly.add("other")
    failing = nightly.night("--all-changes", script=f'{CHANGE_AND_NAME}; [ "$CHANGE" = added ]')
    assert failing.stdout == "removed r0\nadded other\n" and "R0 waits" in failing.stderr
    nightly.snapshot(complete=False)  # Now the removal is unknown, and cannot be tried.
    assert nightly.run("--all-changes", script=CHANGE_AND_NAME).stdout == ""
    assert nightly.night("--all-changes", script=CHANGE_AND_NAME).stdout == "removed r0\nadded R0\n"


def test_a_repository_that_only_ever_failed_is_removed_when_it_disappears(acme, nightly):
    acme.fill(2)
    nightly.night(script="false")
    del acme.repos["r0"]
    removal = nightly.snapshot().pending()["r0"]
    assert (removal["change"], removal["previous_digest"]) == ("removed", None)
    assert nightly.run("--all-changes", script=CHANGE_AND_NAME).stdout == "removed r0\nadded r1\n"


@pytest.mark.parametrize(("recorded", "most"), [(5, 3), (30, 6), (120, 20)])
def test_more_removals_than_a_fifth_are_held_back_with_status_1(acme, nightly, recorded, most):
    acme.fill(recorded)
    nightly.snapshot().iris("diff", "new", "--update")
    last = acme.repos.pop(f"r{most}")
    for number in range(most):
        del acme.repos[f"r{number}"]
    held = nightly.night("--all-changes", "--quiet", script=NAME)
    assert (held.status, held.stdout) == (1, "") and f"--max-removals {most + 1}" in held.stderr
    acme.repos[last.name] = last
    accepted = nightly.night("--all-changes", script=NAME)
    assert (accepted.status, len(accepted.stdout.split()), nightly.pending()) == (0, most, {})


def test_one_warning_names_twenty_removals_and_counts_the_rest(acme, nightly):
    path = acme.fill(1).repos["r0"].path
    names = [f"{number:02}" + "x" * 98 for number in range(23)]
    for name in names:
        acme.add(name, path)
    nightly.snapshot().iris("diff", "new", "--update")
    acme.repos = {"r0": acme.repos["r0"]}
    result = nightly.night("--max-removals=23", "--quiet", script=NAME)
    (warning,) = result.stderr.splitlines()
    assert [name for name in names if name in warning] == names[:20]
    assert result.status == 0 and "and 3 more" in warning and "lost access" in warning


@pytest.mark.parametrize("cause", ["held back", "missing"])
def test_a_removal_that_cannot_be_acted_on_yet_holds_its_name(acme, nightly, cause):
    acme.fill(2)
    nightly.night(script="true")
    acme.add("r0", acme.repos.pop("r0").path)
    nightly.snapshot(complete=cause == "held back")
    first = nightly.run("--all-changes", "--max-removals=0", script=CHANGE_AND_NAME)
    assert first.stdout == "" and "r0 waits" in first.stderr
    assert nightly.night("--all-changes", script=CHANGE_AND_NAME).stdout == "removed r0\nadded r0\n"


def test_an_empty_listing_is_status_1_only_if_the_baseline_has_repositories(acme, nightly):
    assert nightly.night(script=NAME).status == 0
    acme.fill(1)
    nightly.night(script=NAME)
    acme.repos = {}
    result = nightly.night("--quiet", script=NAME)
    assert result.status == 1 and "lists no repository" in result.stderr


@pytest.mark.parametrize(("jobs", "order"), [(1, "r0 r1 r2 r3 r4"), (2, "r3 r4 r2 r1 r0")])
def test_several_jobs_start_with_the_longest_and_then_the_largest(acme, nightly, jobs, order):
    acme.fill(5)
    nightly.snapshot().iris("diff", "new", "--update")
    nightly.iris("redo", "--all")
    set_last_seconds(nightly.baseline, r0=1.2, r1=0.9, r3=600, r4=30)  # r2 counts as the median.
    records = [json.loads(line) for line in (nightly.folder / "new").read_text().splitlines()]
    records[1]["disk_kb"] = 9999
    write_snapshot(nightly.folder / "new", *records)
    nightly.run(f"--jobs={jobs}", script="false")
    known = [json.loads(line) for line in nightly.baseline.read_text().splitlines()[1:]]
    known.sort(key=lambda record: record["attempted_at"])
    assert [record["repository"] for record in known] == order.split()


def test_a_snapshot_that_failed_is_status_1_and_its_digests_are_still_used(acme, nightly):
    acme.fill(1)
    result = nightly.snapshot(complete=False, error="the deadline").run("--quiet", script=NAME)
    assert (result.status, result.stdout) == (1, "r0\n") and result.stderr.count(
        "the deadline"
    ) == 1
    for records in ([], on_day(1, failures=[failure("r0")])):
        write_snapshot(nightly.folder / "new", *records)
        assert nightly.run(script=NAME).status == 1


def test_a_quiet_night_records_that_everything_is_up_to_date(acme, nightly):
    nightly.add("api")
    nightly.night(script="true")
    no_login = {"GH_TOKEN": None, "IRIS_WORKER_APP_ID": "half set up"}
    assert nightly.night("--clone", script="false", env=no_login).status == 0
    acme.push("api")
    assert nightly.snapshot().pending()["api"]["since"] == "2025-01-03T03:00:00Z"
    assert nightly.iris("diff", "new", "--format=summary").last["since"] == "2025-01-03T03:00:00Z"


@pytest.mark.parametrize(
    ("content", "mode", "remedy"),
    [
        (None, 0, "no such file"),
        (b"#!/bin/sh\n", 0o644, "chmod +x"),
        (b"echo no first line\n", 0o755, "#!/bin/sh"),
        (b"#!/bin/sh\r\ntrue\r\n", 0o755, "CRLF"),
        (b"#!/usr/bin/env sh\r\ntrue\r\n", 0o755, "CRLF"),
    ],
)
def test_a_command_that_cannot_run_is_refused_before_anything_happens(
    acme, nightly, content, mode, remedy
):
    if content:
        (nightly.folder / "analyze").write_bytes(content)
        (nightly.folder / "analyze").chmod(mode)
    acme.fill(1)
    result = nightly.night("--clone", "--", "./analyze")
    assert result.status == 2 and remedy in result.stderr
    assert acme.requests == [] and not nightly.baseline.exists()


def test_a_script_whose_interpreter_is_missing_ends_the_run_with_the_remedy(acme, nightly):
    (nightly.folder / "analyze").write_text("#!/no/such/language\n")
    (nightly.folder / "analyze").chmod(0o755)
    acme.fill(1)
    result = nightly.night("--", "./analyze")
    assert result.status == 2 and "first line names an installed program" in result.stderr
    assert nightly.failures() == {"r0": (0, None)}


def test_a_command_that_vanishes_ends_the_run_and_blames_no_repository(acme, nightly):
    (nightly.folder / "analyze").write_text('#!/bin/sh\nrm "$0"\n')
    (nightly.folder / "analyze").chmod(0o755)
    acme.fill(3)
    result = nightly.night("--", "./analyze")
    assert result.status == 2 and "cannot run" in result.stderr
    assert nightly.failures() == {"r1": (0, None), "r2": (0, None)}


@pytest.mark.parametrize(
    ("words", "named"),
    [
        ("", "-- COMMAND"),
        ("--clone --mirrors m", "-- COMMAND"),
        ("true", "Put --"),
        ("ls -l", "Put --"),
        ("--include api -- true", "no option --include"),
        ("-- no-such-command", "PATH"),
        ("-- new", "./new"),
        ("--jobs 0 -- true", "1 to 128"),
        ("--jobs 129 -- true", "1 to 128"),
        ("--time-limit 1w -- true", "s, m, h or d"),
        ("--budget=-1 -- true", "s, m, h or d"),
        ("--mirrors new", "not a folder"),
        ("--config missing.yaml -- true", "--config"),
        ("--baseline - -- true", "must be a file"),
        ("--baseline new -- true", "is a snapshot"),
        ("--baseline missing/baseline -- true", "Create the folder"),
        ("--clone --github-url http://127.0.0.1:9 -- true", "--github-url"),
        ("--pass-token --github-url http://127.0.0.1:9 -- true", "--github-url"),
    ],
)
def test_wrong_usage_is_status_2_and_writes_nothing(acme, nightly, words, named):
    acme.fill(1)
    result = nightly.night(*words.split())
    assert (result.status, result.stdout) == (2, "") and named in result.stderr
    assert sorted(path.name for path in nightly.folder.iterdir()) == ["new", "tmp"]


def test_an_older_snapshot_is_refused_even_if_the_later_one_only_failed(acme, nightly):
    acme.fill(1)
    nightly.night(script="false")
    before = nightly.baseline.read_bytes()
    result = nightly.snapshot(started_at="2024-01-01T00:00:00Z").run(script=NAME)
    assert (result.status, result.stdout, nightly.baseline.read_bytes()) == (2, "", before)
