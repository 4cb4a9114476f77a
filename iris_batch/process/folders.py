"""Makes, lists and deletes folders, whatever a clone or a command has put into them."""

import contextlib
import errno
import os
import shutil
import stat
import subprocess
from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path

UNIQUE_ENDING = "[0-9a-f]" * 16  # As a glob and as a regular expression.


def unique_name(prefix: str) -> str:
    return prefix + os.urandom(8).hex()


def make_private_folder(path: str) -> None:
    """Unlike `os.makedirs`, it gives mode 700 to the missing parents too."""
    for folder in [*reversed(Path(path).parents), Path(path)]:
        folder.mkdir(0o700, exist_ok=True)


def make_movable(path: str) -> None:
    """A folder can get another parent only if its owner may write it. It follows no link."""
    mode = os.lstat(path).st_mode
    if stat.S_ISDIR(mode) and mode & stat.S_IRWXU != stat.S_IRWXU:
        os.chmod(path, mode | stat.S_IRWXU)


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


def entries_under(
    top: str,
    is_skipped: Callable[[os.DirEntry[str]], bool] = lambda _: False,
    on_error: Callable[[str], None] | None = None,
) -> Iterator[os.DirEntry[str]]:
    """Yields what is in the folder and below it, those nearest to the top first.

    It follows no link. A folder that cannot be read raises OSError, or is passed to `on_error`.
    """
    folders = deque([top])  # os.walk recurses, and so fails on a very deep tree.
    while folders:
        folder = folders.popleft()
        try:
            with os.scandir(folder) as listing:
                entries = [entry for entry in listing if not is_skipped(entry)]
        except OSError:
            if on_error is None:
                raise
            on_error(folder)
            continue
        folders += [entry.path for entry in entries if entry.is_dir(follow_symlinks=False)]
        yield from entries


def flush_to_disk(path: str) -> None:
    """Makes a file's content, or the names in a folder, survive a power cut."""
    descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno != errno.EINVAL:  # Some network disks cannot do it for a folder.
            raise
    finally:
        os.close(descriptor)
