"""Runs one step, and turns whatever goes wrong in it into a cause of a red run."""

import importlib
import os
from collections.abc import Sequence

from iris_batch.actions.state import CANCELLED, Places, State
from iris_batch.errors import CutShort, explain, traceback_of
from iris_batch.output import console
from iris_batch.process.interruption import Interruption
from iris_batch.secrets import remember_environment


def main(argv: Sequence[str], interruption: Interruption) -> int:
    (name,) = argv
    remember_environment(os.environ)
    places = Places(os.environ["IRIS_ACTION_TEMP"])
    state = State.read(places.state)
    status = 0
    with console.collecting() as messages:
        try:
            importlib.import_module(f"iris_batch.actions.{name}").run(places, state, interruption)
        except (Exception, CutShort) as error:
            console.show_traceback(traceback_of(error))
            console.error(explain(error))
            cause = console.one_line(explain(error))
            state.errors.append(f"{cause}: {CANCELLED}" if interruption.has_happened() else cause)
            status = 1
    # A reader knows the folder's files by their paths in the ref, and not by those on the runner.
    state.warnings += [text.replace(f"{places.folder}/", "") for text in messages.warnings]
    state.ended_steps.append(name)
    if name not in ("end", "worker"):
        state.write(places.state)
        return status

    # Only the last step annotates, since it alone can put the causes in their order.
    from iris_batch.actions.summary import publish

    publish(state)
    return 1 if state.is_red else 0
