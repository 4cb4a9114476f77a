"""Which baseline the workflow compares with, and how each example saves one."""

import re
import shlex
import signal
from datetime import UTC, datetime

import pytest

from iris_batch.times import record_time
from tests.support.acme import program_in
from tests.support.harness import REAL, ROOT, wait_for
from tests.support.job import JobRun, Runner, load
from tests.support.snapshots import on_day, repository_record, whole, write_snapshot
from tests.support.standin import repos

ONE_WORKER = "parallelism: 1"
STORED = ROOT / "tests" / "stored"


@pytest.fixture
def runner(acme, tmp_path, jq):
    """Its cycles use the preloaded program. test_workflow.py runs the real script."""
    folder = tmp_path / "quick-script"
    folder.mkdir()
    program_in(folder, "iris-cycle.sh", 'exec iris-batch snapshot "$@"')
    return Runner(acme, tmp_path, scripts=folder / "bin")


def look(runner, **options):
    return runner.play(ONE_WORKER, **options)


def without_cache(runner, play, *arguments):
    """Plays a job whose restore fails, which looks like a miss. Returns it, and what it saved."""
    cache, runner.cache = runner.cache, {}
    job = play(*arguments)
    saved, runner.cache = runner.cache, cache
    return job, saved


def test_a_look_uses_no_change_up_and_says_how_to_save_a_baseline(acme, runner):
    acme.fill(1)
    first, second = look(runner), look(runner)
    assert first.changes == second.changes == {"r0": "added"} and not runner.cache
    assert "because the caller has saved no baseline" in second.summary
    assert f"({acme.url}/acme/iris-batch/blob/abc/docs/workflow.md#save-the-" in second.summary
    assert "\n## Save the baseline\n" in (ROOT / "docs" / "workflow.md").read_text()


def test_changes_are_listed_until_the_callers_work_succeeds_even_with_nothing_to_clone(
    acme, runner
):
    acme.fill(3)
    assert runner.work(look(runner)).is_green
    acme.rename("r0", "api")
    del acme.repos["r1"]
    assert not runner.work(look(runner), broken="Put your work here").is_green

    again = look(runner)
    assert (again.changes, again.outputs["to-clone"]) == ({"api": "renamed", "r1": "removed"}, "0")
    assert "since the caller last saved a baseline" in again.summary
    assert "0 to clone" in runner.work(again).log and look(runner).changes == {}


def test_a_rerun_of_the_callers_job_is_refused_once_a_later_run_has_saved(acme, runner):
    acme.fill(1)
    assert runner.work(look(runner)).is_green
    outdated = look(runner)
    acme.add("brief", acme.repos["r0"].path)
    assert runner.work(look(runner)).is_green

    rerun = runner.work(outdated)
    assert not rerun.is_green and "to clone" not in rerun.log
    assert "Start a new run" in rerun.annotations("error")[0]
    del acme.repos["brief"]
    assert look(runner).changes == {"brief": "removed"}


def test_the_caller_saves_nothing_if_the_restore_of_either_job_fails(acme, runner):
    acme.fill(2)
    assert runner.work(look(runner)).is_green
    del acme.repos["r1"]
    worker, _ = without_cache(runner, look, runner)
    assert worker.changes == {"r0": "added"} and not runner.work(worker).is_green

    worker = look(runner)
    work, saved = without_cache(runner, runner.work, worker)
    assert (worker.changes, work.is_green, saved) == ({"r1": "removed"}, False, {})


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({"organization": "Acme"}, {"organization": "acme"}),
        ({"organization": ""}, {"organization": "ACME"}),
        ({"caller": "Nightly.yml"}, {"caller": "nightly.yml"}),
    ],
)
def test_the_caller_continues_when_the_letter_case_of_its_key_changes(acme, runner, before, after):
    acme.fill(2)
    assert runner.work(look(runner, **before)).is_green
    del acme.repos["r1"]
    worker = look(runner, **after)
    assert (worker.changes, worker.outputs["baseline-found"]) == ({"r1": "removed"}, "true")
    assert "since the caller last saved a baseline" in worker.summary
    assert runner.work(worker).is_green and look(runner, **before).changes == {}


def test_the_caller_accepts_the_restored_key_in_another_letter_case(acme, runner):
    acme.fill(1)
    assert runner.work(look(runner)).is_green
    worker = look(runner)
    worker.artifact["restored-key.txt"] = worker.artifact["restored-key.txt"].upper()
    assert runner.work(worker).is_green


