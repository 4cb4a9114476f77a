import errno
import fcntl
import os
import tempfile
from pathlib import Path

import pytest

from iris_batch.baseline import replacement
from iris_batch.baseline.replacement import replacing
from iris_batch.errors import UsageError

USER, GROUP = 12345, 54321
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as two users")


def replace(path, text):
    with replacing(str(path), on_wait=lambda: None) as draft:
        draft.write([text])


@pytest.fixture
def users_folder():
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:  # pytest's folders are private.
        os.chown(folder, USER, GROUP)
        yield Path(folder)


def test_a_link_and_a_mode_survive_and_nothing_is_left_beside_the_file(tmp_path):
    (tmp_path / "real").touch(0o600)
    (tmp_path / "link").symlink_to("real")
    (tmp_path / ".real.draft").write_text("left by a kill")
    replace(tmp_path / "link", "new")
    assert (tmp_path / "real").read_text() == "new" and (tmp_path / "link").is_symlink()
    assert (tmp_path / "real").stat().st_mode & 0o777 == 0o600
    assert len(list(tmp_path.iterdir())) == 2


def test_a_second_writer_gives_up_and_leaves_the_first_alone(tmp_path, monkeypatch):
    monkeypatch.setattr(replacement, "LOCK_SECONDS", 0.05)
    with replacing(str(tmp_path / "file"), on_wait=lambda: None) as first:
        first.write(["first"])
        with pytest.raises(UsageError, match="another update"):
            replace(tmp_path / "file", "second")
    assert (tmp_path / "file").read_text() == "first"


@as_root
def test_root_leaves_the_file_to_its_owner_and_a_first_file_to_the_folders(users_folder):
    file = users_folder / "file"
    replace(file, "first")
    assert (file.stat().st_uid, file.stat().st_gid) == (USER, GROUP)
    os.chown(file, USER + 1, GROUP + 1)
    replace(file, "second")
    assert (file.stat().st_uid, file.stat().st_gid) == (USER + 1, GROUP + 1)


@as_root
def test_a_draft_that_root_left_behind_does_not_block_the_owner(users_folder):
    (users_folder / ".file.draft").touch(0o644)
    os.seteuid(USER)
    try:
        replace(users_folder / "file", "new")
    finally:
        os.seteuid(0)
    assert [path.read_text() for path in users_folder.iterdir()] == ["new"]


@pytest.mark.parametrize(
    ("call", "code", "remedy"),
    [
        ("os.replace", errno.EBUSY, "Mount its folder"),
        ("fcntl.flock", errno.ENOLCK, "does not support locks"),
        ("os.fsync", errno.ENOSPC, "Make room"),
    ],
)
def test_each_error_of_the_disk_has_its_own_remedy_and_leaves_no_draft(
    tmp_path, monkeypatch, call, code, remedy
):
    def fail(*_):
        raise OSError(code, os.strerror(code))

    replace(tmp_path / "file", "old")
    with monkeypatch.context() as patch, pytest.raises(UsageError, match=remedy):
        patch.setattr(call, fail)
        replace(tmp_path / "file", "new")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_lock_that_smb_reports_as_denied_is_waited_for(tmp_path, monkeypatch):
    real_flock = fcntl.flock

    def flock_on_smb(*given):
        try:
            real_flock(*given)
        except BlockingIOError:
            raise OSError(errno.EACCES, "Permission denied") from None

    def finish_first():
        first.commit()
        first.close()
        assert (tmp_path / "file").read_text() == "first"

    monkeypatch.setattr(fcntl, "flock", flock_on_smb)
    first = replacement.Replacement(str(tmp_path / "file"))
    first.lock(on_wait=lambda: None)
    first.write(["first"])
    with replacing(str(tmp_path / "file"), on_wait=finish_first) as second:
        second.write(["second"])
    assert [path.read_text() for path in tmp_path.iterdir()] == ["second"]


def test_a_writer_that_cannot_lock_leaves_another_writers_draft_alone(tmp_path, monkeypatch):
    def fail(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    with replacing(str(tmp_path / "file"), on_wait=lambda: None) as first:
        first.write(["first"])
        monkeypatch.setattr(fcntl, "flock", fail)
        with pytest.raises(UsageError, match="does not support locks"):
            replace(tmp_path / "file", "second")
    assert (tmp_path / "file").read_text() == "first"


def test_a_draft_that_took_the_place_of_ours_is_not_committed(tmp_path):
    replace(tmp_path / "file", "old")
    with (
        pytest.raises(UsageError, match="deleted its draft"),
        replacing(str(tmp_path / "file"), on_wait=lambda: None) as first,
    ):
        first.write(["first"])
        (tmp_path / ".file.draft").unlink()
        (tmp_path / ".file.draft").touch()
    assert (tmp_path / "file").read_text() == "old"
