"""The list of work, and the guard against mass removals."""

import pytest

from tests.support.snapshots import changes, failure, on_day, repository_record


def listed(result):
    return [line.split("\t") for line in result.stdout.splitlines()]


def test_removals_come_first_then_renames_then_the_longest_wait(night, pending, ack):
    night(on_day(1, *map(repository_record, ["busy", "gone", "old", "waiting", "stuck"])))
    pending(on_day(2, repository_record("busy", commit=2), complete=False))
    ack("busy")
    new = on_day(
        3,
        repository_record("busy", commit=3),
        repository_record("waiting", commit=2),
        repository_record("young"),
        repository_record("zed", github_id="R_old"),
        failures=[failure("stuck")],
    )
    assert listed(pending(new, "--format=todo")) == [
        [change, github_id, name, f"https://git.example.com/acme/{name}.git"]
        for change, github_id, name in [
            ("removed", "R_gone", "gone"),
            ("renamed", "R_old", "zed"),
            ("added", "R_young", "young"),
            ("changed", "R_waiting", "waiting"),
            ("changed", "R_busy", "busy"),
        ]
    ]


def test_busy_repositories_do_not_keep_a_budget_from_reaching_a_quiet_one(night, pending, ack):
    night(on_day(1, *map(repository_record, ["a", "b", "c", "zeta"])))
    reached = []
    for day in (2, 3):
        busy = [repository_record(name, commit=day) for name in "abc"]
        todo = pending(on_day(day, *busy, repository_record("zeta", commit=2)), "--format=todo")
        reached.append([name for _, _, name, _ in listed(todo)[:3]])
        ack(*reached[-1])
    assert reached == [["a", "b", "c"], ["zeta", "a", "b"]]


@pytest.mark.parametrize("github_id", ["", ".", "..", "a/b", "a b", "-", "-rf", "*", "x" * 256])
def test_an_id_that_could_not_name_a_folder_is_refused_before_any_line(pending, github_id):
    odd = {**repository_record("z"), "github_id": github_id}
    result = pending(on_day(1, repository_record("a"), odd), "--format=todo")
    assert (result.status, result.stdout) == (2, "")


def test_each_field_is_one_word_to_a_shell(pending):
    odd = repository_record("a b\t$(c)*\n", github_id="MDEwOlJlcG8=")
    ((_, github_id, name, url),) = listed(pending(on_day(1, odd), "--format=todo"))
    assert (github_id, name) == ("MDEwOlJlcG8=", "a%20b%09%24%28c%29%2A%0A")
    assert url.endswith(f"/{name}.git")


def test_a_change_record_says_since_when_it_is_pending_and_why_it_is_unknown(night, pending):
    night(on_day(1, repository_record("a"), repository_record("b")))
    pushed = repository_record("a", commit=2, pushed_at="2026-11-02T01:00:00Z")
    records = pending(on_day(2, pushed, repository_record("c"), failures=[failure("b")])).records
    first, second = "2026-11-01T03:00:00Z", "2026-11-02T03:00:00Z"
    assert [[r[key] for key in ("since", "seen_at", "pushed_at", "reason")] for r in records] == [
        [first, second, "2026-11-02T01:00:00Z", None],
        [first, second, "2026-12-01T10:00:00Z", "timeout"],
        [None, second, "2026-12-01T10:00:00Z", None],
    ]


def organization(size):
    return [repository_record(f"r{number}") for number in range(size)]


@pytest.mark.parametrize(
    ("before", "after", "warns"),
    [
        (5, 1, True),
        (4, 1, False),
        (49, 39, True),
        (50, 40, False),
        (200, 179, True),
        (200, 180, False),
    ],
)
def test_a_mass_removal_gets_a_warning_that_names_the_token(
    offline, night, pending, file, before, after, warns
):
    night(on_day(1, *organization(before)))
    result = pending(on_day(2, *organization(after)))
    assert [kind for _, kind in changes(result)] == ["removed"] * (before - after)
    assert ("lost access" in result.stderr) == warns
    assert ("lost access" in offline("report", "new", "--baseline", file).stdout) == warns


def test_more_removals_than_the_maximum_are_unknown_and_stay_in_the_baseline(offline, night, file):
    night(on_day(1, *organization(4)))
    held = night(on_day(2, *organization(1)), "--max-removals=2")
    assert [kind for _, kind in changes(held)] == ["unknown"] * 3
    assert "--max-removals 3" in held.stderr
    report = offline("report", "new", "--baseline", file, "--max-removals=2").stdout
    assert "| r1 | held back |" in report
    accepted = night(on_day(2, *organization(1)), "--max-removals=3")
    assert [kind for _, kind in changes(accepted)] == ["removed"] * 3


def test_quiet_prints_nothing_on_a_good_night_but_warns_when_nothing_could_be_read(night):
    assert night(on_day(1, repository_record("a")), "--quiet").stderr == ""
    bad = night(on_day(2, failures=[failure("a")]), "--quiet")
    assert bad.stderr == "iris-batch: warning: 1 unknown, nothing could be read\n"
