"""The worker's step after its cycle: it compares the snapshot with the caller's saved baseline."""

import os
from datetime import UTC, datetime

from iris_batch.actions import changes, runner
from iris_batch.actions.inputs import take_job_token
from iris_batch.actions.ref import DEFAULT_NAME, FolderRef, name_of_ref
from iris_batch.actions.state import Places, State
from iris_batch.changes.comparison import Comparison, compare_with_baseline
from iris_batch.output import console
from iris_batch.process.interruption import Interruption
from iris_batch.snapshot import report
from iris_batch.snapshot.file import read_snapshot
from iris_batch.text import LENGTH_WITH_NAMES, markdown

_SECONDS_FOR_EACH_STEP = 60  # Finding the ref and loading it must both fit into the step's limit.


def run(places: Places, state: State, interruption: Interruption) -> None:
    job_token = take_job_token()
    config_name = "the caller's variable IRIS_WORKER_CONFIG"
    if error := changes.error_of_snapshot(places, config_name, changes.CHECK_THE_APP):
        state.errors.append(error)
    if places.snapshot.stat().st_size == 0:
        return
    with interruption.raise_on_signal():
        caller, new = runner.find_caller(), read_snapshot(str(places.snapshot))
        state.pending_report = report.blocks_of(new)  # In case the comparison fails.
        if not caller.is_private:
            state.notes.append(changes.note_on_public_caller(new))

        name = os.environ.get("IRIS_WORKER_FOLDER", "").strip() or DEFAULT_NAME
        source = "the caller's variable IRIS_WORKER_FOLDER"
        ref_name = name_of_ref(os.environ["IRIS_ORGANIZATION"].strip(), name, source)
        ref = FolderRef(ref_name, caller.repository, job_token, places, _SECONDS_FOR_EACH_STEP)
        ref.create_empty_folder()
        names = ref.folder_names()
        if name in names:
            ref.load(only_baseline=True)
            note = f"This is what is pending in the folder {ref.name}."
        else:
            note = f"Everything is listed, and {changes.first_run_text(ref.name, names)}"
        baseline = changes.read_saved_baseline(places, ref.name)
        if not caller.is_private:
            baseline = baseline.without(new.excluded_private_ids)
        comparison = compare_with_baseline(baseline, new)
        changes.publish_changes(comparison, places.changes, state)
        state.notes.append(markdown(note, LENGTH_WITH_NAMES))
        _warn_of_failed_reads(comparison)


def _warn_of_failed_reads(comparison: Comparison) -> None:
    now = datetime.now(UTC)
    unreadable = [change for change in comparison.changes if change.failure_reason]
    if count := sum(not change.known.requests.end_of_snooze(now) for change in unreadable):
        console.warn(f"{count} of the repositories could not be read. The summary says why.")
