import pytest

from tests.support.snapshots import write_snapshot


@pytest.fixture
def file(tmp_path):
    return tmp_path / "baseline"


@pytest.fixture
def night(offline, tmp_path, file):
    """Saves a snapshot as `new`, and runs `diff` on it, by default with --update."""

    def diff(records, *flags, update=True):
        new = write_snapshot(tmp_path / "new", *records)
        if update:
            flags = (*flags, "--update")
        return offline("diff", "--baseline", file, new, *flags)

    return diff


@pytest.fixture
def pending(night):
    """Saves a snapshot as `new`, and runs `diff` on it without changing the baseline."""
    return lambda records, *flags: night(records, *flags, update=False)


@pytest.fixture
def ack(offline, tmp_path, file):
    """Runs `ack` with the snapshot that `night` or `pending` saved last."""
    return lambda *words, **options: offline(
        "ack", "--baseline", file, tmp_path / "new", *words, **options
    )


@pytest.fixture
def look(pending, ack):
    """Records a snapshot, and acknowledges only the named changes."""

    def record(records, *names):
        pending(records)
        assert ack(*names, "-").status == 0

    return record


@pytest.fixture
def status(offline, file):
    return lambda *flags: offline("status", "--baseline", file, *flags)
