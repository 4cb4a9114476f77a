"""Reading a stored snapshot, for `diff` and `report`."""

import gzip
import json
import zipfile

import pytest

from iris_batch.snapshot.file import read_snapshot
from tests.support.snapshots import failure, last_record, repository_record

A = repository_record("a")
RECORDS = [A, repository_record("b"), last_record(2, [failure("c", detail="caf\xe9 \u2028 \x85")])]
LINES = [json.dumps(record) for record in RECORDS]
CLEAN = "\n".join(LINES) + "\n"


@pytest.fixture
def read(tmp_path):
    def from_bytes(content):
        (tmp_path / "snapshot").write_bytes(content)
        return read_snapshot(str(tmp_path / "snapshot"))

    return from_bytes


@pytest.mark.parametrize(
    "saved",
    [
        pytest.param(CLEAN.replace("\n", "\r\n").encode("utf-8-sig"), id="Notepad"),
        pytest.param(CLEAN.replace("\n", "\r\n").encode("utf-16"), id="PowerShell"),
        pytest.param(("\n" + " \n\n".join(LINES)).encode(), id="blank lines and no last newline"),
        pytest.param(
            "\n".join(json.dumps(r, ensure_ascii=False) for r in RECORDS).encode(), id="jq"
        ),
        pytest.param(f"iris-batch: reading\n{CLEAN}iris-batch: complete\n".encode(), id="with &>"),
        pytest.param("\n".join(sorted(LINES)).encode(), id="sorted"),
        pytest.param(('{"type":"later"}\n' + CLEAN).encode(), id="unknown type"),
        pytest.param(CLEAN.replace('"branches"', '"later": [], "branches"').encode(), id="new key"),
    ],
)
def test_a_file_as_people_save_it_gives_the_clean_files_result(read, saved):
    assert read(saved) == read(CLEAN.encode())
    assert (read(saved).why_not_whole, len(read(saved).entries)) == (None, 3)


def test_a_file_that_is_cut_anywhere_never_looks_whole(read):
    for length in range(0, len(CLEAN) - 1, 7):
        assert "cut off" in read(CLEAN[:length].encode()).why_not_whole


@pytest.mark.parametrize(
    ("second_line", "problem"),
    [
        ('{"type": "repos', "not valid JSON"),
        ("{", "jq -c"),
        ("[1]", "not a JSON object"),
        ("[" * 100_000, "not valid JSON"),
        (LINES[0], "appears a second time"),
        (json.dumps({**A, "github_id": None}), "github_id is missing"),
        (json.dumps({**A, "digest": "v1:short"}), "digest is malformed"),
        (json.dumps(repository_record("z", organization="other")), "a second organization"),
        (json.dumps(last_record(1, schema="iris.refs_snapshot.v2")), "needs another release"),
    ],
    ids=lambda value: value[:24],
)
def test_a_broken_line_is_named_by_file_and_number(offline, tmp_path, second_line, problem):
    (tmp_path / "today.jsonl").write_text("\n".join([LINES[0], second_line, LINES[2], ""]))
    for command in (["report"], ["diff", "today.jsonl"]):
        result = offline(*command, "today.jsonl")
        assert (result.status, result.stdout) == (2, "")
        assert "today.jsonl, line 2: " in result.stderr and problem in result.stderr


@pytest.mark.parametrize(
    ("path", "problem"),
    [
        ("missing", "cannot read missing"),
        (".", "Is a directory"),
        ("/dev/zero", "over the limit"),
        ("changes", "holds no snapshot"),
    ],
)
def test_what_is_no_snapshot_is_refused(offline, tmp_path, path, problem):
    (tmp_path / "changes").write_text('{"type":"change"}\n')
    result = offline("report", path)
    assert (result.status, result.stdout) == (2, "")
    assert problem in result.stderr


def pack(path, content, member="snapshot.jsonl"):
    if path.suffix == ".gz":
        path.write_bytes(gzip.compress(content.encode("utf-8-sig")))
    else:
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("changes.jsonl", "")
            archive.writestr(member, content)
    return path


@pytest.mark.parametrize("name", ["artifact.zip", "snapshot.jsonl.gz"])
def test_a_packed_snapshot_gives_the_clean_files_result_or_is_refused(
    offline, tmp_path, name, monkeypatch
):
    (tmp_path / "clean").write_text(CLEAN)
    packed = pack(tmp_path / name, CLEAN).read_bytes()
    assert offline("report", name) == offline("report", "clean")
    for damaged in (packed[:-9], packed[:150] + bytes(9) + packed[159:], CLEAN.encode()):
        (tmp_path / name).write_bytes(damaged)
        assert offline("report", name).status == 2
    monkeypatch.setattr("iris_batch.snapshot.lines.SIZE_LIMIT", 10_000)
    assert "over the limit" in offline("report", pack(tmp_path / name, " " * 20_000)).stderr


def test_a_zip_without_a_snapshot_is_refused(offline, tmp_path):
    result = offline("report", pack(tmp_path / "logs.zip", CLEAN, "other.jsonl"))
    assert result.status == 2 and "holds no snapshot.jsonl" in result.stderr


@pytest.mark.parametrize("method", [zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA])
def test_a_zip_whose_unpacking_has_no_limit_is_refused_unread(offline, tmp_path, method):
    with zipfile.ZipFile(tmp_path / "packed.zip", "w", method) as archive:
        archive.writestr("snapshot.jsonl", CLEAN)
    result = offline("report", "packed.zip")
    assert result.status == 2 and "stored or deflated" in result.stderr
