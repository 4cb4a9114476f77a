"""The action's first step: it loads the folder, finds what is pending, and saves that."""

import os
import shutil
from dataclasses import replace

from iris_batch.actions import changes, ownership, runner
from iris_batch.actions.inputs import (
    Inputs,
    parse,
    read_inputs,
    take_job_token,
    use_only_the_inputs_login,
    with_names_of_inputs,
    workspace,
)
from iris_batch.actions.ref import FolderRef
from iris_batch.actions.requested import run_request, split_requests
from iris_batch.actions.runner import Caller
from iris_batch.actions.state import BASELINE, Places, State
from iris_batch.baseline import transitions
from iris_batch.baseline.file import DamagedBaseline, read_baseline
from iris_batch.baseline.update import updating, updating_between_runs
from iris_batch.changes.comparison import Change, Comparison, held_back_error
from iris_batch.changes.recording import compare_as_for_recording, recording_snapshot
from iris_batch.cli.foreach_options import options_from
from iris_batch.cli.main import main
from iris_batch.errors import UsageError
from iris_batch.output import console
from iris_batch.process.interruption import Interruption
from iris_batch.snapshot.file import Snapshot, read_snapshot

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
        inputs = _as_far_as_the_branch_allows(read_inputs(places), caller, state)
        requests = split_requests(inputs.requests)
        will_save = inputs.mode != "look" or bool(requests)
        ref = FolderRef(inputs.ref, caller.repository, job_token, places)
        _create_folders(ref, inputs, places)
        loaded = _load(ref, places)
        last_message = ref.message_of(loaded) if loaded else ""
        if will_save:
            ownership.refuse_if_anothers(
                last_message, caller, ref.name, is_name_given=inputs.is_name_given
            )

    forgotten = _run_requests(requests, state, interruption)
    if inputs.given_snapshot is None:
        _take_snapshot(inputs, caller, places, state, interruption)

    with interruption.raise_on_signal():
        new = _read_new(inputs, caller, places)
        if not caller.is_private:
            state.notes.append(changes.note_on_public_caller(new))
            _forget_private_repositories(new, is_first_run=loaded is None)
        comparison = _compare_and_record(inputs, new, forgotten, state)
        changes.publish_changes(comparison, places.changes, state)
        state.ref, state.max_age = ref.name, inputs.max_age
        state.snapshot = inputs.given_snapshot or str(places.snapshot)

        if will_save and _has_something_to_save(new, places, is_first_run=loaded is None):
            owner = ownership.owner_in(last_message)  # Requests alone do not change it.
            if inputs.mode != "look":
                owner = ownership.owner_for(caller)
            message = ownership.commit_message(_SUBJECTS[inputs.mode], caller, owner)
            state.saved_commit = ref.save(loaded, message)
            console.say(f"saved the folder in {ref.name}")
        elif inputs.mode != "look" and not state.errors:
            raise UsageError(
                f"the snapshot lists no repository of {inputs.organization}, so nothing is saved. "
                "Check the input organization, and what the login can see."
            )
    state.is_alert = inputs.mode != "look" and bool(state.saved_commit)
    if inputs.mode == "analyze" and state.saved_commit:
        state.foreach_words = inputs.foreach_words
        runner.set_outputs({"has-jobs": "true"})


def _as_far_as_the_branch_allows(inputs: Inputs, caller: Caller, state: State) -> Inputs:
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


def _create_folders(ref: FolderRef, inputs: Inputs, places: Places) -> None:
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


def _load(ref: FolderRef, places: Places) -> str | None:
    """Returns the commit, or None on a first run."""
    names = ref.names_beside()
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


def _run_requests(requests: list[str], state: State, interruption: Interruption) -> set[str]:
    """Returns the ids of the repositories that they have forgotten."""
    if not requests:
        return set()
    known_before = set(read_baseline(BASELINE).repositories)
    for request in requests:
        if error := run_request(request, interruption):
            state.errors.append(error)
    return known_before - read_baseline(BASELINE).repositories.keys()


def _take_snapshot(
    inputs: Inputs, caller: Caller, places: Places, state: State, interruption: Interruption
) -> None:
    words = ["snapshot", inputs.organization, "--config", str(places.config)]
    words += ["--verdict", str(places.verdict), "--error-kind", str(places.error_kind)]
    words.append("--no-failure-warnings")  # `status` reports those, and knows what is snoozed.
    if not caller.is_private:
        words.append("--no-private")
    status = main(words, interruption)
    interruption.raise_if_happened()
    if status == 0:
        return
    is_app = "GH_TOKEN" not in os.environ
    remedy = changes.CHECK_THE_APP if is_app else "Check that the input token may read it."
    error = changes.error_of_snapshot(places, "the input config", remedy)
    error = with_names_of_inputs(error or f"the snapshot ended with status {status}.")
    if places.snapshot.stat().st_size == 0:
        raise UsageError(error)
    state.errors.append(error)


def _read_new(inputs: Inputs, caller: Caller, places: Places) -> Snapshot:
    if inputs.given_snapshot is None:
        return replace(read_snapshot(str(places.snapshot)), source="the snapshot")
    try:
        new = read_snapshot(inputs.given_snapshot)
        if (new.organization or "").lower() != inputs.organization.lower():
            raise UsageError(
                f"it is a snapshot of {new.organization or 'nothing'}, and not of "
                f"{inputs.organization}. Check the path, and the input organization."
            )
        if not caller.is_private and (new.filters is None or new.filters.private):
            raise UsageError(
                "this repository is public, and that snapshot may name private ones. "
                "Give it one that was taken with --no-private, as the worker does here."
            )
    except UsageError as error:
        raise UsageError(f"the input acknowledge is wrong: {error}") from None
    return new


def _forget_private_repositories(new: Snapshot, *, is_first_run: bool) -> None:
    """A baseline that is taken over can name some, and a public one can become private."""
    with updating(BASELINE) as update:
        known_ids = update.before.repositories.keys()
        private = known_ids - new.entries.keys() if is_first_run else new.excluded_private_ids
        if known_ids & private:
            update.write(update.before.without(private))


def _compare_and_record(
    inputs: Inputs, new: Snapshot, forgotten: set[str], state: State
) -> Comparison:
    if inputs.mode == "look":
        return compare_as_for_recording(read_baseline(BASELINE), new, inputs.max_removals)

    def is_done(change: Change) -> bool:
        # The caller's steps came before the requests, so they have not handled what is forgotten.
        is_handled = change.kind != "unknown" and change.github_id not in forgotten
        return inputs.mode == "acknowledge" and is_handled

    lock = updating_between_runs(BASELINE)
    with recording_snapshot(
        lock, new, max_removals=inputs.max_removals, is_done=is_done
    ) as recording:
        comparison = recording.comparison
    state.done = [[each.name, each.kind, ""] for each in comparison.changes if is_done(each)]
    if inputs.mode == "acknowledge":
        _note_held_back_removals(comparison, state)
    return comparison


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
