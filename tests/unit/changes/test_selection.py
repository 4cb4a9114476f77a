"""`redo`, `forget` and `snooze` take the name that `status` prints."""

import json

import pytest

from tests.support.snapshots import edit_part, hours_ago, repository_record, without

A, B = map(repository_record, "ab")


def named(name, was):
    return repository_record(name, github_id=f"R_{was}")


@pytest.fixture(params=["redo", "forget", "snooze --for=1d"])
def apply(request, offline, file):
    """Runs the command on a word, and returns its result and the ids whose lines it has changed."""

    def run(word):
        before = set(file.read_text().splitlines()[1:])
        result = offline(*request.param.split(), "--baseline", file, word)
        changed = before - set(file.read_text().splitlines())
        return result, [json.loads(line)["github_id"] for line in changed]

    return run


@pytest.mark.parametrize(
    ("word", "github_id"),
    [
        ("b", "R_a"),
        ("OLD-B", "R_b"),
        ("a", "R_a"),
        ("R_b", "R_b"),
        (B["remote_url"], "R_a"),
        (A["remote_url"], "R_a"),
    ],
)
def test_a_name_means_its_present_owner_and_only_then_an_earlier_one(
    night, look, apply, word, github_id
):
    night(hours_ago(30, A, B))
    look(hours_ago(6, named("b", was="a"), named("old-b", was="b")))
    result, changed = apply(word)
    assert (result.status, changed) == (0, [github_id])


def test_a_name_that_is_printed_twice_is_refused_with_both_ids(night, look, apply):
    night(hours_ago(30, A, B))
    look(hours_ago(6, named("a", was="successor"), B))
    result, changed = apply("a")
    assert (result.status, changed) == (1, []) and "(R_a, R_successor)" in result.stderr


def test_an_excluded_repository_does_not_stand_in_the_way_of_its_names_next_owner(
    night, look, apply
):
    night(hours_ago(30, A, B))
    look(hours_ago(6, named("a", was="b"), **without("a")))
    result, changed = apply("a")
    assert (result.status, changed) == (0, ["R_b"])


def test_one_that_has_only_ever_failed_is_forgotten_under_its_new_name(offline, look, file):
    look(hours_ago(30, A, B), "b")
    edit_part(file, "a", "job", kind="added", failures=1, last_failure="status 1")
    look(hours_ago(6, named("a-old", was="a"), B))
    assert offline("forget", "--baseline", file, "a-old").status == 0
    assert "R_a" not in file.read_text()


def test_redo_skips_a_new_owner_that_was_never_analyzed_and_leaves_the_earlier_one(
    offline, night, look, file
):
    night(hours_ago(30, A))
    look(hours_ago(6, named("old-a", was="a"), named("a", was="successor")))
    before = file.read_bytes()
    result = offline("redo", "--baseline", file, "a")
    assert (result.status, file.read_bytes()) == (1, before) and "never analyzed" in result.stderr
