"""Files that a release stored must open, whole, in every later one. Never edit tests/stored/."""

import json
import os

import pytest

import iris_batch
from iris_batch.filters import Filters
from iris_batch.settings.load import load_settings
from iris_batch.snapshot.file import read_snapshot
from tests.support.harness import BASELINE_VALIDATOR, ROOT, VALIDATOR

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
