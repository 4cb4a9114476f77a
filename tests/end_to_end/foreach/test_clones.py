"""`--clone`."""

import random
import re
import shlex
from dataclasses import replace

import pytest

from tests.support import commands, patches
from tests.support.acme import git_wrapper, on_reads
from tests.support.chaos import HTML
from tests.support.nightly import NAME, python
from tests.support.quick import with_patch, with_waits
from tests.support.ref_names import random_name
from tests.support.standin import repos
from tests.support.standin.github import NOT_FOUND
from tests.support.standin.wire import STALL, Reply

WITH_OR_WITHOUT_MIRRORS = pytest.mark.parametrize(
    "flags", [["--clone"], ["--clone", "--mirrors=mirrors"]], ids=["plain", "mirrors"]
)
SUBJECT = "git log -1 --format=%s"


@WITH_OR_WITHOUT_MIRRORS
def test_a_working_copy_looks_like_a_plain_clone(acme, nightly, flags):
    nightly.add("-x", [b"main", b"trunk", b"topic/a"], [b"v1"])
    acme.git("-x", "symbolic-ref", "HEAD", "refs/heads/trunk")
    acme.push("-x", branch="trunk", files={"README": b"hello\n"})
    unmerged = repos.commit(acme.repos["-x"].path, "a pull request").decode()
    acme.git("-x", "update-ref", "refs/pull/1/head", unmerged)
    describe = """
        echo "${PWD##*/}"; cat README; git status --short --branch; git remote get-url origin
        git for-each-ref --format='%(refname) %(objectname)'; git config remote.origin.fetch
    """
    (nightly.folder / "analyze").write_text(f"#!/bin/sh\n{describe}")
    (nightly.folder / "analyze").chmod(0o755)
    stray = {"GIT_DIR": "/nowhere", "GIT_WORK_TREE": "/", "GIT_INDEX_FILE": "/nowhere"}
    result = nightly.night(*flags, "--", "./analyze", env=stray)

    plain = nightly.folder / "-x"
    repos.git("/", "clone", acme.repos["-x"].path, plain)
    repos.git(plain, "remote", "set-url", "origin", acme.remote("-x"))
    expected = acme.start(program=[nightly.folder / "analyze"], cwd=plain).finish().stdout
    assert result.stdout == expected and "refs/remotes/origin/topic/a" in expected
    assert nightly.pending() == {}


@WITH_OR_WITHOUT_MIRRORS
def test_the_recorded_digest_is_the_formulas_whatever_the_branches_are_named(acme, nightly, flags):
    rng = random.Random(1)
    names = {b"%d/%s" % (number, random_name(rng)[:100]) for number in range(30)}
    nightly.add(".github", [b"main", b"HEAD", b"origin/HEAD", *names], [b"HEAD"])
    for night in ("first", "second"):
        acme.push(".github", f"{night} HEAD", branch="HEAD")
        acme.push(".github", night)
        assert nightly.night(*flags, script="git log -1 --format=%s main").stdout == f"{night}\n"
        assert nightly.snapshot().pending() == {}


@WITH_OR_WITHOUT_MIRRORS
def test_a_push_after_the_snapshot_is_analyzed_once_unless_it_is_undone(acme, nightly, flags):
    nightly.add("api")
    listed = acme.git("api", "rev-parse", "main").decode()
    nightly.snapshot()
    acme.push("api", "late")
    assert nightly.run(*flags, script=SUBJECT).stdout == "late\n"
    assert nightly.run(*flags, script=SUBJECT).stdout == ""
    assert nightly.iris("ack", "new", "api").status == 0
    assert nightly.snapshot("later").pending("later") == {}
    acme.git("api", "update-ref", "refs/heads/main", listed)
    assert nightly.night(*flags, script=SUBJECT).stdout == "0api\n"


@WITH_OR_WITHOUT_MIRRORS
def test_a_name_that_passed_to_another_repository_is_put_right_next_night(acme, nightly, flags):
    script = f'{SUBJECT} > "$START_DIR/$REPOSITORY_ID"; git tag >> "$START_DIR/$REPOSITORY_ID"'
    first = nightly.add("api")
    nightly.snapshot()
    acme.rename("api", "old")
    second = nightly.add("api", [b"main"], [b"v2"])
    nightly.run(*flags, script=script)
    assert (nightly.folder / first.id).read_text() == "1api\nv2\n"
    nightly.night(*flags, script=script)
    assert (nightly.folder / first.id).read_text() == "0api\n"
    assert (nightly.folder / second.id).read_text() == "1api\nv2\n"


@WITH_OR_WITHOUT_MIRRORS
def test_a_head_that_names_no_branch_fails_and_says_why(acme, nightly, flags):
    nightly.add("api", [b"master"])
    for count in (1, 2):  # With mirrors, the second night is a fetch.
        result = nightly.night(*flags, script=NAME)
        assert (result.status, result.stdout) == (1, "") and "HEAD names no branch" in result.stderr
        assert nightly.failures() == {"api": (count, "no default branch")}


def test_the_users_configuration_runs_no_hook_and_no_lfs_filter(acme, nightly):
    home = nightly.folder / "home"
    (home / "hooks").mkdir(parents=True)
    (home / "hooks" / "post-checkout").write_text(f"#!/bin/sh\ntouch {home}/ran\n")
    (home / "hooks" / "post-checkout").chmod(0o755)
    (home / ".gitconfig").write_text(
        f'[core]\nhooksPath = {home}/hooks\n[filter "lfs"]\nsmudge = echo downloaded\n'
        f'[url "http://127.0.0.1:9"]\ninsteadOf = {acme.url}\n'
    )
    nightly.add("api")
    acme.push("api", files={".gitattributes": b"big filter=lfs\n", "big": b"a pointer\n"})
    env = {"HOME": home, "GIT_CONFIG_SYSTEM": home / ".gitconfig", "GIT_TEMPLATE_DIR": home}
    assert nightly.night("--clone", script="cat big", env=env).stdout == "a pointer\n"
    assert not (home / "ran").exists()


