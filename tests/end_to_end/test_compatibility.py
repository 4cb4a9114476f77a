"""Files that a release stored must open, whole, in every later one. Never edit tests/stored/."""

import json
import os
import shutil
from pathlib import Path

import pytest

import iris_batch
from iris_batch.filters import Filters
from iris_batch.settings.load import load_settings
from iris_batch.snapshot.file import read_snapshot
from tests.support import patches
from tests.support.harness import BASELINE_VALIDATOR, ROOT, VALIDATOR, iris, linux_only
from tests.support.job import Runner
from tests.support.quick import with_patch
from tests.support.snapshots import write_snapshot
from tests.support.standin import repos
from tests.support.standin.caller import REF
from tests.support.standin.github import TOKEN

SNAPSHOT = ROOT / "tests" / "stored" / "v1.jsonl"
V1_WORK_KEYS = [
    "handled_at",
    "marked_at",
    "failures",
    "last_failure",
    "tried_at",
    "running",
    "snapshot_digest",
    "snapshot_sha256",
]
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
    records = offline("diff", "--baseline", baseline, new).records
    assert [(r["repository"], r["redo"], r["failures"], r["last_seconds"]) for r in records] == [
        ("api", True, 0, 1.0),
        ("billing", False, 1, None),
        ("web", False, 1, 2.3),
    ]


def test_a_v2_baseline_opens_whole_and_an_update_keeps_every_key(offline, tmp_path):
    baseline = Path(shutil.copy(stored_baseline("0.6.0"), tmp_path))
    records = offline("diff", "--baseline", baseline, SNAPSHOT.with_name("0.6.0.jsonl")).records
    assert [(r["repository"], r["change"], r["default_branch"]) for r in records] == [
        ("api", "changed", "main"),
        ("billing", "added", "main"),
        ("docs", "changed", "next"),
        ("legacy", "unknown", None),
        ("scripts", "renamed", "main"),
        ("web", "changed", "main"),
    ]
    assert "unreadable: forbidden" in offline("status", "--baseline", baseline).stdout

    assert offline("forget", "--baseline", baseline, "web").status == 0
    _, *before = map(json.loads, stored_baseline("0.6.0").read_text().splitlines())
    _, *after = map(json.loads, baseline.read_text().splitlines())
    assert after == [record for record in before if record["repository"] != "web"]


def test_a_baseline_of_0_7_0_opens_with_every_new_key(offline, tmp_path):
    baseline = Path(shutil.copy(stored_baseline("0.7.0"), tmp_path))
    result = offline("status", "--baseline", baseline, "--format=jsonl", "--max-age=30000d")
    assert [
        (r["repository"], r["state"], bool(r["snoozed_until"])) for r in result.records[:-1]
    ] == [
        ("api", "up_to_date", False),
        ("docs", "up_to_date", False),
        ("legacy", "unknown", False),
        ("old", "excluded", False),
        ("scripts", "failed", False),
        ("web", "failed", True),
    ]
    assert result.last["error"] == "it lists 6 of the 7 that GitHub counted"
    assert offline("forget", "--baseline", baseline, "-").status == 0
    assert baseline.read_bytes() == stored_baseline("0.7.0").read_bytes()
    for line in baseline.read_text().splitlines():
        BASELINE_VALIDATOR.validate(json.loads(line))


@pytest.mark.parametrize("release", ["0.6.0", "0.7.0"])
def test_a_v2_baseline_that_a_tool_has_respelled_still_opens(offline, tmp_path, release):
    records = map(json.loads, stored_baseline(release).read_text().splitlines())
    respelled = write_snapshot(tmp_path / "b", *(dict(sorted(r.items())) for r in records))
    new = SNAPSHOT.with_name(f"{release}.jsonl")
    original = offline("diff", "--baseline", stored_baseline(release), new)
    assert original.status == 0 and offline("diff", "--baseline", respelled, new) == original


@pytest.mark.parametrize("key", [*V1_WORK_KEYS, "only_tried", "work_sha256"])
def test_a_new_key_with_a_wrong_value_is_refused(offline, tmp_path, key):
    for value in ([-1], {}, -1, 1.5, 10**30, "wrong", None):
        records = list(map(json.loads, stored_baseline("0.4.0").read_text().splitlines()))
        next(record for record in records if key in record)[key] = value
        result = offline("diff", "--baseline", write_snapshot(tmp_path / "b", *records), SNAPSHOT)
        assert (result.status, result.stdout) == (2, "")
        assert "not a usable baseline" in result.stderr and "unexpected" not in result.stderr


@pytest.mark.parametrize("value", [-1, "12", True, [1], {}, 10**400, float("nan")], ids=type)
def test_a_wrong_figure_that_no_checksum_of_v1_covers_counts_as_none(offline, tmp_path, value):
    records = list(map(json.loads, stored_baseline("0.5.0").read_text().splitlines()))
    records[1] |= {"last_seconds": value, "attempted_at": value}
    edited = write_snapshot(tmp_path / "b", *records)
    api = offline("diff", "--baseline", edited, SNAPSHOT.with_name("0.5.0.jsonl")).records[0]
    assert (api["repository"], api["last_seconds"]) == ("api", None)


