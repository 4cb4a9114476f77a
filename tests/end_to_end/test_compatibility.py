"""Files that a release stored must open, whole, in every later one. Never edit tests/stored/."""

import hashlib
import json
import os
import shutil
from collections import defaultdict
from pathlib import Path

import pytest

import iris_batch
from iris_batch.changes.timing import Timing
from iris_batch.changes.work_state import WorkState
from iris_batch.filters import Filters
from iris_batch.settings.load import load_settings
from iris_batch.snapshot.file import read_snapshot
from tests.support.harness import BASELINE_VALIDATOR, ROOT, VALIDATOR
from tests.support.snapshots import write_snapshot

SNAPSHOT = ROOT / "tests" / "stored" / "v1.jsonl"
RECORDS = [json.loads(line) for line in SNAPSHOT.read_text().splitlines()]


def test_a_v1_snapshot_opens_whole(offline):
    snapshot = read_snapshot(str(SNAPSHOT))
    assert snapshot.why_not_whole is None
    assert {entry.name: entry.digest for entry in snapshot.entries.values()} == {
        "legacy": None,
        **{record["repository"]: record["digest"] for record in RECORDS[:-1]},
    }
    assert "**Complete,** with 1 failed" in offline("report", SNAPSHOT).stdout
    assert [record["change"] for record in offline("diff", SNAPSHOT, SNAPSHOT).records] == [
        "unknown"
    ]


def test_a_v1_baseline_opens_whole(offline):
    baseline = SNAPSHOT.with_name("v1.baseline.jsonl")
    for line in baseline.read_text().splitlines():
        BASELINE_VALIDATOR.validate(json.loads(line))
    summary = offline("diff", "--baseline", baseline, SNAPSHOT, "--format=summary").last
    assert (summary["to_clone"], summary["unknown"]) == (0, 1)
    assert summary["since"] == RECORDS[-1]["started_at"]
    unread = offline("diff", "--baseline", baseline, os.devnull).records
    assert {r["repository"]: r["previous_digest"] for r in unread} == {
        record["repository"]: record["digest"] for record in RECORDS[:-1]
    }


def stored_baseline(release):
    return SNAPSHOT.with_name(f"{release}.baseline.jsonl")


def pending_in(offline, baseline):
    records = offline("diff", "--baseline", baseline, SNAPSHOT.with_name("0.4.0.jsonl")).records
    keys = ("change", "redo", "failures", "last_failure")
    return {record["repository"]: tuple(map(record.get, keys)) for record in records}


def test_a_baseline_of_0_3_0_keeps_what_is_pending_and_has_no_ages(offline, tmp_path):
    baseline = shutil.copy(stored_baseline("0.3.0"), tmp_path)
    assert pending_in(offline, baseline) == {
        "billing": ("added", False, 0, None),
        "web": ("changed", False, 0, None),
    }
    assert "marked 4" in offline("redo", "--baseline", baseline, "--older-than=99999d").stderr


def test_a_baseline_of_0_4_0_opens_with_every_new_key(offline, tmp_path):
    baseline = shutil.copy(stored_baseline("0.4.0"), tmp_path)
    text = stored_baseline("0.4.0").read_text()
    assert all(f'"{key}"' in text for key in WorkState._fields)
    for line in text.splitlines():
        BASELINE_VALIDATOR.validate(json.loads(line))
    pending = {
        "billing": ("added", False, 1, "status 3"),
        "docs": ("changed", True, 1, "foreach was killed"),
        "web": ("changed", False, 1, "status 1"),
    }
    assert pending_in(offline, baseline) == pending
    redo = offline("redo", "--baseline", baseline, "billing")
    assert (redo.status, pending_in(offline, baseline)) == (0, pending)
    assert offline("forget", "--baseline", baseline, "billing").status == 0
    assert pending_in(offline, baseline)["billing"] == ("added", False, 0, None)


def test_a_baseline_of_0_5_0_opens_with_its_times(offline):
    baseline, new = stored_baseline("0.5.0"), SNAPSHOT.with_name("0.5.0.jsonl")
    assert all(f'"{key}"' in baseline.read_text() for key in Timing._fields)
    for line in baseline.read_text().splitlines():
        BASELINE_VALIDATOR.validate(json.loads(line))
    records = offline("diff", "--baseline", baseline, new).records
    assert [(r["repository"], r["redo"], r["failures"], r["last_seconds"]) for r in records] == [
        ("api", True, 0, 1.0),
        ("billing", False, 1, None),
        ("web", False, 1, 2.3),
    ]


