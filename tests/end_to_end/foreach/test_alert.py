"""What a run mails about filters and snoozed repositories, and what `status` says during one."""

import json
import subprocess

import pytest

from tests.support.acme import on_reads
from tests.support.harness import QUICK, wait_for
from tests.support.nightly import HANG, NAME, WAIT, only_for
from tests.support.snapshots import failure
from tests.support.standin.github import DISABLED
from tests.support.standin.wire import Reply
from tests.support.status import states

R0_FAILS = only_for("r0", "exit 3")


@pytest.mark.parametrize("script", ["true", "false"], ids=["analyzed", "only tried"])
@pytest.mark.parametrize("rule", [{"archived": False}, {"forks": False}, {"exclude": ["r0"]}])
def test_the_run_that_first_excludes_a_repository_warns_once(acme, nightly, script, rule):
    acme.fill(2)
    nightly.night(script=only_for("r0", script))
    first, second = (
        nightly.snapshot_without("r0", **rule).run("--quiet", script=NAME) for _ in "12"
    )
    assert (first.status, first.stderr) == (
        0,
        "iris-batch: warning: 1 repository is now excluded by a filter (r0), "
        "so its result is no longer kept current.\n",
    )
    assert (second.status, second.stdout, second.stderr) == (0, "", "")


@pytest.mark.parametrize(
    ("budget", "rule"), [("0", {"archived": False}), ("1h", {"include": ["r1"]})]
)
def test_neither_one_that_was_only_listed_nor_a_narrow_run_warns(acme, nightly, budget, rule):
    acme.fill(2)
    nightly.night("--budget", budget, script="true")
    result = nightly.snapshot_without("r0", **rule).run("--quiet", script="true")
    assert (result.status, result.stderr) == (0, "")


def test_a_snoozed_repository_is_tried_and_recorded_but_is_no_failure_of_the_run(acme, nightly):
    acme.fill(2)
    nightly.night(script=R0_FAILS)
    assert nightly.iris("snooze", "r0", "--for=1d").status == 0
    result = nightly.night("--quiet", "--logs=logs", script=R0_FAILS)
    assert (result.status, result.stderr, nightly.failures()) == (0, "", {"r0": (2, "status 3")})
    _, job, end = map(json.loads, (nightly.folder / "logs/runs.jsonl").read_text().splitlines())
    assert (job["result"], end["failed"], end["status"]) == ("failed", 1, 0)

    assert "status 3. It is snoozed" in nightly.night(script=R0_FAILS).stderr
    assert nightly.run("--try=r0", script=R0_FAILS).status == 1
    nightly.iris("redo", "r1")
    both = nightly.night("--quiet", script="false")
    assert both.status == 1 and "r1" in both.stderr and "r0" not in both.stderr


@pytest.mark.parametrize(("status", "snoozed"), [(3, 1), (0, 0)])
def test_a_snooze_during_the_job_counts_for_it_and_ends_with_its_success(
    acme, nightly, status, snoozed
):
    acme.fill(1)
    run = nightly.snapshot().start("--quiet", script=f"{WAIT} exit {status}")
    nightly.wait_until_started("r0")
    assert nightly.iris("snooze", "r0", "--for=1d").status == 0
    nightly.let_go()
    result = nightly.finish(run)
    assert (result.status, result.stderr) == (0, "")
    assert nightly.iris("status", "--format=jsonl").last["snoozed"] == snoozed


@pytest.mark.parametrize("problem", ["held back", "every read"])
def test_a_snooze_does_not_silence_what_concerns_the_whole_run(acme, nightly, problem):
    acme.fill(2)
    nightly.night(script="false")
    nightly.iris("snooze", "r0", "r1", "--for=1d")
    failures = [failure(name) | {"github_id": repo.id} for name, repo in acme.repos.items()]
    del acme.repos["r0"]
    if problem == "every read":
        del acme.repos["r1"]
    nightly.snapshot(failures=failures if problem == "every read" else [])
    result = nightly.run("--quiet", "--max-removals=0", script="false")
    assert result.status == 1 and problem in result.stderr


def test_a_killed_job_is_not_running_while_the_next_run_waits_for_its_snapshot(acme, nightly):
    def status():
        return nightly.iris("status", "--format=jsonl")

    acme.fill(1)
    killed = nightly.snapshot().start(script=HANG)
    nightly.wait_until_started("r0")
    assert states(status()) == {"r0": "running"}
    killed.process.kill()
    killed.finish()
    words = ["foreach", "--baseline=baseline", "-", "--", "true"]
    run = acme.start(*words, program=QUICK, cwd=nightly.folder, stdin=subprocess.PIPE)
    wait_for(lambda: '"running"' not in nightly.baseline.read_text())
    assert (states(status()), status().last["running"]) == ({"r0": "failed"}, True)
    run.finish(b"")
    assert nightly.failures() == {"r0": (1, "foreach was killed")}


def test_a_snapshot_can_leave_failed_reads_to_its_last_record(acme):
    flags = ["--quiet", "--no-failure-warnings"]
    no_contents = Reply(403, b"Write access to repository not granted.")
    acme.fill(3).fault = lambda request: {"r0": DISABLED, "r1": no_contents}.get(request.repository)
    assert acme.snapshot("--quiet").stderr.count("warning") == 2
    result = acme.snapshot(*flags)
    assert (result.status, result.stderr, set(result.reasons)) == (0, "", {"r0", "r1"})

    assert "matches nothing" in acme.snapshot(*flags, "--exclude=a,b").stderr
    too_many = acme.snapshot(*flags, "--max-failures=1")
    assert too_many.status == 3 and "--max-failures" in too_many.stderr
    acme.fault = on_reads(DISABLED)
    every_read = acme.snapshot(*flags)
    assert every_read.status == 1 and "every read failed" in every_read.stderr
