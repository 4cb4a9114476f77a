"""The recipe that scans only new commits works as docs/recipes.md prints it."""

import re

import pytest

from tests.support.docs import blocks_under
from tests.support.standin import repos


def block_under(heading):
    return blocks_under(heading, "docs/recipes.md")[0]


class History:
    """Makes commits with today's date in the repository `api`, and publishes them."""

    def __init__(self, nightly):
        self._acme, self._work = nightly.acme, nightly.folder / "work"
        self.id = nightly.add("api").id
        repos.git("/", "clone", self._acme.repos["api"].path, self._work)

    def git(self, *arguments):
        author = ["-c", "user.name=a", "-c", "user.email=a@example.invalid"]
        return repos.git(self._work, *author, *arguments).decode()

    def commit(self, files):
        for name, text in files.items():
            (self._work / name).write_text(text)
        self.git("add", "--all")
        self.git("commit", "--message", "a change")
        self._acme.git("api", "fetch", self._work, "+refs/heads/*:refs/heads/*")
        return self.git("rev-parse", "HEAD")


@pytest.fixture
def history(nightly):
    return History(nightly)


@pytest.fixture(params=["--clone", "--mirrors=mirrors"])
def scan(request, nightly, history):
    """Runs the scan of new commits, and returns what it has added to the result."""

    def run():
        result = nightly.folder / "patches" / history.id
        before = result.read_text() if result.exists() else ""
        assert nightly.night(request.param, script=block_under("Only the new commits")).status == 0
        return result.read_text().removeprefix(before)

    return run


def commits_in(patches):
    return re.findall(r"^commit (\w+)", patches, re.M)


def test_the_scan_lists_each_commit_once_and_survives_a_force_push(history, scan):
    first = history.git("rev-parse", "HEAD")
    assert commits_in(scan()) == [first]
    second = history.commit({"a": "a"})
    assert commits_in(scan()) == [second]
    history.git("reset", "--hard", first)
    forced = history.commit({"b": "b"})
    assert forced in commits_in(scan())


def test_the_scan_finds_a_line_that_only_a_merge_adds(history, scan):
    history.git("switch", "--create", "topic")
    history.commit({"a": "a"})
    history.git("switch", "main")
    history.commit({"b": "b"})
    scan()
    history.git("merge", "--no-commit", "topic")
    merge = history.commit({"c": "password\n"})
    patches = scan()
    assert commits_in(patches) == [merge] and "\n+password\n" in patches


def test_the_scan_finds_lines_in_files_that_git_takes_for_binary(history, scan):
    history.commit({".gitattributes": "a -diff\n", "a": "password a\n", "b": "\0\npassword b\n"})
    assert re.findall(r"^\+(password .)$", scan(), re.M) == ["password a", "password b"]


def test_a_clone_cannot_hide_a_line_behind_one_of_the_users_text_filters(nightly, history):
    history.commit({".gitattributes": "a diff=hide\n", "a": "password\n"})
    (nightly.folder / ".gitconfig").write_text('[diff "hide"]\ntextconv = true\n')
    script = block_under("Only the new commits")
    assert nightly.night("--clone", script=script, env={"HOME": nightly.folder}).status == 0
    assert "\n+password\n" in (nightly.folder / "patches" / history.id).read_text()
