"""The action's last step, which runs whatever has happened: it saves, and then judges the run."""

from iris_batch import waits
from iris_batch.actions import changes, ownership, runner, summary
from iris_batch.actions.inputs import take_job_token
from iris_batch.actions.ref import FolderRef
from iris_batch.actions.ref_errors import FolderError
from iris_batch.actions.state import BASELINE, CANCELLED, Places, State
from iris_batch.baseline.record import HELD_BACK, MISSING
from iris_batch.changes.comparison import compare_with_baseline
from iris_batch.errors import UsageError
from iris_batch.output import console
from iris_batch.process.interruption import Interruption
from iris_batch.reasons import REASONS
from iris_batch.snapshot.file import read_snapshot
from iris_batch.views import status_table
from iris_batch.views.status import RepositoryStatus, Status, status_of


def run(places: Places, state: State, interruption: Interruption) -> None:
    job_token = take_job_token()
    expected_steps = ["begin", "work"] if state.foreach_words else ["begin"]
    if state.ended_steps != expected_steps:
        state.errors.append(CANCELLED)
    if not state.snapshot:
        return
    with interruption.raise_on_signal():
        # A baseline that the command has damaged must not replace the good one.
        baseline = changes.read_saved_baseline(places, "the folder")
        if state.foreach_words and not baseline.exists:
            raise UsageError(f"the command has deleted {BASELINE}, so nothing more is saved.")
        if state.foreach_words and not _save(places, state, job_token):
            return
        if state.is_alert:
            new = read_snapshot(state.snapshot)
            state.closing_report += summary.what_is_left(compare_with_baseline(baseline, new))
        if baseline.exists:
            _report_status(status_of(baseline, state.max_age, is_running=False), state)


def _save(places: Places, state: State, job_token: str) -> bool:
    caller = runner.find_caller()
    message = ownership.commit_message("Save what is done", caller, ownership.owner_for(caller))
    try:
        ref = FolderRef(state.ref, caller.repository, job_token, places, waits.WAITS.last_save)
        ref.save(state.saved_commit, message)
    except FolderError as error:
        state.errors.insert(0, f"{error} The next run repeats the work of this one.")
        state.done = []
        return False
    console.say(f"saved the folder in {state.ref}")
    return True


def _report_status(status: Status, state: State) -> None:
    for line in status_table.status_lines(status, is_quiet=False):
        console.write(f"iris-batch: {line}")
    state.closing_report += summary.what_status_says(status)
    if not state.is_alert:
        return
    if not status.is_ok:
        sentences = " ".join(status_table.sentences_of(status))
        state.errors.append(f"{sentences} The summary says what is behind, and why.")
    for row in status_table.rows_of(status):
        error = state.repository_errors.get(row.github_id)
        if error is None and row.is_overdue:
            error = _error_for(row)
        if error:
            snooze = f"snooze {row.known.present_name} --for 14d"
            state.repository_errors[row.github_id] = f"{error} To silence it, request `{snooze}`."


def _error_for(row: RepositoryStatus) -> str:
    unknown = row.known.findings.unknown
    if unknown in (MISSING, HELD_BACK):
        remedy = "Check what the login can see."
    elif unknown:
        remedy = REASONS.get(unknown, REASONS["unknown"]).advice
    elif row.was_included:
        remedy = "Start more runs, or raise --jobs or --budget in the input options."
    else:
        remedy = "Include it again, or request `forget` for it."
    name, behind = row.known.present_name, status_table.time_behind(row)
    return f"{name} is {behind} behind: {status_table.why_behind(row)}. {remedy}"
