"""Which baseline the workflow compares with, and the example that analyzes what is pending."""

import pytest

from tests.support.harness import linux_only
from tests.support.job import Runner
from tests.support.snapshots import on_day, repository_record, write_snapshot

ONE_WORKER = "parallelism: 1"


@pytest.fixture
def runner(acme, tmp_path, jq):
    return Runner(acme, tmp_path)


def test_each_caller_starts_from_the_baseline_of_0_2_0_and_then_keeps_its_own(
    acme, runner, offline, tmp_path
):
    acme.fill(1)
    gone = [repository_record(f"gone-{number}") for number in range(10)]
    offline("diff", "--baseline=old", write_snapshot(tmp_path / "s", *on_day(1, *gone)), "--update")
    runner.cache["iris-v1/acme/0-1", "baseline.jsonl"] = tmp_path / "old"
    runs = [runner.play(ONE_WORKER, caller=name) for name in ("a.yml", "a.yml,b.yml", "a.yml")]
    assert [run.outputs["to-clone"] for run in runs] == ["1", "1", "0"]
    assert runs[1].outputs["since"] == "2026-11-01T03:00:00Z"
    assert "lost access" in runs[0].annotations("warning")[0]
    assert "since the last green run" in runs[0].summary
    keys = [run.outputs["baseline-key"] for run in runs]
    assert keys[0] == keys[2] != keys[1] and not any(
        key.startswith(keys[0]) for key, _ in runner.cache
    )


def test_a_wrong_mode_is_red_with_one_annotation_that_names_the_variable(acme, runner):
    run = runner.play(since="analyses")
    (error,) = run.annotations("")
    assert "IRIS_WORKER_SINCE" in error and (run.is_green, acme.requests) == (False, [])


@linux_only
def test_the_example_goes_on_after_a_failure_and_leaves_only_that_pending(acme, runner, tmp_path):
    acme.fill(3)
    command = f"""
        echo "::error::from a repository $CLONE_TOKEN"
        git config remote.origin.url >> {tmp_path}/analyzed
        [ "$REPOSITORY" != r1 ]
    """
    first = runner.play(ONE_WORKER, since="analysis")
    assert "since the last analysis" in first.summary and not runner.cache
    analysis = runner.analyze(first, COMMAND=command)
    assert (tmp_path / "analyzed").read_text().split() == list(map(acme.remote, acme.repos))
    (error,) = analysis.annotations("error")
    assert not analysis.is_green and error.startswith("r1 failed")

    look = runner.play(ONE_WORKER, since="analysis")
    assert (look.outputs["to-clone"], len(runner.cache)) == ("1", 1)


@linux_only
def test_the_example_keeps_to_its_time_limits_and_replaces_a_damaged_baseline(
    acme, runner, tmp_path
):
    acme.fill(2)
    worker = runner.play(ONE_WORKER, since="analysis")
    (tmp_path / "damaged").write_text("{")
    runner.cache[f"{worker.outputs['baseline-key']}0-1", "baseline.jsonl"] = tmp_path / "damaged"
    limits = {"SECONDS_FOR_EACH": 2, "SECONDS_TO_START_IN": 2}
    analysis = runner.analyze(worker, COMMAND="sleep 600", **limits)
    refused, too_slow, stopped = analysis.annotations("")
    assert "refused" in refused and "r0" in too_slow and "time limit" in too_slow
    assert "stays pending" in stopped and len(runner.cache) == 2
