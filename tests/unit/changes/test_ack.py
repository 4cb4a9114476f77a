"""`ack` and `forget`."""

import json

import pytest

from tests.support.harness import BASELINE_VALIDATOR
from tests.support.snapshots import (
    changes,
    failure,
    on_day,
    repository_record,
    without,
    write_snapshot,
)

A, B, C = map(repository_record, "abc")
PUSHED_A, PUSHED_B = repository_record("a", commit=2), repository_record("b", commit=2)


def stored_times(file):
    """Returns the day of the baseline's start, and of each repository's read_at."""
    head, *known = map(json.loads, file.read_text().splitlines())
    for record in (head, *known):
        BASELINE_VALIDATOR.validate(record)
    times = {"started_at": head["started_at"]} | {r["repository"]: r["read_at"] for r in known}
    return {key: time and int(time[8:10]) for key, time in times.items()}


def test_only_the_named_change_of_any_kind_is_recorded(night, pending, ack):
    night(on_day(1, A, B, C))
    new = on_day(2, PUSHED_A, {**B, "repository": "bee"}, repository_record("d"))
    left = [("a", "changed"), ("bee", "renamed"), ("c", "removed"), ("d", "added")]
    while left:
        assert changes(pending(new)) == left
        result = ack(left.pop()[0])
        assert (result.status, result.stdout, result.stderr) == (0, "", "")
    assert changes(pending(new)) == []


@pytest.mark.parametrize("word", ["R_a", "A", A["remote_url"].upper()])
def test_a_repository_is_named_by_id_name_or_url_and_a_second_ack_is_fine(pending, ack, word):
    pending(on_day(1, A, B))
    assert (ack(word).status, ack(word).status) == (0, 0)
    assert changes(pending(on_day(1, A, B))) == [("b", "added")]


def test_an_id_beats_another_repositorys_name(pending, ack):
    new = on_day(1, A, repository_record("R_a", github_id="R_other"))
    pending(new)
    assert ack("R_a").status == 0
    assert changes(pending(new)) == [("R_a", "added")]


def test_names_that_were_swapped_mean_their_new_owners(night, pending, ack):
    night(on_day(1, A, B))
    new = on_day(
        2, repository_record("b", github_id="R_a"), repository_record("a", github_id="R_b")
    )
    pending(new)
    assert ack("a").status == 0
    assert [record["github_id"] for record in pending(new).records] == ["R_a"]


@pytest.mark.parametrize("word", ["a", A["remote_url"]])
def test_a_name_that_fits_a_removed_repository_and_its_successor_records_neither(
    night, pending, ack, word
):
    night(on_day(1, A, B))
    new = on_day(2, repository_record("a", github_id="R_0"), PUSHED_B)
    pending(new)
    result = ack(word, "b")
    assert result.status == 1 and "R_a" in result.stderr and "R_0" in result.stderr
    assert changes(pending(new)) == [("a", "removed"), ("a", "added")]


def test_an_unknown_change_and_a_wrong_word_are_named_and_the_others_are_recorded(pending, ack):
    new = on_day(1, A, failures=[failure("stuck")])
    pending(new)
    result = ack("stuck", "typo", "a")
    assert result.status == 1 and "stuck" in result.stderr and "typo" in result.stderr
    assert changes(pending(new)) == [("stuck", "unknown")]


def test_a_removal_that_was_held_back_can_be_acknowledged_once(night, pending, ack):
    night(on_day(1, A, B))
    assert changes(pending(on_day(2, A), "--max-removals=0")) == [("b", "unknown")]
    assert (ack("R_b").status, ack("R_b").status) == (0, 1)
    assert changes(pending(on_day(2, A))) == []


@pytest.mark.parametrize(
    ("stdin", "left"),
    [(b"\xef\xbb\xbfR_a\r\n\r\n b \r\n", "c"), (b"", "abc"), ("a\n".encode("utf-16"), "bc")],
)
def test_repositories_can_come_from_stdin(pending, ack, stdin, left):
    pending(on_day(1, A, B, C))
    assert ack("-", stdin=stdin).status == 0
    assert [name for name, _ in changes(pending(on_day(1, A, B, C)))] == list(left)


@pytest.mark.parametrize(
    "words",
    [
        "ack --baseline baseline new",
        "ack new a",
        "ack --baseline baseline - -",
        "ack --baseline - new a",
        "ack --baseline baseline.gz new a",
        "ack --baseline new new a",
        "forget --baseline baseline",
        "forget --baseline baseline a",
        "forget --baseline new a",
    ],
)
def test_wrong_usage_is_status_2_and_writes_nothing(offline, tmp_path, words):
    write_snapshot(tmp_path / "new", *on_day(1, A))
    before = (tmp_path / "new").read_text()
    result = offline(*words.split(), stdin=b"a\n")
    assert (result.status, result.stdout) == (2, "")
    assert [path.read_text() for path in tmp_path.iterdir()] == [before]


