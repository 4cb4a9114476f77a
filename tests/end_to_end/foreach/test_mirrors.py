"""`--mirrors`."""

import os
import random
import re
import shutil
import zlib
from dataclasses import replace

import pytest

from tests.support.acme import git_wrapper, on_reads
from tests.support.chaos import HTML
from tests.support.nightly import NAME
from tests.support.standin import repos
from tests.support.standin.github import BAD_TOKEN, NOT_FOUND
from tests.support.standin.wire import STALL

MIRRORS = "--mirrors=mirrors"


@pytest.fixture
def api(acme, nightly):
    """Returns the mirror of `api`, after a push that is still pending."""
    nightly.add("api", [b"main", b"trunk", b"old"], [b"v1"])
    refs_as_files = {"GIT_DEFAULT_REF_FORMAT": "files"}  # Some tests damage those files.
    assert nightly.night(MIRRORS, env=refs_as_files).status == 0
    (nightly.mirror("api") / "marker.lock").touch()
    acme.push("api", files={"README": b"hello\n"})
    acme.requests.clear()
    return nightly.mirror("api")


def is_right(nightly, name):
    return repos.formula(nightly.mirror(name)) == nightly.acme.right()[name]


def was_kept(mirror):
    return (mirror / "marker.lock").exists()


def set_aside(nightly):
    return list(nightly.mirrors.glob(".set-aside/*"))


def connections(acme):
    return len({request.connection for request in acme.reads()})


def test_a_mirror_follows_branches_tags_and_its_name_with_one_connection(acme, nightly, api):
    acme.git("api", "update-ref", "-d", "refs/heads/old")
    acme.git("api", "update-ref", "refs/heads/old/new", "trunk")
    acme.git("api", "update-ref", "-d", "refs/tags/v1")
    acme.git("api", "update-ref", "refs/tags/v2", "trunk")
    acme.git("api", "update-ref", "refs/pull/1/head", "trunk")
    assert nightly.night(MIRRORS).status == 0
    assert is_right(nightly, "api") and was_kept(api) and connections(acme) == 1
    assert repos.git(api, "tag") == b"v2" and b"pull" not in repos.git(api, "show-ref")
    acme.rename("api", "service")
    nightly.night(MIRRORS)
    assert repos.git(api, "config", "remote.origin.url").decode() == acme.remote("service")
    assert connections(acme) == 1


@pytest.mark.parametrize("is_commit_shared", [False, True])
def test_its_head_follows_the_servers(acme, nightly, api, is_commit_shared):
    if is_commit_shared:
        acme.git("api", "update-ref", "refs/heads/trunk", "main")
    else:
        acme.push("api", "on trunk", branch="trunk")
    acme.git("api", "symbolic-ref", "HEAD", "refs/heads/trunk")
    assert nightly.night(MIRRORS, script="git symbolic-ref HEAD").stdout == "refs/heads/trunk\n"


def test_the_command_runs_in_the_mirror_and_can_use_other_repositories_too(acme, nightly, api):
    (nightly.folder / ".gitconfig").write_text("[safe]\nbareRepository = explicit\n")
    script = """
        git rev-parse --absolute-git-dir
        git init --quiet "$START_DIR/results" && git -C "$START_DIR/results" rev-parse --git-dir
    """
    result = nightly.night(MIRRORS, script=script, env={"HOME": nightly.folder, "GIT_DIR": "/x"})
    assert result.stdout == f"{api}\n.git\n"


def test_a_command_that_writes_into_its_working_copy_cannot_damage_the_mirror(nightly, api):
    script = "chmod -R u+w .git; find .git/objects -type f -exec cp /dev/null {} ';'"
    assert nightly.night(MIRRORS, "--clone", script=script).status == 0
    assert repos.git(api, "show", "main:README") == b"hello"


def test_only_a_removal_that_worked_sets_a_mirror_aside_and_nothing_else_is_touched(acme, nightly):
    acme.fill(2)
    (nightly.mirrors / "R_unknown").mkdir(parents=True)
    (nightly.mirrors / "notes").touch()
    nightly.night(MIRRORS, script="false")
    mirror = nightly.mirror("r0")
    del acme.repos["r0"]
    nightly.night(MIRRORS, "--all-changes", script="false")
    assert mirror.exists()
    digest, result = repos.formula(mirror), nightly.night(MIRRORS, "--quiet")
    kept = {path.name for path in nightly.mirrors.iterdir()}
    assert kept == {"R_unknown", "notes", acme.repos["r1"].id, ".set-aside"}
    assert list(map(repos.formula, set_aside(nightly))) == [digest]
    assert result.status == 0 and re.search(r"warning: .*\(r0\).*/\.set-aside", result.stderr)


