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


def test_what_would_acknowledge_or_forget_is_refused_until_the_run_has_ended(nightly, running):
    writers = (["ack", "new", "api"], ["forget", "web"], ["diff", "new", "--update"])
    run = running(status=1)
    wait_for(lambda: '"running":true' in nightly.baseline.read_text())
    before = nightly.baseline.read_bytes()
    for words in writers:
        result = nightly.iris(*words)
        assert (result.status, result.stdout, nightly.baseline.read_bytes()) == (2, "", before)
        assert "foreach is running" in result.stderr
    for words in (["snooze", "api", "--for=1d"], ["diff", "new"], ["report", "new"], ["recover"]):
        assert nightly.iris(*words).status == 0
    assert finish(nightly, run).status == 0 and nightly.failures() == {"api": (1, "status 1")}
    assert [nightly.iris(*words).status for words in writers] == [0, 0, 0]


def test_a_baseline_that_is_deleted_meanwhile_ends_the_run_and_stays_deleted(nightly, running):
    run = running()
    nightly.baseline.unlink()
    result = finish(nightly, run)
    assert (result.status, nightly.baseline.exists()) == (2, False) and "deleted" in result.stderr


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
