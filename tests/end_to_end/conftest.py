import os
import sys
import tempfile
from pathlib import Path

import pytest

from tests.support import harness
from tests.support.nightly import Nightly
from tests.support.preloaded import serving


@pytest.fixture(scope="session", autouse=True)
def preloaded_program():
    # Only on Linux is it safe to fork after the imports, and a spawned worker imports anew.
    if sys.platform != "linux" or os.environ.get("QUICK_START_METHOD"):
        yield
        return
    with tempfile.TemporaryDirectory() as folder, serving(Path(folder), harness.ROOT) as preloaded:
        harness.preloaded = preloaded
        yield


@pytest.fixture
def nightly(acme, tmp_path):
    return Nightly(acme, tmp_path)