def test_read_at_moves_for_all_that_is_up_to_date_and_started_at_when_nothing_is_left(
    night, pending, ack, file
):
    night(on_day(1, A, B, C, repository_record("d")))
    pending(on_day(2, PUSHED_A, PUSHED_B, C, failures=[failure("d")]))
    ack("a")
    assert stored_times(file) == {"started_at": 1, "a": 2, "b": 1, "c": 2, "d": 1}
    ack("b")
    assert stored_times(file) == {"started_at": 2, "a": 2, "b": 2, "c": 2, "d": 1}


def test_a_snapshot_from_before_the_newest_read_at_is_refused_everywhere(night, pending, ack, file):
    night(on_day(1, A, B))
    pending(on_day(3, PUSHED_A, PUSHED_B))
    ack("a")
    before, older = file.read_bytes(), on_day(2, A, B)
    for result in (pending(older, "--format=todo"), night(older), ack("a")):
        assert (result.status, result.stdout) == (2, "") and "began at" in result.stderr
    assert file.read_bytes() == before


def test_a_cut_off_snapshot_gets_a_warning_and_moves_no_time_back(night, pending, ack, file):
    night(on_day(1, A, B))
    pending(on_day(3, A, PUSHED_B))
    ack("a")
    pending([A, PUSHED_B])
    result = ack("b")
    assert result.status == 0 and "warning" in result.stderr
    assert stored_times(file) == {"started_at": 1, "a": 3, "b": 3}


def test_a_stored_time_in_the_future_gets_a_warning_and_blocks_nothing(night, pending, ack, file):
    night(on_day(1, A, B, started_at="2999-01-01T00:00:00Z"))
    todo = pending(on_day(2, PUSHED_A, PUSHED_B), "--format=todo")
    result = ack("a")
    assert (todo.status, result.status) == (0, 0)
    assert "in the future" in todo.stderr and "in the future" in result.stderr
    assert stored_times(file) == {"started_at": None, "a": 2, "b": None}
    assert "warning" not in night(on_day(3, PUSHED_A, PUSHED_B)).stderr


def test_another_organization_and_a_damaged_baseline_are_refused(night, pending, ack, file):
    night(on_day(1, A))
    pending(on_day(2, {**B, "organization": "other"}, organization="other"))
    assert ack("b").status == 2
    file.write_text(file.read_text()[:-20])
    pending(on_day(2, B))
    assert ack("b").status == 2


def test_what_is_forgotten_is_listed_as_added(offline, night, pending, file):
    night(on_day(1, A, B, C))
    result = offline("forget", "--baseline", file, "A", "typo", "-", stdin=b"R_b\n")
    assert result.status == 1 and "typo" in result.stderr
    assert changes(pending(on_day(2, A, B, C))) == [("a", "added"), ("b", "added")]


def test_an_ack_that_is_the_first_to_exclude_a_repository_gives_the_one_warning(
    night, pending, ack
):
    night(on_day(1, A, B))
    pending(on_day(2, PUSHED_A, **without("b")))
    first, second = ack("a"), ack("a")
    assert (first.status, second.stderr) == (0, "")
    assert "warning: 1 repository is now excluded by a filter (b)" in first.stderr


TEN = [repository_record(f"r{number}") for number in range(10)]


@pytest.fixture(params=["ack", "diff --update", "foreach"])
def record(request, offline, pending, file):
    """Records a snapshot with each of the three commands, and acknowledges at least r0."""
    words = {
        "ack": ["ack", "new", "r0"],
        "diff --update": ["diff", "new", "--update"],
        "foreach": ["foreach", "new"],
    }[request.param]
    command = ["--", "true"] if request.param == "foreach" else []

    def run(records, *flags):
        pending(records)
        return offline(*words, "--baseline", file, *flags, *command)

    run.status_if_held_back = 0 if request.param == "ack" else 1
    return run


def test_a_night_with_a_weak_token_makes_nothing_pending(night, pending, record):
    night(on_day(1, *TEN))
    result = record(on_day(2, TEN[0]))
    assert result.status == record.status_if_held_back
    assert result.stderr.count("held back as unknown") == 1
    assert changes(pending(on_day(3, *TEN))) == []


def test_max_removals_lets_a_mass_removal_through(night, record, file):
    night(on_day(1, *TEN))
    result = record(on_day(2, TEN[0]), "--max-removals=9")
    assert result.status == 0 and "held back" not in result.stderr + file.read_text()


def test_whichever_command_is_the_first_to_exclude_a_repository_gives_the_one_warning(
    night, record
):
    night(on_day(1, *TEN))
    first, second = (record(on_day(2, *TEN[:9], **without("r9"))) for _ in range(2))
    assert first.stderr.count("warning: 1 repository is now excluded by a filter (r9)") == 1
    assert (first.status, second.status) == (0, 0) and "warning" not in second.stderr


def test_ack_takes_the_removals_that_it_is_given_and_holds_back_the_others(night, pending, ack):
    night(on_day(1, *TEN))
    pending(on_day(2, *TEN[:5]))
    result = ack("r5", "R_r6")
    assert result.status == 0 and "that you did not name are held back" in result.stderr
    assert changes(pending(on_day(2, *TEN))) == [("r5", "added"), ("r6", "added")]
    pending(on_day(2, *TEN[:4]))
    assert ack("r4", "r7", "r8", "r9").stderr == ""
