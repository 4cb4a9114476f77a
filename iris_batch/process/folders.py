"""Makes and deletes folders, whatever a clone or a command has put into them."""

import contextlib
import os
import shutil
import subprocess
from pathlib import Path

UNIQUE_ENDING = "[0-9a-f]" * 16  # As a glob and as a regular expression.


def unique_name(prefix: str) -> str:
    return prefix + os.urandom(8).hex()


def make_private_folder(path: str) -> None:
    """Unlike `os.makedirs`, it gives mode 700 to the missing parents too."""
    for folder in [*reversed(Path(path).parents), Path(path)]:
        folder.mkdir(0o700, exist_ok=True)


def remove_folder(path: str) -> None:
    """Deletes as much as it can. It follows no symbolic link."""
    with contextlib.suppress(OSError, RecursionError):
        shutil.rmtree(path)
    if not os.path.lexists(path):
        return
    # Some tools make their folders read-only. A pushed tree can be too deep for rmtree, and so for
    # TemporaryDirectory, which would leave it in TMPDIR every night.
    closed_folders = ["find", path, "-type", "d", "!", "-perm", "-700"]
    open_them = [*closed_folders, "-exec", "chmod", "u+rwx", "{}", ";"]
    for command in (open_them, ["rm", "-rf", path]):
        with contextlib.suppress(OSError):
            subprocess.run(command, env={"PATH": os.defpath}, capture_output=True, check=False)
