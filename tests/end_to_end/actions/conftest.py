import sys

import pytest

from tests.support.job import Runner
from tests.support.standin.github import TOKEN

COMMAND = 'git log -1 --format=%s > "${RESULT_DIR:?}/r"'


@pytest.fixture
def runner(acme, tmp_path):
    if sys.platform != "linux":
        pytest.skip("the action and the worker run only on Linux")
    return Runner(acme, tmp_path)


@pytest.fixture
def caller(runner):
    return runner.caller


@pytest.fixture
def action(runner):
    """Plays the action with a token and a command, unless the inputs say otherwise."""

    def play(inputs=None, job=None, **options):
        usual = {"token": TOKEN, "run": COMMAND, "config": "parallelism: 2"}
        return runner.action(usual | (inputs or {}), job, **options)

    return play
