"""A command that stores its results by name ends with the right one under each name."""

import json

import pytest

from tests.support import patches
from tests.support.harness import RUNS_VALIDATOR
from tests.support.nightly import only_for
from tests.support.quick import with_patch

SAY = 'echo "$CHANGE $REPOSITORY [$PREVIOUS_REPOSITORY]"'
BY_NAME = f"""
{SAY}
mkdir -p results && cd results
case $CHANGE in
  removed) rm -f "$REPOSITORY" ;;
  renamed) mv "$PREVIOUS_REPOSITORY" "$REPOSITORY" ;;
  *) rm -f "$PREVIOUS_REPOSITORY"; echo "$REPOSITORY_ID" > "$REPOSITORY" ;;
esac
"""


def lines(result):
    return sorted(result.stdout.splitlines())


def has_right_results(nightly):
    results = {path.name: path.read_text() for path in (nightly.folder / "results").iterdir()}
    return results == {name: f"{repo.id}\n" for name, repo in nightly.acme.repos.items()}


def test_the_command_and_the_records_get_the_name_of_the_last_acknowledgement(acme, nightly):
    acme.fill(4)
    assert "added r0 []" in lines(nightly.night(script=f"{SAY}; {only_for('r3', 'false')}"))
    nightly.iris("redo", "r0")
    acme.rename("r1", "one")
    del acme.repos["r2"], acme.repos["r3"]
    assert lines(nightly.snapshot().run("--try=one", script=SAY)) == ["changed one [r1]"]
    assert lines(nightly.run("--all-changes", "--logs=logs", script="true")) == []
    records = list(map(json.loads, (nightly.folder / "logs/runs.jsonl").read_text().splitlines()))
    for record in records:
        RUNS_VALIDATOR.validate(record)
    previous = {record["repository"]: record["previous_repository"] for record in records[1:-1]}
    assert previous == {"r0": "r0", "one": "r1", "r2": "r2", "r3": None}


@pytest.mark.parametrize(
    ("flags", "jobs"),
    [
        ([], ["changed R1 [r0]", "changed old-r1 []"]),
        (["--all-changes"], ["renamed R1 [r0]", "renamed old-r1 [r1]"]),
    ],
)
def test_a_changed_repository_is_not_told_a_name_that_another_has_now(acme, nightly, flags, jobs):
    acme.fill(2)
    nightly.night(script=BY_NAME)
    acme.rename("r1", "old-r1")
    acme.rename("r0", "R1")
    assert lines(nightly.night(*flags, script=SAY)) == jobs and nightly.pending() == {}


def test_that_holds_if_a_filter_leaves_the_other_one_out(acme, nightly):
    acme.fill(1)
    nightly.night(script=BY_NAME)
    acme.rename("r0", "old")
    nightly.add("r0")
    nightly.night(script=f"{only_for('old', 'exit 1')}; {BY_NAME}")
    narrow = nightly.snapshot_without("r0", include=["old"]).run(script=BY_NAME)
    assert lines(narrow) == ["changed old []"] and has_right_results(nightly)


@pytest.fixture
def name_taken_unseen(acme, nightly):
    """`r0` is renamed and archived behind a filter, and a new `r0` is analyzed."""
    acme.fill(2)
    nightly.night("--all-changes", script=BY_NAME)
    acme.rename("r0", "archived")
    nightly.add("r0")
    nightly.snapshot_without("archived", archived=False).run("--all-changes", script=BY_NAME)


@pytest.mark.parametrize("event", ["removed", "renamed"])
def test_the_present_owner_of_an_old_name_is_analyzed_again(
    acme, nightly, name_taken_unseen, event
):
    if event == "removed":
        del acme.repos["archived"]
    assert nightly.night("--all-changes", "--budget=0", script=BY_NAME).status == 0
    assert len(nightly.pending()) == 1
    assert nightly.night("--all-changes", script=BY_NAME).stdout.startswith(event)
    assert nightly.pending()["r0"]["change"] == "changed"
    nightly.night("--all-changes", script=BY_NAME)
    assert has_right_results(nightly) and nightly.pending() == {}


def test_that_is_saved_before_the_command_begins(acme, nightly, name_taken_unseen):
    successor = acme.repos["r0"].id
    del acme.repos["archived"]
    env = with_patch(patches.save_only_when_forced)
    nightly.snapshot().start("--all-changes", script="kill -9 $PPID", env=env).finish()
    assert successor in [record["github_id"] for record in nightly.iris("diff", "new").records]


def test_a_removal_that_runs_no_command_leaves_the_present_owner_alone(
    acme, nightly, name_taken_unseen
):
    del acme.repos["archived"]
    assert (nightly.night(script=BY_NAME).stdout, nightly.pending()) == ("", {})


def test_two_that_swap_their_names_are_both_analyzed_again(acme, nightly):
    acme.fill(2)
    nightly.night("--all-changes", script=BY_NAME)
    for name, new_name in (("r0", "other"), ("r1", "r0"), ("other", "r1")):
        acme.rename(name, new_name)
    for _ in range(2):
        nightly.night("--all-changes", script=BY_NAME)
    assert has_right_results(nightly) and nightly.pending() == {}
