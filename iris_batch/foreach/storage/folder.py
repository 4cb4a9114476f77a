"""What the folder of mirrors and that of results have in common.

Whatever is new is prepared in a staging folder inside, so that it can be moved into place in one
step. Whatever may be the last copy is set aside, and never deleted.
"""

import contextlib
import glob
import itertools
import os

from iris_batch.process.folders import UNIQUE_ENDING, make_movable, remove_folder, unique_name

LOCK = ".iris-batch.lock"
STAGING_PREFIX = ".iris-batch-tmp-"
SET_ASIDE = ".set-aside"


class StorageFolder:
    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.staging = os.path.join(folder, unique_name(STAGING_PREFIX))

    def remove_staging_of_dead_run(self) -> None:
        """Call it only while holding the folder's lock."""
        for name in glob.glob(STAGING_PREFIX + UNIQUE_ENDING, root_dir=self.folder):
            remove_folder(os.path.join(self.folder, name))

    def move_aside(self, name: str, as_name: str) -> str:
        """Returns where that entry of the folder is now. Raises OSError."""
        set_aside = os.path.join(self.folder, SET_ASIDE)
        paths = (os.path.join(set_aside, f"{as_name}.{number}") for number in itertools.count(1))
        free_path = next(path for path in paths if not os.path.lexists(path))
        os.makedirs(set_aside, 0o700, exist_ok=True)
        path = os.path.join(self.folder, name)
        with contextlib.suppress(OSError):
            make_movable(path)
        os.rename(path, free_path)
        return free_path
