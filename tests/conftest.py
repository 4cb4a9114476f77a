import contextlib
import gc
import os
import shutil

import pytest

from iris_batch import secrets
from iris_batch.cli.main import main
from iris_batch.network.proxy import proxy_for
from iris_batch.process.interruption import Interruption
from tests.support.acme import Acme, create_git_repos
from tests.support.harness import Result
from tests.support.shortcuts import take_shortcuts
from tests.support.standin.github import certificate


@pytest.fixture(scope="session", autouse=True)
def shortcuts():
    take_shortcuts()
    gc.freeze()  # No later search for garbage needs to look at the modules and the tests.


@pytest.fixture(scope="session")
def git_repos(tmp_path_factory):
    return create_git_repos(tmp_path_factory.mktemp("git-repos"))


@pytest.fixture
def acme(git_repos):
    with Acme(git_repos) as organization:
        yield organization


@pytest.fixture
def tls_acme(git_repos, tmp_path):
    with Acme(git_repos, certificate(tmp_path / "ca.pem")) as organization:
        organization.ca = tmp_path / "ca.pem"
        yield organization


@pytest.fixture(params=["git", "http"])
def reader(request):
    return f"--reader={request.param}"


@pytest.fixture(autouse=True)
def as_in_a_new_process(monkeypatch):
    monkeypatch.setattr(secrets, "_known", set())
    monkeypatch.setattr(secrets, "_known_pieces", set())
    proxy_for.cache_clear()


@pytest.fixture
def jq():
    if not shutil.which("jq"):
        pytest.skip("jq is not installed")


@contextlib.contextmanager
def standard_input(content):
    reading, writing = os.pipe()
    os.write(writing, content)
    os.close(writing)
    original = os.dup(0)
    os.dup2(reading, 0)
    try:
        yield
    finally:
        os.dup2(original, 0)
        os.close(original)
        os.close(reading)


@pytest.fixture
def offline(capfd, monkeypatch, tmp_path):
    """Runs a command in this process, which is quicker where no request is to be made."""
    for name in os.environ.keys() - {"PATH"}:
        monkeypatch.delenv(name)
    monkeypatch.chdir(tmp_path)

    def call(*arguments, stdin=b""):
        try:
            with standard_input(stdin):
                status = main(list(map(str, arguments)), Interruption())
        except SystemExit as end:  # --help and --version
            status = end.code
        return Result(status, *capfd.readouterr())

    yield call
    gc.enable()
