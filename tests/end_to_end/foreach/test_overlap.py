"""Other commands that run while a `foreach` does."""

import pytest

from iris_batch.baseline.update import updating
from tests.support import patches
from tests.support.harness import wait_for
from tests.support.nightly import NAME, WAIT, only_for
from tests.support.quick import with_patch


@pytest.fixture
def running(acme, nightly):
    """Starts a run over two changed repositories, and holds it inside `api`."""

    def start(*flags, status=0, before=lambda: None):
        nightly.add("api")
        nightly.add("web")
        nightly.snapshot().iris("diff", "new", "--update")
        acme.push("api")
        acme.push("web")
        before()
        script = f"{NAME}; {only_for('api', f'{WAIT} exit {status}')}"
        run = nightly.snapshot().start(*flags, script=script)
        nightly.wait_until_started("api")
        return run

    return start


def finish(nightly, run):
    nightly.let_go()
    return nightly.finish(run)


def test_a_second_run_on_the_baseline_or_the_mirrors_exits_at_once(nightly, running):
    run = running("--mirrors=mirrors")
    (nightly.folder / "link").symlink_to("baseline")
    for flags in (["--baseline=link"], ["--baseline=other", "--mirrors=mirrors"]):
        second = nightly.start(*flags, script=NAME).finish()
        assert (second.status, second.stdout) == (2, "") and "another foreach" in second.stderr
    assert finish(nightly, run).status == 0 and nightly.pending() == {}


def test_a_success_is_saved_while_the_run_goes_on(nightly, running):
    run = running("--jobs=2")
    wait_for(lambda: list(nightly.pending()) == ["api"])
    assert finish(nightly, run).status == 0


def test_a_later_acknowledgement_is_not_overwritten(acme, nightly, running):
    run = running()
    acme.push("api", "later")
    assert nightly.snapshot("later").iris("ack", "later", "api").status == 0
    finish(nightly, run)
    assert nightly.pending("later") == {} and "failures" not in nightly.baseline.read_text()


def test_a_job_that_fails_after_an_acknowledgement_leaves_it_pending(acme, nightly, running):
    run = running(status=1)
    acme.push("api", "later")
    assert nightly.snapshot("later").iris("ack", "later", "api").status == 0
    finish(nightly, run)
    ((name, record),) = nightly.pending("later").items()
    assert (name, record["change"], record["failures"]) == ("api", "changed", 1)
    assert record["previous_digest"] == acme.right()["api"]


@pytest.mark.parametrize("is_pushed_again", [False, True])
def test_a_job_that_succeeds_on_other_commits_than_were_acknowledged_leaves_it_pending(
    acme, nightly, running, is_pushed_again
):
    run = running("--clone")
    if is_pushed_again:
        acme.push("api", "later")
    nightly.snapshot("later").iris("ack", "later", "api")
    finish(nightly, run)
    assert list(nightly.pending("later")) == ["api"] * is_pushed_again


def test_a_removal_that_fails_after_its_acknowledgement_is_pending_again(acme, nightly):
    acme.fill(2)
    nightly.night(script="true")
    del acme.repos["r0"]
    run = nightly.snapshot().start("--all-changes", script=f"{WAIT} exit 1")
    nightly.wait_until_started("r0")
    assert nightly.iris("ack", "new", "r0").status == 0
    finish(nightly, run)
    assert nightly.pending()["r0"]["change"] == "removed"


def test_what_is_acknowledged_before_its_turn_is_not_run(nightly, running):
    run = running()
    nightly.iris("ack", "new", "web")
    result = finish(nightly, run)
    assert (result.status, result.stdout, nightly.pending()) == (0, "api\n", {})


@pytest.mark.parametrize("words", [["ack", "new", "web"], ["forget", "web"]], ids=lambda w: w[0])
def test_the_run_has_caught_up_if_another_command_acknowledged_the_rest(nightly, running, words):
    run = running()
    nightly.iris(*words)
    finish(nightly, run)
    (summary,) = nightly.iris("diff", "new", "--format=summary").records
    day = 3 if words[0] == "ack" else 2
    assert summary["since"] == f"2025-01-0{day}T03:00:00Z"


@pytest.mark.parametrize("was_marked", [False, True])
def test_a_mark_made_meanwhile_survives_the_success(acme, nightly, running, was_marked):
    run = running(before=lambda: was_marked and nightly.iris("redo", "--all"))
    assert nightly.iris("redo", "api").status == 0
    finish(nightly, run)
    ((name, record),) = nightly.pending().items()
    assert (name, record["redo"], record["previous_digest"]) == ("api", True, acme.right()["api"])


@pytest.mark.parametrize("is_start_saved", [True, False])
def test_redo_all_during_the_first_analysis_keeps_it_pending(acme, nightly, is_start_saved):
    env = {} if is_start_saved else with_patch(patches.save_only_when_forced)
    acme.fill(3)
    run = nightly.snapshot().start(script=only_for("r1", WAIT), env=env)
    nightly.wait_until_started("r1")
    assert nightly.iris("redo", "--all").status == 0
    finish(nightly, run)
    assert list(nightly.pending()) == ["r0", "r1"]


def test_redo_of_one_repository_does_not_mark_another_whose_first_job_has_just_begun(acme, nightly):
    acme.fill(1)
    nightly.night(script="true")
    nightly.add("new")
    run = nightly.snapshot().start(script=WAIT, env=with_patch(patches.save_only_when_forced))
    nightly.wait_until_started("new")
    assert nightly.iris("redo", "r0").status == 0
    finish(nightly, run)
    assert list(nightly.pending()) == ["r0"]


def test_redo_by_age_leaves_a_mark_and_a_first_analysis_alone(nightly, running):
    def mark_all_and_forget_api():
        nightly.iris("redo", "--all")
        nightly.iris("forget", "api")

    run = running(before=mark_all_and_forget_api)
    assert "marked 0" in nightly.iris("redo", "--older-than=0").stderr
    finish(nightly, run)
    assert nightly.pending() == {}


def test_what_is_forgotten_meanwhile_stays_forgotten(nightly, running):
    run = running()
    assert nightly.iris("forget", "api").status == 0
    finish(nightly, run)
    assert {name: r["change"] for name, r in nightly.pending().items()} == {"api": "added"}


def test_a_baseline_that_is_damaged_meanwhile_ends_the_run_and_is_left_alone(nightly, running):
    run = running()
    nightly.baseline.write_text("{")
    result = finish(nightly, run)
    assert (result.status, nightly.baseline.read_text()) == (2, "{")
    assert "not a usable baseline" in result.stderr


def test_no_job_begins_until_what_is_pending_is_saved(acme, nightly):
    acme.fill(1)
    env = with_patch(patches.wait_for_go_before_the_first_save)
    run = nightly.snapshot().start(script="cat baseline", env=env)
    nightly.wait_until_started("first-save")
    with updating(str(nightly.baseline)):
        nightly.let_go()
        assert any(b"waiting for another update" in line for line in run.process.stderr)
    assert '"pending":"added"' in nightly.finish(run).stdout


def test_a_failed_analysis_is_no_mere_rename_after_two_updates_in_its_time(acme, nightly, running):
    run = running(status=1)
    nightly.iris("ack", "new", "api")
    acme.rename("api", "service")
    nightly.snapshot("later").iris("ack", "later", "web")
    finish(nightly, run)
    assert nightly.pending("later")["service"]["change"] == "changed"