def test_the_analysis_still_requires_its_baseline_when_the_letter_case_changes(acme, runner):
    acme.fill(1)
    assert runner.analyze(look(runner, organization="Acme")).is_green
    worker = look(runner, organization="acme")
    missed, saved = without_cache(runner, runner.analyze, worker)
    assert (missed.is_green, saved) == (False, {})
    analysis = runner.analyze(worker)
    assert analysis.is_green and analysis.artifact == {}


def test_the_worker_prefers_the_callers_own_entry_to_any_that_an_earlier_release_saved(
    acme, runner, offline, tmp_path
):
    def store(prefix, name):
        snapshot = write_snapshot(tmp_path / "s", *on_day(1, repository_record(name)))
        offline("diff", f"--baseline={name}", snapshot, "--update")
        # It goes in as the oldest entry, so that only its prefix can make it win.
        runner.cache = {(f"{prefix}0-1", "baseline.jsonl"): tmp_path / name} | runner.cache

    def restored():
        worker = look(runner)
        (name,) = worker.changes.keys() - {"r0"}
        return name, worker.outputs["baseline-found"]

    acme.fill(1)
    store("iris-v1/acme/", "shared")
    store("iris-v2/run/acme/other.yml/", "other")
    assert restored() == ("shared", "false")
    store("iris-v2/run/acme/nightly.yml/", "run")
    assert restored() == ("run", "false")
    store("iris-v2/analysis/acme/nightly.yml/", "own")
    assert restored() == ("own", "true")


def test_each_caller_starts_from_the_baseline_of_0_2_0_and_then_keeps_its_own(
    acme, runner, offline, tmp_path
):
    acme.fill(1)
    gone = [repository_record(f"gone-{number}") for number in range(10)]
    offline("diff", "--baseline=old", write_snapshot(tmp_path / "s", *on_day(1, *gone)), "--update")
    runner.cache["iris-v1/acme/0-1", "baseline.jsonl"] = tmp_path / "old"
    first = look(runner, caller="a.yml")
    assert "lost access" in first.annotations("warning")[0]
    assert "since an earlier release saved a baseline" in first.summary
    assert runner.work(first).is_green

    other = look(runner, caller="a.yml,b.yml")
    assert (other.changes, other.outputs["since"]) == (first.changes, "2026-11-01T03:00:00Z")
    assert runner.work(other).is_green and look(runner, caller="a.yml").changes == {}


def test_the_analysis_never_takes_what_an_earlier_worker_listed_as_done(acme, runner):
    acme.fill(1)
    listed = runner.work(look(runner)).workspace / "baseline.jsonl"
    runner.cache = {("iris-v2/run/acme/nightly.yml/0-1", "baseline.jsonl"): listed}
    worker = look(runner)
    analysis = runner.analyze(worker)
    assert worker.changes == {} and analysis.is_green and "r0 has 1 commits" in analysis.log


def test_the_example_for_enterprise_server_lists_changes_until_its_work_succeeds(acme, runner):
    def listed(job):
        return re.findall(r'"change":"(\w+)","repository":"(\w+)"', job.log)

    play = runner.play_on_enterprise_server
    acme.fill(2)
    assert play("workflow_dispatch").is_green
    del acme.repos["r1"]
    missed, saved = without_cache(runner, play, "schedule")
    assert (missed.is_green, saved) == (False, {})
    failed, repeated = play("schedule", broken="Put your work here"), play("schedule")
    assert listed(failed) == listed(repeated) == [("removed", "r1")]
    last = play("schedule")
    assert (last.is_green, listed(last)) == (True, [])


