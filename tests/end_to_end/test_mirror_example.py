"""examples/mirror.sh."""

import pytest

from tests.support.harness import ROOT
from tests.support.snapshots import on_day, repository_record, write_snapshot
from tests.support.standin import repos


@pytest.fixture
def mirror(acme, tmp_path):
    """Runs the script on a snapshot of the stand-in. Returns its status and what it analyzed."""

    def run(failing="none", **ending):
        digests = acme.right()
        records = [
            repository_record(name, github_id=repo.id, remote_url=acme.remote(name))
            | {"digest": digests[name]}
            for name, repo in acme.repos.items()
        ]
        write_snapshot(tmp_path / "today", *on_day(1, *records, **ending))
        analysis = ["sh", "-c", f'echo "$REPOSITORY"; [ "$REPOSITORY" != {failing} ]']
        program = [ROOT / "examples" / "mirror.sh", "today", *analysis]
        result = acme.start(program=program, cwd=tmp_path).finish()
        return result.status, result.stdout.split()

    return run


def test_mirrors_follow_pushes_swapped_names_and_a_name_that_is_used_again(acme, mirror, tmp_path):
    acme.fill(3).add("api", repos.create(tmp_path / "api", [b"main", b"old", b"trunk"]))
    assert mirror() == (0, ["api", "r0", "r1", "r2"])
    api_mirror = tmp_path / "mirrors" / acme.repos["api"].id
    (api_mirror / "marker").touch()

    repos.git(tmp_path / "api", "update-ref", "-d", "refs/heads/old")
    repos.git(tmp_path / "api", "symbolic-ref", "HEAD", "refs/heads/trunk")
    acme.push("api")
    for name, new_name in (("r0", "swap"), ("r1", "r0"), ("swap", "r1")):
        acme.rename(name, new_name)
    acme.add("r2", repos.create(tmp_path / "successor"))
    assert mirror() == (0, ["r2", "api"])

    mirrors = {path.name: path for path in (tmp_path / "mirrors").iterdir()}
    assert mirrors.keys() == {repo.id for repo in acme.repos.values()}
    for name, digest in acme.right().items():
        path = mirrors[acme.repos[name].id]
        assert repos.formula(path) == digest
        assert repos.git(path, "config", "remote.origin.url").decode() == acme.remote(name)
    assert repos.git(api_mirror, "symbolic-ref", "HEAD") == b"refs/heads/trunk"
    assert (api_mirror / "marker").exists()


def test_a_first_analysis_that_fails_leaves_no_folder_and_is_the_only_one_repeated(
    acme, mirror, tmp_path
):
    acme.fill(2)
    assert mirror(failing="r0") == (1, ["r0", "r1"])
    assert [path.name for path in (tmp_path / "mirrors").iterdir()] == [acme.repos["r1"].id]
    assert mirror(complete=False) == (1, ["r0"])