def test_a_mirror_that_is_set_aside_twice_replaces_no_earlier_one(acme, nightly):
    repo = acme.fill(2).repos["r0"]
    for _ in range(2):
        acme.repos["r0"] = repo
        nightly.night(MIRRORS)
        del acme.repos["r0"]
        nightly.night(MIRRORS)
    assert list(map(repos.formula, set_aside(nightly))) == [repos.formula(repo.path)] * 2


@pytest.mark.parametrize("reply", [BAD_TOKEN, replace(HTML, body=b"<html>")], ids=["401", "HTML"])
def test_a_lost_baseline_and_a_server_that_fails_cost_no_mirror(acme, nightly, api, reply):
    before = repos.formula(api)
    nightly.baseline.unlink()
    acme.fault = on_reads(reply)
    assert nightly.night(MIRRORS).status == 1
    assert was_kept(api) and repos.formula(api) == before


def test_a_mirror_follows_a_repository_that_loses_all_its_branches(acme, nightly, api):
    for branch in ("main", "trunk", "old"):
        acme.git("api", "update-ref", "-d", f"refs/heads/{branch}")
    result = nightly.night(MIRRORS, script=NAME)
    assert (result.status, result.stdout) == (0, "") and is_right(nightly, "api")


def test_missing_mirrors_are_fetched_last_without_the_command(acme, nightly):
    for name in ("hollow", "late", "lost", "pushed"):
        nightly.add(name)
    nightly.night(MIRRORS)
    shutil.rmtree(nightly.mirrors)
    repos.create(nightly.mirror("hollow"), [])  # As a killed `git clone` leaves it.
    acme.push("pushed")
    nightly.snapshot()
    acme.push("late")
    acme.requests.clear()
    result = nightly.run(MIRRORS, script=NAME)
    assert (result.status, result.stdout, acme.reads()[0].repository) == (0, "pushed\n", "pushed")
    assert re.findall("warning: (.*): its mirror was damaged", result.stderr) == ["hollow"]
    assert all(is_right(nightly, name) for name in ("hollow", "lost", "pushed"))
    assert not nightly.mirror("late").exists() and list(nightly.snapshot().pending()) == ["late"]


def test_a_kill_during_the_first_clone_leaves_no_mirror_that_counts_as_done(acme, nightly):
    acme.fill(1).fault = on_reads(STALL, times=1)
    run = nightly.snapshot().start(MIRRORS)
    acme.wait_for_reads("r0")
    run.process.kill()
    run.finish()
    assert not nightly.mirror("r0").exists()
    assert nightly.night(MIRRORS).status == 0 and is_right(nightly, "r0")


def test_what_a_killed_git_left_is_removed_before_the_fetch(acme, nightly, api):
    names = ["refs/heads/main.lock", "packed-refs.lock", "config.lock", "objects/pack/tmp_pack_x"]
    for name in names:
        (api / name).touch()
    acme.rename("api", "service")
    assert nightly.night(MIRRORS).status == 0 and is_right(nightly, "service") and was_kept(api)
    assert not any((api / name).exists() for name in names)


def test_fetches_that_are_cut_off_leave_the_mirror_and_no_temporary_pack(acme, nightly, api):
    def cut_pack(request):
        reply = acme.normal_reply(request)
        is_pack = b"packfile" in reply.body[:200]
        return replace(reply, body=reply.body[:-60]) if is_pack else reply

    repos.git(api, "config", "fetch.unpackLimit", "1")
    acme.fault = cut_pack
    assert nightly.night(MIRRORS).status == 1 and connections(acme) == 3
    assert was_kept(api) and list(api.rglob("tmp_*")) == []


def overwrite(path, content):
    path.parent.mkdir(exist_ok=True)
    path.unlink(missing_ok=True)
    path.write_bytes(content)


