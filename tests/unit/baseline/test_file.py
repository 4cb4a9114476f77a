import errno
import hashlib
import json

import pytest

from iris_batch.baseline.line import TYPES
from tests.support.harness import BASELINE_VALIDATOR
from tests.support.snapshots import (
    changes,
    failure,
    last_record,
    on_day,
    repository_record,
    set_last_seconds,
    whole,
    write_snapshot,
)

A, B = repository_record("a"), repository_record("b")
PUSHED = repository_record("a", commit=2)


def test_a_missing_file_is_a_first_run_and_only_update_writes_one(night, file):
    result = night(whole(A, B), update=False)
    assert changes(result) == [("a", "added"), ("b", "added")]
    assert "no baseline" in result.stderr and "about 2 MiB" in result.stderr and not file.exists()
    assert night(whole(A, B), "--format=summary").last["since"] is None
    assert changes(night(whole(A, B))) == []
    for line in file.read_text().splitlines():
        BASELINE_VALIDATOR.validate(json.loads(line))


def test_a_push_that_a_failed_night_hides_is_reported_once_on_the_next(night):
    night(whole(A))
    nights = ([last_record(0, [failure("a")])], whole(PUSHED), whole(PUSHED))
    assert [changes(night(each)) for each in nights] == [[("a", "unknown")], [("a", "changed")], []]


@pytest.mark.parametrize(
    ("records", "change"),
    [
        pytest.param(whole(B), ["removed"], id="whole"),
        pytest.param(whole(B, excluded=1, excluded_ids=["R_z"]), ["removed"], id="other excluded"),
        pytest.param(whole(B, excluded=1, excluded_ids=["R_a"]), [], id="excluded"),
        pytest.param(whole(B, excluded=1), ["unknown"], id="excluded by 0.1.0"),
        pytest.param(whole(B, expected=2), ["unknown"], id="not whole"),
        pytest.param(whole(), ["unknown"], id="lists nothing"),
        pytest.param([B], ["unknown"], id="cut off"),
        pytest.param([], ["unknown"], id="no bytes"),
    ],
)
def test_an_absent_repository_is_dropped_only_if_it_is_surely_gone(night, records, change):
    night(whole(A, B))
    result = night(records)
    assert (result.status, [kind for name, kind in changes(result) if name == "a"]) == (0, change)
    assert ("may lack some" in result.stderr) == (change == ["unknown"])
    assert ("warning" in result.stderr) == (change != ["removed"])
    assert changes(night(whole(A, B))) == [("a", "added")] * (change == ["removed"])


def test_a_cut_off_snapshot_counts_as_the_newest_and_leaves_since(night):
    night(whole(A))
    assert changes(night([PUSHED])) == [("a", "changed")]
    summary = night(whole(PUSHED, started_at="2026-12-26T00:00:00Z"), "--format=summary").last
    assert (summary["to_clone"], summary["since"]) == (0, "2026-12-25T12:00:00Z")


def test_an_older_snapshot_is_compared_but_not_taken_in(night, file):
    night(whole(A))
    before, older = file.read_bytes(), whole(PUSHED, started_at="2026-12-25T11:59:59Z")
    assert "began before" in night(older, update=False).stderr
    result = night(older)
    assert (result.status, result.stdout, file.read_bytes()) == (2, "", before)


def test_a_snapshot_serves_as_a_baseline_but_is_never_overwritten(night, file):
    write_snapshot(file, A, last_record(1, [failure("b")]))
    before = file.read_bytes()
    assert changes(night(whole(PUSHED, B), update=False)) == [("a", "changed"), ("b", "added")]
    assert (night(whole(A)).status, file.read_bytes()) == (2, before)


def test_a_renamed_organization_keeps_its_baseline(night):
    night(whole(A))
    renamed = whole({**A, "organization": "other"}, organization="other")
    assert "was renamed" in night(renamed).stderr
    assert "warning" not in night(renamed).stderr


def test_a_damaged_file_never_passes_for_a_smaller_baseline(night, file):
    night(whole(A, B))
    good = file.read_text()
    head, a, b = good.splitlines(keepends=True)
    damaged = [good[:length] for length in range(0, len(good) - 1, 41)]
    damaged += [head, head + a, head + b, a + b, good + b, good + "x\n", json.dumps(A) + "\n"]
    damaged += [good.replace(*pair) for pair in [("R_a", "R_c"), ('01"', '02"'), (".v2", ".x")]]
    for text in damaged:
        file.write_text(text)
        result = night(whole(A, B))
        assert (result.status, result.stdout, file.read_text()) == (2, "", text)
        assert "delete it to start again" in result.stderr


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_is_the_same_baseline(night, file, encoding):
    night(whole(A, B))
    file.write_bytes(file.read_text().replace("\n", "\r\n\r\n").encode(encoding))
    assert changes(night(whole(PUSHED, B))) == [("a", "changed")]


def test_a_night_on_which_nothing_could_be_read_says_so_and_leaves_since(night):
    night(on_day(1, A))
    rejected = night(on_day(2, complete=False, error="the token is rejected"))
    assert rejected.stderr.endswith("1 unknown, nothing could be read\n")
    assert night(on_day(3, A), "--format=summary").last["since"] == "2026-11-01T03:00:00Z"


def test_after_a_failed_first_night_with_a_wrong_organization_comes_a_first_run(night):
    failed = night(on_day(1, organization="amce", complete=False, error="no such organization"))
    assert failed.stderr.endswith("iris-batch: nothing could be read\n")
    result = night(on_day(2, A), "--format=summary")
    assert (result.last["added"], result.last["since"]) == (1, None)
    assert "first run" in result.stderr and "warning" not in result.stderr


