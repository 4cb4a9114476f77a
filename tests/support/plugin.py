"""Loaded by pytest before anything else."""

import os

import pytest

MEMORY = "/dev/shm"
ROOM_NEEDED = 2**31

# So that the checks in these modules explain a failure.
pytest.register_assert_rewrite(
    "tests.support.harness",
    "tests.support.alert_model",
    "tests.support.chaos",
    "tests.support.cron_nights",
    "tests.support.foreach_chaos",
    "tests.support.fourteen_nights",
    "tests.support.nightly",
)


def pytest_configure():
    """Keeps the tests' files in memory, where no fsync waits. `--basetemp` overrides it."""
    if os.access(MEMORY, os.W_OK):
        disk = os.statvfs(MEMORY)
        # In a container it is often small, and runs no scripts.
        if disk.f_bavail * disk.f_frsize >= ROOM_NEEDED and not disk.f_flag & os.ST_NOEXEC:
            os.environ.setdefault("PYTEST_DEBUG_TEMPROOT", MEMORY)
