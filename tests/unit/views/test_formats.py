import pytest

from tests.support.harness import VALIDATOR
from tests.support.snapshots import failure, last_record, repository_record, whole, write_snapshot

OLD = whole(*map(repository_record, ["api", "gone", "old-name", "same", "stuck"]))
NEW = [
    repository_record("api", commit=2, disk_kb=None),
    repository_record("web", disk_kb=4_000_000, pushed_at="2026-12-24T23:30:00-01:00"),
    repository_record("new-name", github_id="R_old-name"),
    repository_record("same"),
    last_record(4, [failure("stuck")], started_at="2026-12-26T11:58:00Z"),
]


@pytest.fixture(params=[[], ["--baseline"]], ids=["two snapshots", "a baseline"])
def show(request, offline, tmp_path):
    def in_format(name, new=NEW):
        paths = write_snapshot(tmp_path / "old", *OLD), write_snapshot(tmp_path / "new", *new)
        return offline("diff", *request.param, *paths, "--format", name, "--exit-code")

    return in_format


def test_the_table_has_the_work_first_and_the_largest_on_top(show):
    assert show("table").stdout.splitlines() == [
        "CHANGE   REPOSITORY                  SIZE  WAITING  LAST PUSH (UTC)   REASON",
        "added    web                      3.8 GiB      new  2026-12-25 00:30",
        "changed  api                            -     24 h  2026-12-01 10:00",
        "renamed  new-name (was old-name)    1 MiB     24 h  2026-12-01 10:00",
        "removed  gone                       1 MiB     24 h  2026-12-01 10:00",
        "unknown  stuck                      1 MiB     24 h  2026-12-01 10:00  timeout",
    ]


def test_a_narrow_screen_keeps_the_names_the_waits_and_the_reasons(show, monkeypatch):
    monkeypatch.setenv("COLUMNS", "50")
    lines = show("table").stdout.splitlines()
    assert max(map(len, lines)) <= 50
    assert lines[-1].split() == ["unknown", "stuck", "24", "h", "timeout"]


def test_the_table_fits_80_columns_and_cannot_act_whatever_the_names(show):
    names = ["x" * 99 + "z", "\u5e83" * 40, "a\n::error::b\x1b[2J##[error]"]
    odd = [repository_record(name, disk_kb=2**62, pushed_at="\x1b[2J") for name in names]
    text = show("table", whole(*odd)).stdout
    assert text.count("\n") == 9 and text.isascii() and "##[" not in text and "xz " in text
    assert all(len(line) <= 80 and line.isprintable() for line in text.splitlines())


def test_urls_are_those_of_the_work(show):
    assert show("urls").stdout.split() == [NEW[0]["remote_url"], NEW[1]["remote_url"]]


def test_a_url_is_one_inert_word_or_is_refused(show):
    odd = repository_record("x", remote_url="https://h/a b\n$(c);##[d].git")
    assert show("urls", whole(odd)).stdout == "https://h/a%20b%0A%24%28c%29%3B%23%23[d].git\n"
    for url in (None, "--upload-pack=sh"):
        result = show("urls", whole(NEW[0], {**odd, "remote_url": url}))
        assert (result.status, result.stdout) == (2, "")


def test_the_summary_is_one_record(show):
    (record,) = show("summary").records
    VALIDATOR.validate(record)
    assert record == {
        "type": "summary",
        **dict.fromkeys(["changed", "added", "renamed", "removed", "unknown"], 1),
        "to_clone": 2,
        "clone_kb": 4_000_000,
        "since": "2026-12-25T12:00:00Z",
        "whole": True,
        "failing": 0,
        "estimated_seconds": None,
    }
    assert show("summary", NEW[:-1]).last["whole"] is False


@pytest.mark.parametrize("name", ["jsonl", "table", "todo", "urls", "summary"])
def test_the_exit_code_does_not_depend_on_the_format(show, name):
    assert (show(name, OLD).status, show(name, whole(OLD[0])).status) == (0, 1)