def object_of(mirror, name):
    return mirror / "objects" / name[:2] / name[2:]


HELLO = "ce013625030ba8dba906f756967f9e9ca394464a"  # The object of the pushed README.
DAMAGES = {
    "an empty object": lambda mirror: overwrite(object_of(mirror, "a" * 40), b""),
    "an object that only a checkout reads": lambda mirror: overwrite(
        object_of(mirror, HELLO), b"junk"
    ),
    "no pack": lambda mirror: [path.unlink() for path in mirror.glob("objects/pack/*")],
    "an empty ref": lambda mirror: overwrite(mirror / "refs/heads/main", b""),
    "broken refs": lambda mirror: overwrite(mirror / "packed-refs", b"junk\n"),
    "a broken config": lambda mirror: overwrite(mirror / "config", b"["),
    "no HEAD": lambda mirror: (mirror / "HEAD").unlink(),
}


@pytest.mark.parametrize("damage", DAMAGES)
def test_a_damaged_mirror_is_replaced(nightly, api, damage):
    DAMAGES[damage](api)
    result = nightly.night(MIRRORS, "--clone", script="cat README")
    assert (result.status, result.stdout) == (0, "hello\n") and is_right(nightly, "api")
    assert "warning: api: its mirror was damaged" in result.stderr
    repos.git(api, "fsck")
    assert list(map(was_kept, set_aside(nightly))) == [True]


def test_a_loose_blob_that_is_cut_short_is_damage_too(acme, nightly, api):
    acme.push("api", files={"README": random.Random(1).randbytes(100_000)})
    nightly.night(MIRRORS)
    blob = object_of(api, repos.git(api, "rev-parse", "main:README").decode())
    overwrite(blob, blob.read_bytes()[:50_000])
    nightly.iris("redo", "api")
    result = nightly.night(MIRRORS, "--clone", script="wc -c < README")
    assert result.stdout.split() == ["100000"] and "has been replaced" in result.stderr


@pytest.mark.parametrize("failing", ["verify-objects", "verify-objects*|*--bare"])
def test_a_mirror_is_kept_if_the_machine_fails_its_fresh_clone_too(nightly, api, failing):
    no_memory = f'case "$*" in *{failing}*) echo "fatal: Out of memory" >&2; exit 128; esac'
    nightly.night(MIRRORS, script="false")
    result = nightly.night(
        MIRRORS, "--quiet", script=NAME, env=git_wrapper(nightly.folder, no_memory)
    )
    assert (result.status, result.stdout, result.stderr) == (0, "api\n", "")
    assert was_kept(api) and set_aside(nightly) == []


def test_damage_that_only_the_command_meets_is_found_before_the_next_try(acme, nightly, api):
    nightly.night(MIRRORS)
    overwrite(object_of(api, HELLO), zlib.compress(b"blob 6\0jello\n")[:-1] + b"?")
    acme.git("api", "update-ref", "refs/heads/trunk", "main")
    assert nightly.night(MIRRORS, script="git log --all -p").status == 1
    second = nightly.night(MIRRORS, script="git log --all -p")
    assert second.status == 0 and "has been replaced" in second.stderr


def test_a_sound_mirror_is_checked_in_full_only_after_a_failure_and_is_kept(acme, nightly, api):
    def git_was_asked_for_a_check(script):
        (nightly.folder / "arguments").write_text("")
        assert "warning" not in nightly.night(MIRRORS, script=script, env=spy).stderr
        return "--verify-objects" in (nightly.folder / "arguments").read_text()

    odd = b"tree %s\nauthor a <a@b> 1 +99999\ncommitter a <a@b> 1 +99999\n\nodd\n"
    path, tree = acme.repos["api"].path, acme.git("api", "rev-parse", "main^{tree}")
    commit = repos.git(
        path, *["hash-object", "-w", "-t", "commit", "--literally", "--stdin"], stdin=odd % tree
    )
    acme.git("api", "update-ref", "refs/heads/odd", commit.decode())
    spy = git_wrapper(nightly.folder, f'echo "$@" >> {nightly.folder}/arguments')
    assert not git_was_asked_for_a_check("false")
    assert git_was_asked_for_a_check("true") and was_kept(api)


