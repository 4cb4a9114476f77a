"""What the action and the worker both do with a snapshot: its error, its changes and its notes."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from iris_batch.actions import runner
from iris_batch.actions.state import Places, State
from iris_batch.baseline.file import DamagedBaseline, read_baseline
from iris_batch.baseline.record import Baseline
from iris_batch.changes.comparison import Comparison, warnings_about_the_list
from iris_batch.errors import UsageError
from iris_batch.github.errors import ALLOW_LIST_REMEDY
from iris_batch.output import console
from iris_batch.snapshot.file import Snapshot
from iris_batch.text import count_of, list_of
from iris_batch.views import formats, report

CHECK_THE_APP = (
    "Check that the App is installed on the organization, with the permissions Contents: read and "
    "Metadata: read."
)


def error_of_snapshot(places: Places, config_name: str, remedy_for_access: str) -> str | None:
    """Returns why `snapshot` has failed, with the remedy, from the two files that it writes."""
    if not places.error_kind.exists():
        return (
            "The snapshot was killed. Check the runner's memory, or lower parallelism in "
            f"{config_name}."
        )
    kind, verdict = places.error_kind.read_text().strip(), places.verdict.read_text().strip()
    if kind == "none":
        return None
    if ALLOW_LIST_REMEDY in verdict:
        remedy = "Or run the action on a runner whose address is on that list."
    elif kind == "access":
        remedy = remedy_for_access
    elif kind == "usage":
        remedy = f"Correct {config_name}."
    else:
        remedy = f"Run again, or set the flag that is named as a key in {config_name}."
    return f"{verdict.rstrip('.')}. {remedy}"


def read_saved_baseline(places: Places, ref: str) -> Baseline:
    """Returns an empty baseline if the folder has none."""
    try:
        return replace(read_baseline(str(places.baseline)), source="the baseline")
    except DamagedBaseline as error:
        problem = error.problem.replace(str(places.baseline), f"baseline.jsonl in {ref}")
        raise UsageError(
            f"{problem}. Nothing was changed. Restore that file from an earlier commit of the ref, "
            "or delete the ref to start again."
        ) from None


def publish_changes(comparison: Comparison, file: Path, state: State) -> None:
    """Writes the changes, and gives the step's outputs and the summary their counts."""
    draft = file.with_suffix(".draft")  # So that no later step can find half a list.
    with open(draft, "w", encoding="ascii") as lines:
        lines.writelines(formats.jsonl(comparison))
    draft.replace(file)
    counts = formats.summary_record(comparison)
    runner.set_outputs(
        {
            "to-clone": counts["to_clone"],
            "clone-kb": counts["clone_kb"],
            "unknown": counts["unknown"],
            "since": counts["since"] or "",
        }
    )
    for warning in [*comparison.warnings, *warnings_about_the_list(comparison)]:
        console.warn(warning)
    state.pending_report = report.blocks_of(replace(comparison, warnings=[]))


def first_run_text(ref: str, other_names: Sequence[str]) -> str:
    text = f"this is a first run, since the folder {ref} does not exist."
    if other_names:
        text += f" The organization's other folders are: {list_of(other_names)}."
    return text


def note_on_public_caller(new: Snapshot) -> str:
    count = count_of(len(new.excluded_private_ids), "private repository", "private repositories")
    return (
        f"**The snapshot leaves out {count},** because this repository is public, and so is all "
        "that its runs print or save. To include them, run this in a private repository."
    )
