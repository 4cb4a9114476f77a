"""Settings, as the real program takes them."""

from iris_batch import __version__
from tests.support.harness import REAL


def test_a_negative_flag_beats_true_in_the_file(acme, tmp_path):
    (tmp_path / "iris.yaml").write_text("forks: true\narchived: false\nexclude: [a]\n")
    last = acme.snapshot("--config", tmp_path / "iris.yaml", "--no-forks", "--exclude=b").last
    switches = {"archived": False, "forks": False, "private": True}
    assert last["filters"] == {**switches, "include": [], "exclude": ["b"]}


def test_a_missing_git_or_an_empty_ca_bundle_gets_its_remedy(acme, tmp_path):
    (tmp_path / "empty.pem").touch()
    no_git = acme.start(env={"PATH": tmp_path}).finish()
    no_ca = acme.start("--ca-bundle", tmp_path / "empty.pem").finish()
    assert (no_git.status, no_ca.status, no_git.stdout + no_ca.stdout) == (2, 2, "")
    assert "git is not on the PATH: install it" in no_git.stderr
    assert "Name a PEM file" in no_ca.stderr


def test_the_module_prints_its_version(acme):
    assert acme.start("--version", program=REAL).finish().stdout == f"iris-batch {__version__}\n"