def test_a_worktree_that_the_command_added_costs_no_mirror(acme, nightly, api):
    assert nightly.night(MIRRORS, script='git worktree add "$START_DIR/tree" main').status == 0
    acme.push("api", "later")
    assert nightly.night(MIRRORS).status == 0 and is_right(nightly, "api") and was_kept(api)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give files away")
@pytest.mark.parametrize("flags", [["--clone"], []], ids=["in a working copy", "in the mirror"])
def test_a_mirror_of_another_user_works(nightly, api, flags):
    for path in (api, *api.rglob("*")):
        os.chown(path, 12345, 12345)
    result = nightly.night(MIRRORS, *flags, script="git show main:README")
    assert (result.status, result.stdout) == (0, "hello\n") and was_kept(api)


@pytest.mark.parametrize("is_changed", [False, True])
def test_the_empty_folders_that_a_backup_dropped_are_put_back(acme, nightly, is_changed):
    nightly.add("api")
    nightly.night(MIRRORS)
    mirror = nightly.mirror("api")
    (mirror / "marker.lock").touch()
    shutil.rmtree(mirror / "refs")
    if is_changed:
        acme.push("api")
    assert nightly.night(MIRRORS).status == 0 and is_right(nightly, "api") and was_kept(mirror)


def test_gits_maintenance_still_runs_after_a_fetch(acme, nightly, api):
    for key, value in (
        ("fetch.unpackLimit", 1),
        ("gc.autoPackLimit", 1),
        ("maintenance.gc.enabled", 1),
    ):
        repos.git(api, "config", key, str(value))
    acme.push("api", files={str(number): b"%d" % number for number in range(3)})
    repos.git(api, "repack", "-ad")
    assert nightly.night(MIRRORS).status == 0
    assert b"\npacks: 1\n" in repos.git(api, "count-objects", "-v")


def test_a_damaged_mirror_stays_until_its_replacement_is_whole(acme, nightly, api):
    DAMAGES["an empty object"](api)
    acme.fault = on_reads(BAD_TOKEN)
    assert nightly.night(MIRRORS).status == 1 and was_kept(api)


def test_a_checkout_that_fails_for_the_repositorys_own_files_costs_no_mirror(acme, nightly, api):
    acme.push("api", files={"x" * 300: b"too long a name"})
    assert nightly.night(MIRRORS, "--clone", script=NAME).stdout == ""
    assert nightly.failures() == {"api": (1, "checkout failed")} and was_kept(api)


def test_a_mirror_of_0_3_0_is_taken_over_with_its_other_refs(acme, nightly):
    path = nightly.add("api").path
    acme.git("api", "update-ref", "refs/pull/1/head", "main")
    repos.git("/", "clone", "--mirror", path, nightly.mirror("api"))
    acme.push("api")
    assert nightly.night(MIRRORS).status == 0 and is_right(nightly, "api")
    assert b"refs/pull/1/head" in repos.git(nightly.mirror("api"), "show-ref")


def test_two_ids_that_are_one_folder_are_refused(acme, nightly):
    acme.fill(2)
    nightly.mirror("r0").mkdir(parents=True)
    nightly.mirror("r1").symlink_to(nightly.mirror("r0"))
    result = nightly.night(MIRRORS)
    assert (result.status, acme.requests) == (2, []) and "one folder" in result.stderr


def test_a_mirror_that_cannot_be_restored_is_snoozed_until_it_is(acme, nightly):
    def snoozed():
        return nightly.iris("status", "--format=jsonl").last["snoozed"]

    acme.fill(2)
    nightly.night("--mirrors=mirrors")
    shutil.rmtree(nightly.mirror("r0"))
    acme.fault = on_reads(NOT_FOUND, "r0")
    assert nightly.night("--mirrors=mirrors").status == 1
    assert nightly.iris("snooze", "r0", "--for=9d").status == 0
    for _ in range(2):
        night = nightly.night("--mirrors=mirrors", "--quiet")
        assert (night.status, night.stderr, snoozed()) == (0, "", 1)
    assert "its missing mirror could not be fetched" in nightly.iris("status").stdout
    acme.fault = lambda request: None
    assert (nightly.night("--mirrors=mirrors").status, snoozed()) == (0, 0)
    assert nightly.iris("snooze", "r0", "--for=9d").status == 1
