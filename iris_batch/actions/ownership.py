"""Keeps two commands from sharing a folder by accident. Each save's message says who made it."""

import re

from iris_batch.actions.runner import Caller
from iris_batch.errors import UsageError


def commit_message(subject: str, caller: Caller, owner: str | None) -> str:
    lines = [subject, "", f"Run: {caller.run}"]
    if owner:
        lines.append(f"Owner: {owner}")
    return "\n".join(lines)


def owner_for(caller: Caller) -> str:
    return f"the job {caller.job} of {caller.workflow}"


def owner_in(message: str) -> str | None:
    """Returns None if no job has analyzed or acknowledged yet, or if a person made the commit."""
    return _field("Owner", message)


def refuse_if_owned_by_another(
    message: str, caller: Caller, ref: str, *, is_name_given: bool
) -> None:
    """`message` is that of the folder's last save."""
    name = ref.rpartition("/")[2]
    if _field("Run", message) == caller.run:
        raise UsageError(
            f"another step of this run has already saved {ref}, so this step does nothing. "
            "To go on with that folder, move what this step does into that one. To start another "
            "folder, give this step a name of its own, as with `name: second`."
        )
    owner = owner_in(message)
    if owner not in (None, owner_for(caller)) and not is_name_given:
        raise UsageError(
            f"{ref} was last saved by {owner}, and this is {owner_for(caller)}, so it does "
            f"nothing. To go on with that folder, as after a rename, set the input `name: {name}`. "
            "To start another folder, set another name, as with `name: second`."
        )


def _field(name: str, message: str) -> str | None:
    found = re.search(rf"^{name}: (.*)$", message, re.M)
    return found[1] if found else None