def test_a_baseline_from_a_run_that_began_later_makes_the_run_red_with_no_next_baseline(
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
    assert not run.is_green and "refused" not in run.summary
    assert "next-baseline.jsonl" not in run.artifact


def test_the_example_goes_on_after_a_failure_and_leaves_only_that_pending(acme, runner, tmp_path):
    acme.fill(3).add("empty", repos.create(tmp_path / "empty", []), empty=True)
    command = f"""
        echo "::error::from a repository $GH_TOKEN"
        git config remote.origin.url >> {tmp_path}/analyzed
        [ "$REPOSITORY" != r1 ]
        echo "$PWD" > "$RESULTS/$REPOSITORY"
    """
    analysis = runner.analyze(look(runner), COMMAND=command)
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


@pytest.mark.parametrize(
    ("stored", "count", "ending"),
    [("v1", 3, "3 to clone."), ("0.5.0", 5, "5 to clone, about 1 min of work.")],
    ids=["without times", "with times"],
)
def test_the_example_warns_of_a_backlog_with_the_estimate(acme, runner, stored, count, ending):
    acme.fill(count)
    key = "iris-v2/analysis/acme/nightly.yml/0-1"
    runner.cache[key, "baseline.jsonl"] = STORED / f"{stored}.baseline.jsonl"
    late = runner.analyze(look(runner), SECONDS_TO_START_IN=0)
    (warning,) = late.annotations("warning")
    assert late.is_green and warning.startswith("This run did not get to")
    assert warning.endswith(f"What stays pending: {ending}")


def test_the_example_redoes_everything_on_request_and_fails_if_only_its_restore_misses(
    acme, runner
):
    acme.fill(2)
    first = look(runner)
    assert runner.analyze(first).is_green
    del acme.repos["r1"]
    second = look(runner)
    assert (first.outputs["baseline-found"], second.outputs["baseline-found"]) == ("false", "true")

    missed, saved = without_cache(runner, runner.analyze, second)
    assert (missed.is_green, saved) == (False, {})
    assert "could not be restored" in missed.annotations("error")[0]

    again = runner.analyze(second, redo="true", COMMAND='echo "ran: $CHANGE $REPOSITORY"')
    assert re.findall("^ran: (.*)", again.log, re.M) == ["changed r0"]
    assert look(runner).changes == {}


def test_a_rerun_of_the_analysis_is_refused_once_a_later_run_has_saved(acme, runner):
    acme.fill(1)
    outdated = look(runner)
    began = outdated.records("snapshot.jsonl")[-1]["started_at"]
    wait_for(lambda: record_time(datetime.now(UTC)) > began)
    acme.add("later", acme.repos["r0"].path)
    assert runner.analyze(look(runner)).is_green
    rerun = runner.analyze(outdated)
    assert not rerun.is_green and "Use a later snapshot" in rerun.log
    assert rerun.annotations("") == [] and look(runner).changes == {}


def test_the_example_analyzes_a_renamed_repository_under_its_new_name(acme, runner):
    acme.fill(1)
    runner.analyze(look(runner))
    acme.rename("r0", "api")
    analysis = runner.analyze(look(runner))
    assert list(analysis.artifact.values()) == ["api has 1 commits\n"]
    assert analysis.is_green and look(runner).changes == {}


def test_a_mass_removal_gets_a_warning_and_by_default_the_example_holds_it_back(acme, runner):
    acme.fill(5)
    runner.analyze(look(runner))
    acme.repos = {"r0": acme.repos["r0"]}
    worker = look(runner)
    assert worker.is_green and list(worker.changes.values()) == ["removed"] * 4
    assert len(worker.annotations("warning")) == 1
    analysis = runner.analyze(worker)
    (warning,) = analysis.annotations("")
    assert not analysis.is_green and warning.startswith("Removals that stay pending: 4.")
    assert look(runner).changes == worker.changes


def test_the_example_holds_back_more_removals_than_the_user_allows(acme, runner):
    acme.fill(3)
    runner.analyze(look(runner))
    del acme.repos["r1"], acme.repos["r2"]
    (warning,) = runner.analyze(look(runner), MAX_REMOVALS=1).annotations("")
    assert warning.startswith("Removals that stay pending: 2.") and "MAX_REMOVALS" in warning
    allowed = runner.analyze(look(runner), MAX_REMOVALS=2)
    assert allowed.is_green and allowed.annotations("") == [] and look(runner).changes == {}


def test_the_example_keeps_to_its_time_limits_and_replaces_a_damaged_baseline(
    acme, runner, tmp_path
):
    acme.fill(1)
    worker = look(runner)
    (tmp_path / "damaged").write_text("{")
    runner.cache[f"{worker.outputs['baseline-key']}0-1", "baseline.jsonl"] = tmp_path / "damaged"
    analysis = runner.analyze(worker, COMMAND="sleep 600", SECONDS_FOR_EACH=0.2)
    (too_slow,) = analysis.annotations("")
    assert "r0 failed (timed out)" in too_slow
    assert "refused" in analysis.log and len(runner.cache) == 2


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
