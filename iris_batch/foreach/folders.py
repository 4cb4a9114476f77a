"""Deletes a folder, whatever a clone or a command has put into it."""

import contextlib
import os
import shutil
import subprocess


def remove_folder(path: str) -> None:
    """Deletes as much as it can. It follows no symbolic link."""
    with contextlib.suppress(OSError, RecursionError):
        shutil.rmtree(path)
    if not os.path.lexists(path):
        return
    # Some tools make their folders read-only, and a tree can be too deep for rmtree.
    closed_folders = ["find", path, "-type", "d", "!", "-perm", "-700"]
    open_them = [*closed_folders, "-exec", "chmod", "u+rwx", "{}", ";"]
    for command in (open_them, ["rm", "-rf", path]):
        with contextlib.suppress(OSError):
            subprocess.run(command, env={"PATH": os.defpath}, capture_output=True, check=False)
