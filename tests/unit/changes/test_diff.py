import json

import pytest

from tests.support.harness import VALIDATOR
from tests.support.snapshots import (
    changes,
    failure,
    filters,
    last_record,
    repository_record,
    whole,
    write_snapshot,
)

A, B = repository_record("a"), repository_record("b")


@pytest.fixture
def diff(offline, tmp_path):
    def compare(old, new, *flags):
        paths = write_snapshot(tmp_path / "old", *old), write_snapshot(tmp_path / "new", *new)
        result = offline("diff", *paths, *flags)
        for record in result.records:
            VALIDATOR.validate(record)
        return result

    return compare


def test_the_join_is_by_id_and_not_by_name(diff):
    new = whole(
        repository_record("a", github_id="R_new"),
        {**A, "repository": "c", "digest": "v1:" + "f" * 64},
    )
    result = diff(whole(A), new)
    assert changes(result) == [("a", "added"), ("c", "changed")]
    assert result.records[1]["previous_repository"] == "a"


def test_exit_code_says_whether_anything_differs(diff):
    same = diff(whole(A, B), whole(B, {**A, "pushed_at": None}), "--exit-code")
    assert (same.status, same.stdout) == (0, "")
    assert "no changes" in same.stderr
    assert diff(whole(A), whole(A, B), "--exit-code").status == 1


def test_a_repository_that_failed_on_either_side_is_unknown(diff):
    failed = [A, last_record(1, [failure("b")])]
    for other in (whole(A, B), whole(A), failed):
        assert changes(diff(failed, other)) == changes(diff(other, failed)) == [("b", "unknown")]


@pytest.mark.parametrize(
    "ending",
    [
        pytest.param([], id="cut off"),
        pytest.param([last_record(1, complete=False, error="interrupted")], id="incomplete"),
        pytest.param([last_record(1, expected=2)], id="short of expected"),
        pytest.param([last_record(1, [failure(None, "unlisted")])], id="unlisted"),
        pytest.param([last_record(1, filters=filters(forks=False))], id="other filters"),
        pytest.param([last_record(2)], id="a line was lost"),
    ],
)
def test_what_is_missing_from_a_not_whole_snapshot_is_unknown(diff, ending):
    not_whole = [repository_record("a", commit=2), *ending]
    expected = [("a", "changed"), ("b", "unknown")]
    assert changes(diff(whole(A, B), not_whole)) == expected
    assert changes(result := diff(not_whole, whole(A, B))) == expected
    assert "is unknown, because" in result.stderr


def test_what_is_missing_from_the_whole_side_is_still_known(diff):
    assert changes(diff(whole(A), [A, B])) == [("b", "added")]


def test_the_order_and_case_of_globs_do_not_make_filters_differ(diff):
    old = [A, B, last_record(2, filters=filters(exclude=["X*", "y"]))]
    new = [A, last_record(1, filters=filters(exclude=["y", "x*"]))]
    assert changes(diff(old, new)) == [("b", "removed")]


def test_a_size_that_github_does_not_give_is_not_counted_as_zero(diff):
    result = diff(whole(), whole(A, {**B, "disk_kb": None}))
    assert "2 added, about 1 MiB and 1 of unknown size to clone" in result.stderr


@pytest.mark.parametrize(
    ("new", "message"),
    [
        (whole({**A, "digest": "v2:abc"}), "different versions (v1, v2)"),
        ([last_record(0, organization="other")], "one organization"),
    ],
)
def test_snapshots_that_cannot_be_compared_are_refused(diff, new, message):
    result = diff(whole(A), new)
    assert (result.status, result.stdout) == (2, "")
    assert message in result.stderr


def test_stdin_serves_only_one_side(offline):
    result = offline("diff", "-", "-")
    assert (result.status, result.stdout) == (2, "")


def test_a_name_cannot_act_in_a_log(diff):
    name = "##[error]x\n::error::y\x1b[2J"
    result = diff(whole(), whole(repository_record(name)))
    assert json.loads(result.stdout)["repository"] == name
    assert "##[" not in result.stdout and result.stdout[:-1].isprintable()


def test_a_repository_that_the_same_filters_now_catch_is_not_removed(diff):
    caught = whole(A, excluded=1, excluded_ids=["R_b"], filters=filters(archived=False))
    assert changes(diff(whole(A, B, filters=filters(archived=False)), caught)) == []
    assert changes(diff(whole(A, B), caught)) == [("b", "unknown")]


def test_swapped_arguments_give_their_lines_and_a_warning(diff):
    today, yesterday = whole(A, B), whole(A, started_at="2026-12-25T12:59:00+01:00")
    assert changes(swapped := diff(today, yesterday)) == [("b", "removed")]
    assert "began before" in swapped.stderr and "warning" not in diff(yesterday, today).stderr


@pytest.mark.parametrize(("names", "status"), [("ab", 0), ("abz", 0), ("az", 2), ("abyz", 2)])
def test_another_login_is_a_rename_if_most_ids_of_the_smaller_side_agree(diff, names, status):
    renamed = [repository_record(name, organization="other") for name in names]
    result = diff(whole(*map(repository_record, "abcde")), whole(*renamed, organization="other"))
    assert (result.status, "was renamed" in result.stderr) == (status, status == 0)


@pytest.mark.parametrize(
    ("words", "status"),
    [
        ("old --exit-code --format table new", 1),
        ("new --exit-code --baseline old", 1),
        ("--exit-code -- old new", 1),
        ("", 2),
        ("new", 2),
        ("--baseline old", 2),
        ("--baseline old old new", 2),
        ("--baseline= new", 2),
        ("old new --update", 2),
        ("--baseline - new --update", 2),
        ("old new --format xml", 2),
        ("old new --max-removals -1", 2),
        ("--baseline known.gz new --update", 2),
    ],
)
def test_flags_may_stand_anywhere_but_there_are_two_sides(diff, offline, words, status):
    diff(whole(A), whole(B))
    assert offline("diff", *words.split()).status == status


def test_running_out_of_memory_does_not_look_like_a_change(diff, monkeypatch):
    monkeypatch.setattr("iris_batch.cli.diff.compare_snapshots", lambda *_: bytes(2**62))
    result = diff(whole(A), whole(A))
    assert (result.status, result.stderr.count("\n")) == (2, 1) and "memory" in result.stderr