@pytest.mark.parametrize("damage", [lambda text: "", lambda text: text[:-30], lambda text: "{"])
def test_recover_sets_a_damaged_file_aside_for_a_first_run(offline, night, file, damage):
    night(whole(A))
    damaged = damage(file.read_text())
    file.write_text(damaged)
    result = offline("recover", "--baseline", file)
    assert result.status == 0 and "warning" in result.stderr
    assert file.with_suffix(".damaged").read_text() == damaged
    assert changes(night(whole(A))) == [("a", "added")]


def test_recover_leaves_every_file_that_may_be_good(offline, night, file, monkeypatch):
    def status():
        result = offline("recover", "--baseline", file)
        assert not file.with_suffix(".damaged").exists() and "warning" not in result.stderr
        return result.status

    def disk_error(_):
        raise OSError(errno.EIO, "Input/output error")

    assert status() == 0 and not file.exists()
    night(whole(A))
    assert status() == 0
    with monkeypatch.context() as patch:
        patch.setattr("iris_batch.snapshot.lines._open", disk_error)
        assert status() == 2
    file.write_text(file.read_text().replace("baseline.v2", "baseline.v3"))
    assert status() == 2


def write_with_right_checksum(file, head, *records):
    def line(record):
        return json.dumps(record, separators=(",", ":")) + "\n"

    del head["sha256"]
    lines = "".join(map(line, records))
    checksum = hashlib.sha256((line(head) + lines).encode()).hexdigest()
    file.write_text(line(head | {"sha256": checksum}) + lines)


@pytest.mark.parametrize(
    ("in_head", "in_record", "more", "status"),
    [
        ({"later": {"a": 1.5}}, {}, [], 0),
        ({}, {"later": "é"}, [], 0),
        ({"problem": ["of another type"]}, {}, [], 2),
        ({}, {"failures": "of another type"}, [], 2),
        ({}, {}, [{"type": "later"}], 2),
    ],
)
def test_a_file_with_a_right_checksum_is_never_damaged(
    offline, night, pending, file, in_head, in_record, more, status
):
    night(whole(A, B))
    head, a, b = map(json.loads, file.read_text().splitlines())
    write_with_right_checksum(file, head | in_head, a | in_record, *more, b)
    before = file.read_bytes()
    assert (offline("recover", "--baseline", file).status, file.read_bytes()) == (status, before)
    result = pending(whole(PUSHED, B))
    assert changes(result) == ([] if status else [("a", "changed")])
    assert ("Upgrade iris-batch" in result.stderr) == bool(status)


def test_a_later_format_is_refused_with_its_remedy(night, file):
    night(whole(A))
    file.write_text(file.read_text().replace("baseline.v2", "baseline.v3"))
    result = night(whole(A))
    assert result.status == 2 and "Upgrade iris-batch" in result.stderr


def test_the_checksum_covers_the_values_and_not_their_spelling(night, pending, file):
    night(whole(A, B))
    set_last_seconds(file, a=2)
    records = [json.loads(line) | {"later": 1} for line in file.read_text().splitlines()]
    records[1]["last_seconds"] = 2  # As `jq` writes 2.0.
    write_snapshot(file, records[0], *(dict(sorted(r.items())) for r in reversed(records[1:])))
    assert [record["last_seconds"] for record in pending(whole(PUSHED, B)).records] == [2]


@pytest.mark.parametrize("key", [*TYPES, "default_branch", "digest", "repository"])
def test_the_one_checksum_covers_every_key(night, pending, file, key):
    night(whole(A))
    head, known = map(json.loads, file.read_text().splitlines())
    for value in ("2026-01-01T00:00:00Z", 7, True, 10**400, [], float("nan")):
        write_snapshot(file, head, known | {key: value})
        result = pending(whole(A))
        assert result.status == 2 and "not a usable baseline" in result.stderr


def test_the_schema_explains_every_key():
    documented = BASELINE_VALIDATOR.schema["oneOf"][1]["properties"]
    assert [key for key in TYPES if "description" not in documented.get(key, {})] == []


def test_a_switch_of_the_default_branch_is_a_change_and_null_is_none(night):
    def listed(default_branch):
        records = night(whole({**A, "default_branch": default_branch})).records
        return [(record["change"], record["default_branch"]) for record in records]

    assert listed(None) == [("added", None)]
    assert listed("main") == listed(None) == []
    assert listed("next") == [("changed", "next")]
    assert changes(night(whole(PUSHED))) == [("a", "changed")]
    assert changes(night(whole({**PUSHED, "default_branch": "main"}))) == [("a", "changed")]


def test_a_repository_that_was_only_listed_is_in_the_file_but_is_not_recorded(
    offline, night, pending, file
):
    night(on_day(1, A, failures=[failure("never")]))
    never = json.loads(file.read_text().splitlines()[2])
    assert (never["digest"], never["unknown"]) == (None, "timeout")
    assert offline("redo", "--baseline", file, "never").status == 1
    assert changes(pending(on_day(2, A, repository_record("never")))) == [("never", "added")]
    assert changes(night([A])) == [] and "never" in file.read_text()
    assert changes(night(on_day(2, A))) == [] and "never" not in file.read_text()


def test_repositories_that_were_only_listed_tie_the_baseline_to_no_organization(night):
    night(on_day(1, failures=[failure("never")], organization="amce"))
    result = night(on_day(2, A))
    assert (result.status, changes(result)) == (0, [("a", "added")])
