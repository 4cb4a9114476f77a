"""Gives the action its snapshot, which in a public caller names no private repository."""

import os
from dataclasses import replace

from iris_batch.actions import changes
from iris_batch.actions.inputs import Inputs, with_names_of_inputs
from iris_batch.actions.runner import Caller
from iris_batch.actions.state import BASELINE, Places, State
from iris_batch.baseline.update import updating
from iris_batch.cli.main import main
from iris_batch.errors import UsageError
from iris_batch.process.interruption import Interruption
from iris_batch.snapshot.file import Snapshot, read_snapshot


def take(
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


def read(inputs: Inputs, caller: Caller, places: Places) -> Snapshot:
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


def forget_private_repositories(new: Snapshot, *, is_first_run: bool) -> None:
    """A baseline that is taken over can name some, and a public one can become private."""
    with updating(BASELINE) as update:
        known_ids = update.before.repositories.keys()
        private = known_ids - new.entries.keys() if is_first_run else new.excluded_private_ids
        if known_ids & private:
            update.write(update.before.without(private))