def test_with_nothing_to_clone_the_command_runs_in_an_empty_folder(acme, nightly):
    acme.fill(1)
    nightly.night(script="true")
    acme.rename("r0", "zero")
    nightly.add("empty", [])
    result = nightly.night("--clone", "--all-changes", script='ls -A; echo "$PWD"')
    folders = result.stdout.splitlines()
    assert len(folders) == 2 and all(path.startswith(str(nightly.tmp)) for path in folders)
    assert acme.requests == []


def test_a_repository_that_is_emptied_after_the_snapshot_runs_no_command(acme, nightly):
    nightly.add("api")
    nightly.snapshot()
    acme.git("api", "update-ref", "-d", "refs/heads/main")
    result = nightly.run("--clone", script=NAME)
    assert (result.status, result.stdout, nightly.snapshot().pending()) == (0, "", {})


def test_whatever_the_command_leaves_is_deleted_and_no_link_is_followed(acme, nightly):
    acme.fill(1)
    command = python(commands.leave_what_is_hard_to_delete)
    assert nightly.night("--clone", "--discard-files", *command).status == 0
    assert (nightly.folder / "new").exists()


@pytest.mark.parametrize(
    ("errors", "failures"), [(2, {}), (3, {"r0": (1, "clone failed: server")})]
)
def test_a_passing_error_gets_three_tries(acme, nightly, errors, failures):
    acme.fill(1).fault = on_reads(Reply(502), times=errors)
    nightly.night("--clone", script="true")
    assert nightly.failures() == failures


def test_a_page_from_a_proxy_is_not_taken_for_an_empty_repository(acme, nightly):
    acme.fill(1).fault = on_reads(replace(HTML, body=b"<html>"))
    assert nightly.night("--clone", script=NAME).status == 1
    assert nightly.failures()["r0"][1].startswith("clone failed")


def test_a_stalled_clone_ends_at_the_time_limit(acme, nightly):
    acme.fill(1).fault = on_reads(STALL)
    result = nightly.night("--clone", "--time-limit=0.3", script=NAME)
    assert "Its clone was ended" in result.stderr and nightly.failures() == {"r0": (1, "timed out")}


def test_sixteen_failed_clones_stop_the_run_but_not_the_next(acme, nightly):
    no_retries = with_waits(new_token_retries=())
    acme.fill(17)
    *broken, healthy = sorted(acme.repos)
    acme.fault = on_reads(NOT_FOUND, *broken)
    first = nightly.night("--clone", script=NAME, env=no_retries)
    assert (first.status, first.stdout) == (1, "") and "16 repositories in a row" in first.stderr
    second = nightly.night("--clone", "--jobs=2", script=NAME, env=no_retries)
    assert second.stdout == f"{healthy}\n" and not re.search("in a row", second.stderr)


def test_in_a_large_run_a_clone_takes_two_requests_and_gives_the_same_result(acme, nightly):
    nightly.add("api", [b"main", b"HEAD", b"topic"], [b"v1"])
    acme.git("api", "update-ref", "refs/pull/1/head", "main")
    acme.git("api", "symbolic-ref", "HEAD", "refs/heads/topic")
    nightly.add("headless", [b"master"])
    script = "git branch --show-current; git tag; git show-ref | grep pull; true"
    env = with_patch(patches.take_two_clones_for_many)
    result = nightly.night("--clone", script=script, env=env)
    assert result.stdout == "topic\nv1\n" and len(acme.reads("api")) == 2
    assert nightly.snapshot().failures() == {"headless": (1, "no default branch")}


def test_a_repositorys_script_never_runs_in_place_of_the_users(acme, nightly):
    nightly.add("api")
    acme.push("api", files={"analyze.sh": b"echo theirs\n"})
    (nightly.folder / "analyze.sh").write_text("echo mine\n")
    refused = nightly.night("--clone", "--", "sh", "analyze.sh")
    assert (refused.status, acme.requests, nightly.baseline.exists()) == (2, [], False)

    mine, theirs = re.search(r"absolute path: (.*)\. For .* shell: (.*)", refused.stderr).groups()
    assert nightly.run("--clone", "--", "sh", mine).stdout == "mine\n"
    nightly.baseline.unlink()
    assert theirs == "sh -c 'exec sh analyze.sh'"
    assert nightly.run("--clone", "--", *shlex.split(theirs)).stdout == "theirs\n"


def test_a_folder_that_cannot_be_deleted_gets_a_warning(acme, nightly):
    # Only root could make another user's files, and root could delete them.
    env = with_patch(patches.delete_no_folder)
    acme.fill(1)
    run = nightly.snapshot().start("--clone", "--quiet", script="true", env=env)
    result = run.finish()
    (folder,) = nightly.tmp.iterdir()
    assert result.status == 0 and f"warning: cannot delete {folder}" in result.stderr


def test_the_users_choice_of_a_format_for_refs_reaches_git(acme, nightly):
    spy = git_wrapper(nightly.folder, f'echo "$GIT_DEFAULT_REF_FORMAT" >> {nightly.folder}/seen')
    acme.fill(1)
    nightly.night("--clone", script="true", env={"GIT_DEFAULT_REF_FORMAT": "files", **spy})
    assert set((nightly.folder / "seen").read_text().splitlines()) == {"files"}
