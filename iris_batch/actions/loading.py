"""Gives the action its folder: from the ref, or on a first run from the workspace."""

import os
import shutil

from iris_batch.actions import changes, runner
from iris_batch.actions.inputs import Inputs, parse, workspace
from iris_batch.actions.ref import FolderRef
from iris_batch.actions.state import BASELINE, Places
from iris_batch.baseline.file import DamagedBaseline, read_baseline
from iris_batch.cli.foreach_options import options_from
from iris_batch.errors import UsageError
from iris_batch.output import console


def create_folders(ref: FolderRef, inputs: Inputs, places: Places) -> None:
    ref.create_empty_folder()
    os.chdir(places.folder)
    arguments = parse(inputs.foreach_words, "options")
    try:
        options_from(arguments)
    except UsageError as error:
        raise UsageError(f"the input options is wrong: {error}") from None
    places.logs.mkdir(0o700)
    # Of what `--logs` writes, only this file is to last.
    (places.logs / "runs.jsonl").symlink_to(places.folder / "runs.jsonl")
    runner.set_outputs(
        {
            "folder": places.folder,
            "snapshot": inputs.given_snapshot or places.snapshot,
            "changes": places.changes,
            "logs": places.logs,
        }
    )


def load_folder(ref: FolderRef, places: Places) -> str | None:
    """Returns the commit, or None on a first run."""
    names = ref.folder_names()
    if ref.short_name in names:
        commit = ref.load()
        changes.read_saved_baseline(places, ref.name)
        return commit

    text = changes.first_run_text(ref.name, names)
    earlier = os.path.join(workspace(), BASELINE)
    if os.path.lexists(earlier):
        _check_earlier_baseline(earlier)
        shutil.copyfile(earlier, places.baseline)
        text += (
            f" The {BASELINE} in the workspace is taken over. The folder lacks the results of what "
            "is already done. To have them all, make the request `redo --all`."
        )
    console.warn(text)
    return None


def _check_earlier_baseline(path: str) -> None:
    try:
        baseline = read_baseline(path)
    except DamagedBaseline as error:
        raise UsageError(f"{error.problem}. Restore it, or remove it from the workspace.") from None
    if baseline.is_snapshot or not baseline.exists:
        raise UsageError(f"{path} is no baseline. Remove it from the workspace.")
