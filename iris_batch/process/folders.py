"""Names a temporary folder, and deletes it, whatever a clone or a command has put into it."""

import contextlib
import os
import shutil
import subprocess

UNIQUE_ENDING = "[0-9a-f]" * 16  # As a glob and as a regular expression.


def unique_name(prefix: str) -> str:
    return prefix + os.urandom(8).hex()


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
