"""The package works far from the checkout. No test here needs a package index."""

import shutil
import subprocess
import sys

import pytest

from tests.support.harness import ROOT
from tests.support.standin import repos

PIP = [sys.executable, "-m", "pip", "install", "--no-deps", "--no-index", "--no-build-isolation"]


@pytest.fixture
def source(tmp_path):
    ignored = shutil.ignore_patterns(".*", "build", "dist", "*.egg-info", "__pycache__")
    return shutil.copytree(ROOT, tmp_path / "source", ignore=ignored)


def wheel(source):
    """Built from the sdist, so that both are tried."""
    subprocess.run([sys.executable, "-m", "build", "--no-isolation", source], check=True)
    return next(source.glob("dist/*.whl"))


def git_url(source):
    repos.git(source, "init")
    repos.git(source, "add", ".")
    repos.git(
        source, "-c", "user.name=t", "-c", "user.email=t@example.invalid", "commit", "-m", "t"
    )
    return f"git+{source.as_uri()}"


@pytest.mark.parametrize("package", [wheel, git_url])
def test_an_installed_copy_runs_with_the_defaults_that_it_ships(acme, source, tmp_path, package):
    site = tmp_path / "site"
    subprocess.run([*PIP, "--no-compile", "--target", site, package(source)], check=True)
    assert {path.name for path in site.iterdir() if not path.suffix} == {"bin", "iris_batch"}
    defaults = site / "iris_batch" / "config" / "defaults.yaml"
    defaults.write_text(defaults.read_text().replace("\nparallelism: 16", "\nparallelism: 3"))
    program = [site / "bin" / "iris-batch", "snapshot"]
    result = acme.fill(2).snapshot(program=program, env={"PYTHONPATH": site})
    assert (result.digests, result.last["parallelism"]) == (acme.right(), 3)