STORED_PAIRS = {"v1": "v1", "0.3.0": "0.4.0", "0.4.0": "0.4.0", "0.5.0": "0.5.0"}


@pytest.mark.parametrize("release", STORED_PAIRS)
def test_the_first_update_writes_v2_and_changes_nothing_that_is_pending(offline, tmp_path, release):
    def listings():
        diff = [
            "diff",
            "--baseline",
            baseline,
            SNAPSHOT.with_name(f"{STORED_PAIRS[release]}.jsonl"),
        ]
        return [offline(*diff, f"--format={name}").stdout for name in ("jsonl", "todo", "summary")]

    baseline = Path(shutil.copy(stored_baseline(release), tmp_path))
    before = listings()
    assert offline("forget", "--baseline", baseline, "-").status == 0
    assert listings() == before and before[0]

    head, *known = map(json.loads, baseline.read_text().splitlines())
    assert head["schema"] == "iris.baseline.v2"
    for record in (head, *known):
        BASELINE_VALIDATOR.validate(record)
    old_head, *old = map(json.loads, stored_baseline(release).read_text().splitlines())
    by_id = {record["github_id"]: record for record in known}
    for record in old + old_head.get("only_tried", []):
        record.pop("running", None)  # That has become a failure.
        assert by_id[record["github_id"]].items() >= record.items()


@pytest.mark.parametrize("name", ["web", "renamed-since"])
def test_a_failed_job_in_v1_stays_pending_after_its_push_is_undone(offline, tmp_path, name):
    *records, last = map(json.loads, SNAPSHOT.with_name("0.5.0.jsonl").read_text().splitlines())
    stored = json.loads(stored_baseline("0.5.0").read_text().splitlines()[2])
    now = {"repository": name, "digest": stored["digest"]}
    undone = [r | now if r["repository"] == "web" else r for r in records]
    new = write_snapshot(tmp_path / "new", *undone, last)
    web = offline("diff", "--baseline", stored_baseline("0.5.0"), new).last
    assert (web["repository"], web["change"], web["failures"]) == (name, "changed", 1)


def test_a_job_that_was_running_in_v1_is_unfinished(offline, tmp_path):
    baseline = Path(shutil.copy(stored_baseline("0.4.0"), tmp_path))
    assert offline("forget", "--baseline", baseline, "-").status == 0
    (docs,) = (line for line in baseline.read_text().splitlines() if '"repository":"docs"' in line)
    assert json.loads(docs)["unfinished"] == "changed"


@pytest.mark.parametrize("step", ["fsync", "replace"])
def test_a_kill_during_the_first_update_leaves_v1_as_it_was(tmp_path, step):
    baseline = Path(shutil.copy(stored_baseline("0.5.0"), tmp_path))
    redo = ["redo", "--baseline", baseline, "--all"]
    kill = with_patch(patches.die_in_place_of, step)
    assert iris(*redo, env=kill).status != 0
    assert baseline.read_bytes() == stored_baseline("0.5.0").read_bytes()
    assert "marked 4" in iris(*redo).stderr and list(tmp_path.iterdir()) == [baseline]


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


def test_the_baseline_the_snapshot_and_the_results_of_0_8_0_open_whole(offline, tmp_path):
    new = SNAPSHOT.with_name("0.8.0.jsonl")
    baseline = shutil.copy(stored_baseline("0.8.0"), tmp_path)
    results = shutil.copytree(SNAPSHOT.with_name("0.8.0.results"), tmp_path / "results")
    for line in new.read_text().splitlines():
        VALIDATOR.validate(json.loads(line))
    (web,) = offline("diff", "--baseline", baseline, new).records
    assert (web["repository"], web["last_failure"]) == ("web", "status 1: its server is down")

    command = ["sh", "-c", 'echo again > "$RESULT_DIR/r"']
    run = iris("foreach", "--baseline", baseline, new, "--results", results, "--", *command)
    assert run.status == 0 and "warning" not in run.stderr
    assert {str(path.relative_to(results)): path.read_text() for path in results.rglob("r")} == {
        "api@R_0000000001/r": "api\n",
        "web@R_0000000002/r": "again\n",
        ".set-aside/old@R_0000000003.1/r": "old\n",
    }


@linux_only
def test_the_actions_ref_of_0_8_0_opens_whole_and_keeps_its_owner(acme, tmp_path):
    for name in ("api", "web"):
        acme.add(name, repos.create(tmp_path / name))
    runner = Runner(acme, tmp_path)
    runner.caller.git("fetch", SNAPSHOT.with_name("0.8.0.ref.bundle"), f"{REF}:{REF}")
    inputs = {"token": TOKEN, "run": 'echo again > "$RESULT_DIR/r"', "config": "parallelism: 2"}
    refused = runner.action(inputs, env={"GITHUB_JOB": "other"})
    assert "last saved by the job analyze of nightly.yml" in refused.errors[0]
    night = runner.action(inputs, env={"GITHUB_RUN_ID": 99})
    assert night.is_green and night.changes == {"web": "changed"}
    assert runner.caller.results() == {"api@R_0000000001": "api", "web@R_0000000002": "again"}
