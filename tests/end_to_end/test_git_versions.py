"""What differs between the releases of git: when it sends the token, and how it stores refs."""

import pytest

from iris_batch.git.version import git_version
from tests.support.acme import git_wrapper, on_reads
from tests.support.harness import iris
from tests.support.standin import repos
from tests.support.standin.github import BAD_TOKEN, THROTTLED


def git_that_says(folder, version):
    """Returns the variables for the real git under another version. It logs how it is called."""
    return git_wrapper(
        folder,
        f'echo "$1" >> {folder}/commands\n'
        f'[ "$1" != version ] || exec echo "{version}"\n'
        f'echo "$GIT_CONFIG_PARAMETERS" > {folder}/settings',
    )


@pytest.fixture(params=["as installed", "as an old one"])
def git(request, tmp_path):
    is_old = request.param == "as an old one"
    return git_that_says(tmp_path, "git version 2.39.5") if is_old else {}


def test_a_read_spends_no_request_on_a_401(acme, git):
    assert acme.fill(1).snapshot(env=git).digests == acme.right()
    assert [(r.method, acme.has_token(r)) for r in acme.reads()] == [("GET", True), ("POST", True)]


def test_a_public_repository_is_not_read_anonymously(acme, git):
    acme.fill(2).fault = lambda request: None if acme.has_token(request) else THROTTLED
    assert acme.snapshot("--attempts=1", "--patience=0.1", env=git).digests == acme.right()


def test_the_servers_words_about_a_rejected_token_are_quoted(acme, git):
    acme.fill(2).fault = on_reads(BAD_TOKEN, "r1")
    (failure,) = acme.snapshot(env=git).last["failures"]
    assert failure["reason"] == "auth" and "Invalid username or token." in failure["detail"]


@pytest.mark.parametrize(
    ("version", "gets_header"),
    [
        ("git version 2.39.5 (Apple Git-154)", True),
        ("git version 2.45.4", True),
        ("git version 2.46.0", False),
        ("git version 2.100.0.rc1", False),
        ("git version 3.0.0", False),
        ("no number", True),
    ],
)
@pytest.mark.parametrize("command", ["snapshot", "digest"])
def test_from_2_46_on_git_gets_the_credential_helper_alone(
    acme, tmp_path, command, version, gets_header
):
    operand = {"snapshot": "acme", "digest": acme.fill(1).remote("r0")}[command]
    result = iris(command, operand, url=acme.url, env=git_that_says(tmp_path, version))
    assert acme.right()["r0"] in result.stdout
    settings = (tmp_path / "settings").read_text()
    assert f"credential.{acme.url}.helper" in settings
    assert ("extraHeader" in settings) == gets_header


@pytest.mark.parametrize("start_method", [None, "spawn"])
def test_git_is_asked_for_its_version_once_a_run(acme, tmp_path, start_method):
    env = git_that_says(tmp_path, "git version 2.39.5")
    env |= {"QUICK_START_METHOD": start_method} if start_method else {}
    assert acme.fill(3).snapshot("--parallelism=2", env=env).digests == acme.right()
    assert (tmp_path / "commands").read_text().split() == ["version", *["ls-remote"] * 3]


@pytest.mark.skipif(git_version() < (2, 45), reason="this git has no reftable")
@pytest.mark.parametrize("name", ["tables.list", "*.ref"])
def test_a_mirror_with_a_damaged_reftable_is_replaced(acme, nightly, name):
    env = {"GIT_DEFAULT_REF_FORMAT": "reftable"}
    nightly.add("api", [b"main"])
    assert nightly.night("--mirrors=mirrors", env=env).status == 0
    damaged = next(nightly.mirror("api").glob(f"reftable/{name}"))
    damaged.unlink()
    damaged.write_text("junk\n")
    acme.push("api")
    result = nightly.night("--mirrors=mirrors", env=env)
    assert result.status == 0 and "its mirror was damaged" in result.stderr
    assert repos.formula(nightly.mirror("api")) == acme.right()["api"]
