"""Which baseline the workflow compares with, and the example that analyzes what is pending."""

import re
import shlex
import signal
from datetime import UTC, datetime

import pytest

from iris_batch.times import record_time
from tests.support.acme import program_in
from tests.support.harness import REAL, ROOT, wait_for
from tests.support.job import JobRun, Runner, load
from tests.support.snapshots import (
    on_day,
    repository_record,
    set_last_seconds,
    whole,
    write_snapshot,
)
from tests.support.standin import repos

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


def test_a_baseline_from_a_run_that_began_later_is_kept_and_the_run_is_red(
    acme, runner, offline, tmp_path
):
    def save_a_later_baseline(each, run):
        if each.get("id") == "snapshot":
            wait_for(lambda: record_time(datetime.now(UTC)) > earlier)
            later = whole(repository_record("gone"), started_at=record_time(datetime.now(UTC)))
            offline("diff", "--baseline=later", write_snapshot(tmp_path / "s", *later), "--update")
            runner.cache["iris-v1/acme/0-1", "baseline.jsonl"] = tmp_path / "later"

    def note_the_time(request):
        nonlocal earlier
        earlier = record_time(datetime.now(UTC))

    earlier = ""
    acme.fill(1).fault = note_the_time
    run = runner.play(ONE_WORKER, during=save_a_later_baseline)
    assert (run.is_green, len(runner.cache)) == (False, 1) and "refused" not in run.summary


def look(runner):
    return runner.play(ONE_WORKER, since="analysis")


def test_the_example_goes_on_after_a_failure_and_leaves_only_that_pending(acme, runner, tmp_path):
    acme.fill(3).add("empty", repos.create(tmp_path / "empty", []), empty=True)
    command = f"""
        echo "::error::from a repository $GH_TOKEN"
        git config remote.origin.url >> {tmp_path}/analyzed
        [ "$REPOSITORY" != r1 ]
        echo "$PWD" > "$RESULTS/$REPOSITORY"
    """
    first = look(runner)
    assert "since the last analysis" in first.summary and not runner.cache
    analysis = runner.analyze(first, COMMAND=command)
    analyzed = (tmp_path / "analyzed").read_text().split()
    assert sorted(analyzed) == [acme.remote(name) for name in ("r0", "r1", "r2")]
    assert analysis.artifact.keys() == {"r0", "r2"}
    assert analysis.artifact["r0"].startswith(analysis.context["runner.temp"])
    (error,) = analysis.annotations("")
    assert not analysis.is_green and error.startswith("r1 failed (status 1)")

    second = look(runner)
    assert (second.outputs["to-clone"], len(runner.cache)) == ("1", 1)
    assert "1 failing analysis" in second.summary.partition("\n")[0]


def test_the_example_saves_the_baseline_only_if_the_results_are_uploaded(acme, runner):
    acme.fill(1)
    worker = look(runner)
    failed = runner.analyze(worker, broken="upload-artifact")
    assert (failed.is_green, runner.cache) == (False, {})
    assert "could not be uploaded" in failed.annotations("error")[0]
    repeated = runner.analyze(worker)
    assert list(repeated.artifact.values()) == ["r0 has 1 commits\n"] and len(runner.cache) == 1


def test_the_example_warns_of_a_backlog_with_the_estimate(acme, runner):
    acme.fill(2)
    runner.analyze(look(runner))
    (saved,) = runner.cache.values()
    set_last_seconds(saved, r0=600, r1=120)
    late = runner.analyze(look(runner), redo="true", SECONDS_TO_START_IN=0)
    (warning,) = late.annotations("")
    assert late.is_green and late.annotations("warning") and "12 min of work" in warning


def test_a_copy_of_the_example_of_0_4_0_works_with_todays_worker(acme, runner):
    stored = load(ROOT / "tests" / "stored" / "0.4.0.analysis.yml")["jobs"]["analyze"]
    acme.fill(1)
    analysis = runner.analyze(look(runner), example=stored)
    assert analysis.is_green and "r0 has 1 commits" in analysis.log
    assert look(runner).outputs["to-clone"] == "0"


def test_the_example_redoes_everything_on_request_and_fails_if_only_its_restore_misses(
    acme, runner
):
    acme.fill(2)
    first = look(runner)
    assert runner.analyze(first).is_green
    del acme.repos["r1"]
    second = look(runner)
    assert (first.outputs["baseline-found"], second.outputs["baseline-found"]) == ("false", "true")

    cache, runner.cache = runner.cache, {}
    missed = runner.analyze(second)
    assert (missed.is_green, runner.cache) == (False, {})
    assert "could not be restored" in missed.annotations("error")[0]

    runner.cache = cache
    again = runner.analyze(second, redo="true", COMMAND='echo "ran: $CHANGE $REPOSITORY"')
    assert re.findall("^ran: (.*)", again.log, re.M) == ["removed r1", "changed r0"]


def test_the_example_keeps_to_its_time_limits_and_replaces_a_damaged_baseline(
    acme, runner, tmp_path
):
    acme.fill(1)
    worker = look(runner)
    (tmp_path / "damaged").write_text("{")
    runner.cache[f"{worker.outputs['baseline-key']}0-1", "baseline.jsonl"] = tmp_path / "damaged"
    analysis = runner.analyze(worker, COMMAND="sleep 600", SECONDS_FOR_EACH=0.2)
    refused, too_slow = analysis.annotations("")
    assert "refused" in refused and "r0 failed (timed out)" in too_slow and len(runner.cache) == 2


def test_a_cancel_reaches_foreach_and_the_work_so_far_is_saved(acme, runner, tmp_path):
    def cancel(each, run):
        if each.get("id") == "analyze":
            wait_for((tmp_path / "started").exists)
            run.process.send_signal(signal.SIGINT)

    acme.fill(2)
    command = f"""
        [ "$REPOSITORY" = r0 ] || {{ touch {tmp_path}/started; sleep 600; }}
        touch "$RESULTS/$REPOSITORY"
    """
    # The `iris-batch` that starts quickly passes no signal on.
    real = program_in(tmp_path, "iris-batch", f'exec {shlex.join(REAL)} "$@"')
    analysis = runner.analyze(look(runner), COMMAND=command, during=cancel, JOBS=1, **real)
    assert list(analysis.artifact) == ["r0"]
    assert "interrupted by SIGINT" in analysis.log and look(runner).outputs["to-clone"] == "1"


def test_an_analysis_shares_no_concurrency_group_with_a_look_or_with_a_second_copy():
    def group(event, file="a.yml", **inputs):
        context = {"github.event_name": event, "github.workflow_ref": file}
        context |= {f"inputs.{k}": v for k, v in inputs.items()}
        return JobRun(None, context).expand(caller["concurrency"])["group"]

    caller = load(ROOT / "examples" / "analysis.yml")
    dispatch = "workflow_dispatch"
    analyses = {group("schedule"), group(dispatch, analyze=True), group(dispatch, redo=True)}
    assert len(analyses) == 1 and group(dispatch) not in analyses
    assert group("schedule", file="b.yml") not in analyses
