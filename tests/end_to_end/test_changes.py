"""From real cycles to what changed."""

from tests.support.harness import iris
from tests.support.snapshots import changes
from tests.support.standin import repos


def test_two_real_cycles_show_a_push_a_rename_and_a_new_repository(acme, tmp_path):
    acme.fill(3).add("api", repos.create(tmp_path / "api"), disk_kb=348_160)
    old = acme.snapshot()
    (tmp_path / "old").write_text(old.stdout)
    acme.push("api")
    acme.rename("r0", "zero")
    acme.add("new", acme.repos.pop("r1").path, disk_kb=0)
    result = iris("diff", tmp_path / "old", "-", stdin=acme.snapshot().stdout.encode())
    assert changes(result) == [
        ("api", "changed"),
        ("new", "added"),
        ("r1", "removed"),
        ("zero", "renamed"),
    ]
    assert result.records[0] == {
        "type": "change",
        "change": "changed",
        "repository": "api",
        "github_id": acme.repos["api"].id,
        "previous_repository": "api",
        "digest": acme.right()["api"],
        "previous_digest": old.digests["api"],
        "remote_url": acme.remote("api"),
        "disk_kb": 348_160,
    }
    sentence = "1 changed, 1 added, 1 renamed, 1 removed, about 340 MiB to clone"
    assert (result.status, result.stderr) == (0, f"iris-batch: {sentence}\n")
