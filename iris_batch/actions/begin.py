"""The action's first step: it loads the folder, finds what is pending, and saves that."""

import os
from dataclasses import replace

from iris_batch.actions import changes, loading, ownership, runner, snapshots
from iris_batch.actions.inputs import (
    Inputs,
    read_inputs,
    take_job_token,
    use_only_the_inputs_login,
)
from iris_batch.actions.ref import FolderRef
from iris_batch.actions.requested import run_request, split_requests
from iris_batch.actions.runner import Caller
from iris_batch.actions.state import BASELINE, Places, State
from iris_batch.baseline import transitions
from iris_batch.baseline.file import read_baseline
from iris_batch.baseline.update import updating, updating_between_runs
from iris_batch.changes.comparison import Change, Comparison, held_back_error
from iris_batch.changes.recording import compare_as_for_recording, recording_snapshot
from iris_batch.errors import UsageError
from iris_batch.output import console
from iris_batch.process.interruption import Interruption
from iris_batch.snapshot.file import Snapshot

_SUBJECTS = {
    "look": "Save the requests",
    "analyze": "Save what is pending",
    "acknowledge": "Save the changes as done",
}


def run(places: Places, state: State, interruption: Interruption) -> None:
    # `snapshot` runs in this process and prints its records. Everything else goes to stderr.
    with open(places.snapshot, "w") as file:
        os.dup2(file.fileno(), 1)
    job_token = take_job_token()
    use_only_the_inputs_login()
    with interruption.raise_on_signal():
        caller = runner.find_caller()
        inputs = _restricted_by_branch(read_inputs(places), caller, state)
        requests = split_requests(inputs.requests)
        will_save = inputs.mode != "look" or bool(requests)
        ref = FolderRef(inputs.ref, caller.repository, job_token, places)
        loading.create_folders(ref, inputs, places)
        loaded = loading.load_folder(ref, places)
        last_message = ref.message_of(loaded) if loaded else ""
        if will_save:
            ownership.refuse_if_owned_by_another(
                last_message, caller, ref.name, is_name_given=inputs.is_name_given
            )

    forgotten = _run_requests(requests, state, interruption)
    if inputs.given_snapshot is None:
        snapshots.take(inputs, caller, places, state, interruption)

    with interruption.raise_on_signal():
        new = snapshots.read(inputs, caller, places)
        if not caller.is_private:
            state.notes.append(changes.note_on_public_caller(new))
            snapshots.forget_private_repositories(new, is_first_run=loaded is None)
        comparison, acknowledged = _compare_and_record(inputs, new, forgotten, state)
        changes.publish_changes(comparison, places.changes, state)

        if will_save and _has_something_to_save(new, places, is_first_run=loaded is None):
            if inputs.mode == "look":  # Requests alone do not change the owner.
                owner = ownership.owner_in(last_message)
            else:
                owner = ownership.owner_for(caller)
            message = ownership.commit_message(_SUBJECTS[inputs.mode], caller, owner)
            state.saved_commit = ref.save(loaded, message)
            console.say(f"saved the folder in {ref.name}")
        elif inputs.mode != "look" and not state.errors:
            raise UsageError(
                f"the snapshot lists no repository of {inputs.organization}, so nothing is saved. "
                "Check the input organization, and what the login can see."
            )

    state.ref, state.max_age = ref.name, inputs.max_age
    state.snapshot = inputs.given_snapshot or str(places.snapshot)
    state.done = [[change.name, change.kind, ""] for change in acknowledged]
    state.is_alert = inputs.mode != "look" and bool(state.saved_commit)
    if inputs.mode == "analyze" and state.saved_commit:
        state.foreach_words = inputs.foreach_words
        runner.set_outputs({"has-jobs": "true"})


def _restricted_by_branch(inputs: Inputs, caller: Caller, state: State) -> Inputs:
    if not caller.is_on_default_branch:
        console.warn(
            f"this run only says what is pending, since {caller.git_ref} is not the default "
            "branch. To analyze, to acknowledge or to make a request, run it there."
        )
        return replace(inputs, mode="look", requests="")
    if inputs.mode == "look":
        state.notes.append("This run only says what is pending, since `analyze` is `false`.")
    return inputs


def _has_something_to_save(new: Snapshot, places: Places, *, is_first_run: bool) -> bool:
    """A first run that could list nothing may be for a mistyped organization."""
    has_listed = bool(new.entries or new.excluded_ids)
    return places.baseline.exists() and (has_listed or not is_first_run)


def _run_requests(requests: list[str], state: State, interruption: Interruption) -> set[str]:
    """Returns the ids of the repositories that they have forgotten."""
    if not requests:
        return set()
    known_before = set(read_baseline(BASELINE).repositories)
    for request in requests:
        if error := run_request(request, interruption):
            state.errors.append(error)
    return known_before - read_baseline(BASELINE).repositories.keys()


def _compare_and_record(
    inputs: Inputs, new: Snapshot, forgotten: set[str], state: State
) -> tuple[Comparison, list[Change]]:
    """Also returns the changes that it has recorded as done."""
    if inputs.mode == "look":
        return compare_as_for_recording(read_baseline(BASELINE), new, inputs.max_removals), []

    def is_done(change: Change) -> bool:
        # The caller's steps came before the requests, so they have not handled what is forgotten.
        is_handled = change.kind != "unknown" and change.github_id not in forgotten
        return inputs.mode == "acknowledge" and is_handled

    with recording_snapshot(
        updating_between_runs(BASELINE), new, max_removals=inputs.max_removals, is_done=is_done
    ) as recording:
        comparison = recording.comparison
    if inputs.mode == "acknowledge":
        _note_held_back_removals(comparison, state)
    return comparison, list(filter(is_done, comparison.changes))


def _note_held_back_removals(comparison: Comparison, state: State) -> None:
    if not (held_back := comparison.held_back()):
        return
    state.errors.append(f"{held_back_error(len(held_back))} in the input options.")
    # The worker has listed them as removed, so the caller's steps may have deleted their results.
    with updating(BASELINE) as update:
        records = update.before.repositories
        ids = [change.github_id for change in held_back]
        in_doubt = {key: transitions.result_put_in_doubt(records[key]) for key in ids}
        update.write(update.before.updated(in_doubt))
