"""The Makefile and the script on a machine that has changed. No test needs a package index."""

import configparser
import os
import re
import shutil
import subprocess
import sys

import pytest

from iris_batch import packages
from tests.support.harness import ROOT
from tests.support.standin.app import App

# The real venv module, with a pip that only logs. Like the real one, it names its Python by path.
PYTHON = f"""#!/bin/sh
[ "$1" = -m ] || exec {sys.executable} "$@"
{sys.executable} "$@" --without-pip
packages=$(.venv/bin/python -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
cp "$0.pip" "$packages/pip.py"
printf '#!/bin/sh\\nexec "%s" -m pip "$@"\\n' "$(pwd -P)/.venv/bin/python" > .venv/bin/pip
chmod +x .venv/bin/pip
"""
PIP = """import sys
print(f"pip 1 from {__file__}" if "--version" in sys.argv else f"installed into {sys.prefix}.")
"""


@pytest.fixture
def make(tmp_path):
    (tmp_path / "python").write_text(PYTHON)
    (tmp_path / "python").chmod(0o755)
    (tmp_path / "python.pip").write_text(PIP)

    def install(clone, python=tmp_path / "python"):
        """Returns whether make has installed anything into the clone's own .venv."""
        command = ["make", "install", f"PYTHON={python}"]
        env = {"PATH": os.environ["PATH"]}
        said = subprocess.check_output(command, cwd=clone, env=env, text=True)
        return f"installed into {clone.resolve()}/.venv." in said

    return install


@pytest.fixture
def clone(tmp_path, make):
    """Returns a clone in which `make install` has run."""
    folder = tmp_path / "a clone"
    folder.mkdir()
    for name in ("Makefile", "setup.cfg"):
        shutil.copy(ROOT / name, folder)
    assert make(folder)
    (folder / ".venv" / "old").touch()
    return folder


def test_make_leaves_a_venv_that_works_alone(make, clone, tmp_path):
    (tmp_path / "link").symlink_to(clone)
    assert not make(clone) and not make(tmp_path / "link")
    assert (clone / ".venv" / "old").exists()


def remove_its_python(clone):
    (clone / ".venv/bin/python").unlink()
    (clone / ".venv/bin/python").symlink_to(clone / "gone")
    return clone


def upgrade_its_python(clone):
    """The link still works, but that Python looks for its packages under another version."""
    (folder,) = clone.glob(".venv/lib/python*")
    folder.rename(folder.with_name("python3.0"))
    return clone


def move(clone):
    return clone.rename(clone.with_name("moved"))


@pytest.mark.parametrize("change", [remove_its_python, upgrade_its_python, move])
def test_make_builds_a_broken_venv_again_and_only_once(make, clone, change):
    clone = change(clone)
    assert (make(clone), make(clone)) == (True, False)
    assert not (clone / ".venv" / "old").exists()
    assert {path.name for path in clone.iterdir()} == {".venv", "Makefile", "setup.cfg"}


def test_a_copy_of_a_clone_gets_its_own_venv(make, clone, tmp_path):
    assert make(shutil.copytree(clone, tmp_path / "copy", symlinks=True))
    assert (clone / ".venv" / "old").exists()


def test_a_link_to_a_broken_venv_is_replaced_and_its_target_is_kept(make, clone, tmp_path):
    (clone / ".venv").symlink_to((clone / ".venv").rename(tmp_path / "elsewhere"))
    assert make(clone) and (tmp_path / "elsewhere" / "old").exists()


def test_nothing_is_deleted_without_a_python_that_can_build_it_again(make, clone):
    with pytest.raises(subprocess.CalledProcessError):
        make(remove_its_python(clone), python="false")
    assert (clone / ".venv" / "old").exists()


@pytest.fixture
def script(tmp_path):
    """Returns the script of a clone with no .venv, which has lost its permission to run."""
    for name in ("iris_batch", "config"):
        (tmp_path / name).symlink_to(ROOT / name)
    (tmp_path / "scripts").mkdir()
    shutil.copyfile(ROOT / "scripts/iris-cycle.sh", tmp_path / "scripts/iris-cycle.sh")
    return {"program": ["sh", "scripts/iris-cycle.sh"], "cwd": tmp_path}


def with_version(folder, module, version):
    """Returns the variables under which the installed module claims to have that version."""
    (folder / "site").mkdir()
    text = f"import {module}\n{module}.__version__ = {version!r}\n"
    (folder / "site" / "sitecustomize.py").write_text(text)
    return {"PYTHONPATH": folder / "site"}


def test_the_script_runs_under_sh_without_being_executable(acme, script):
    assert acme.fill(1).snapshot(**script, env={"PYTHONPATH": None}).digests == acme.right()


@pytest.mark.parametrize(
    ("module", "version"),
    [
        ("requests", "2.28.1"),
        ("requests", "2.32.2"),
        ("urllib3", "1.26.12"),
        ("yaml", "5.4.1"),
        ("tqdm", "4.64.1"),
    ],
)
def test_a_package_that_is_too_old_is_refused_before_any_request(
    acme, script, tmp_path, module, version
):
    env = with_version(tmp_path, module, version)
    result = acme.start("--progress", **script, env=env).finish()
    assert (result.status, result.stdout, acme.requests) == (2, "", [])
    assert f"{module} has version {version}" in result.stderr and "`make install`" in result.stderr


def test_an_old_package_of_the_apps_extra_gets_the_remedy_for_that_extra(acme, script, tmp_path):
    env = with_version(tmp_path, "jwt", "2.6.0") | App(acme).variables
    result = acme.start(**script, env=env).finish()
    assert (result.status, acme.requests) == (2, [])
    assert "jwt has version 2.6.0" in result.stderr and "'.[app]'" in result.stderr


@pytest.mark.parametrize("version", ["2.32.3", "2.100.0", "3.0.0rc1"])
def test_a_package_that_is_new_enough_is_used(acme, script, tmp_path, version):
    env = with_version(tmp_path, "requests", version)
    assert acme.fill(1).snapshot(**script, env=env).digests == acme.right()


def test_the_oldest_versions_are_those_of_setup_cfg():
    setup = configparser.ConfigParser()
    setup.read(ROOT / "setup.cfg")
    lines = setup["options"]["install_requires"] + setup["options.extras_require"]["app"]
    modules = {"pyyaml": "yaml", "PyJWT[crypto]": "jwt"}
    demanded = {modules.get(name, name): v for name, v in re.findall(r"(\S+)>=(\S+)", lines)}
    assert demanded == packages.OLDEST