def checksums_of_0_4_0(head, known):
    """Computes both as that release does. The first is also the one of 0.3.0."""

    def sha256(*values):
        return hashlib.sha256(json.dumps(values, separators=(",", ":")).encode()).hexdigest()

    def picked(record, keys):
        return {key: record[key] for key in keys.split() if key in record}

    identity = "github_id repository remote_url"
    columns = "github_id repository digest remote_url pushed_at disk_kb branches read_at"
    work = "handled_at marked_at failures last_failure tried_at running"
    work += " snapshot_digest snapshot_sha256"
    rows = [list(picked(record, columns).values()) for record in known]
    only_tried = [picked(record, f"{identity} {work}") for record in head["only_tried"]]
    ids_by_state = defaultdict(list)
    for record in sorted([*known, *only_tried], key=lambda record: record["github_id"]):
        ids_by_state[json.dumps(picked(record, work))].append(record["github_id"])
    groups = [(json.loads(state), ids) for state, ids in ids_by_state.items() if state != "{}"]
    return sha256(head["organization"], head["started_at"], rows), sha256(only_tried, groups)


@pytest.mark.parametrize("release", ["0.4.0", "0.5.0"])
def test_the_checksums_of_0_4_0_hold_before_and_after_an_update(offline, tmp_path, release):
    updated = Path(shutil.copy(stored_baseline(release), tmp_path))
    assert "marked" in offline("redo", "--baseline", updated, "--all").stderr
    assert updated.read_text() != stored_baseline(release).read_text()
    for baseline in (stored_baseline(release), updated):
        head, *known = map(json.loads, baseline.read_text().splitlines())
        assert checksums_of_0_4_0(head, known) == (head["sha256"], head["work_sha256"])


@pytest.mark.parametrize("key", [*WorkState._fields, "only_tried", "work_sha256"])
def test_a_new_key_with_a_wrong_value_is_refused(offline, tmp_path, key):
    for value in ([-1], {}, -1, 1.5, 10**30, "wrong", None):
        records = list(map(json.loads, stored_baseline("0.4.0").read_text().splitlines()))
        next(record for record in records if key in record)[key] = value
        result = offline("diff", "--baseline", write_snapshot(tmp_path / "b", *records), SNAPSHOT)
        assert (result.status, result.stdout) == (2, "")
        assert "not a usable baseline" in result.stderr and "unexpected" not in result.stderr


def test_todays_records_keep_every_key_of_v1(acme):
    repository, last = acme.fill(1).snapshot().records
    assert repository.keys() >= RECORDS[0].keys() and last.keys() >= RECORDS[-1].keys()


@pytest.mark.parametrize("record", [RECORDS[0], RECORDS[-1]], ids=["repository", "failures"])
def test_the_schema_accepts_v1_and_checks_each_of_its_keys(record):
    VALIDATOR.validate(record)
    assert [key for key in record if VALIDATOR.is_valid({**record, key: [-1]})] == []


@pytest.mark.parametrize(("name", "patience"), [("v1.yaml", 360), ("v2.yaml", 120)])
def test_a_released_config_file_opens_whole(name, patience):
    settings = load_settings({"config": str(SNAPSHOT.with_name(name))}, {})
    assert settings.patience == patience
    assert (
        vars(settings).items()
        >= {
            "github_url": "https://git.example.com",
            "graphql_url": "https://api.example.com/graphql",
            "ca_bundle": str(SNAPSHOT.parent),
            "reader": "http",
            "parallelism": 12,
            "fallback_parallelism": 4,
            "timeout": 7.5,
            "attempts": 5,
            "deadline": 900,
            "max_failures": 0,
            "filters": Filters(
                archived=False, forks=False, include=("api-*", "007"), exclude=("*-old",)
            ),
            "progress": False,
        }.items()
    )


def test_the_public_python_surface_is_the_version_alone():
    assert iris_batch.__all__ == ["__version__"]
