import contextlib

import pytest

from iris_batch.cli import replacement
from iris_batch.cli.replacement import Replacement
from iris_batch.errors import UsageError


def replace(path, text):
    with contextlib.closing(Replacement(str(path))) as draft:
        draft.write([text])
        draft.commit()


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
    with contextlib.closing(Replacement(str(tmp_path / "file"))) as first:
        first.write(["first"])
        with pytest.raises(UsageError, match="another update"):
            replace(tmp_path / "file", "second")
        first.commit()
    assert (tmp_path / "file").read_text() == "first"
