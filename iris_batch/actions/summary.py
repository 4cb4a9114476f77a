"""Writes the run's summary and its annotations. Each list has a limit, to fit into 1 MiB."""

from collections.abc import Sequence

from iris_batch.actions import runner
from iris_batch.actions.state import State
from iris_batch.changes.comparison import Comparison
from iris_batch.snapshot.report import table
from iris_batch.text import LENGTH_WITH_NAMES, markdown
from iris_batch.views import status_table, wording
from iris_batch.views.status import Status

_MOST_ROWS = 50


def publish(state: State) -> None:
    errors = list(dict.fromkeys([*state.errors, *state.repository_errors.values()]))
    warnings = list(dict.fromkeys(state.warnings))
    runner.annotate("error", errors)
    runner.annotate("warning", warnings)

    title, *pending = state.pending_report or ["# Nothing was compared"]
    blocks = [title, *state.notes]
    blocks += _list("Why this run is red", errors)
    blocks += _list("Warnings", warnings)
    if state.done:
        blocks.append(f"## Done: {len(state.done)}")
        blocks += _table(["Repository", "Change", "Took"], state.done)
    if state.failed:
        blocks.append(f"## Failed: {len(state.failed)}")
        blocks += _table(["Repository", "Why"], state.failed)
    blocks += state.closing_report
    if pending and len(blocks) > 1:
        blocks.append("## What the run found at its start")
    runner.add_to_summary(blocks + pending)


def what_is_left(comparison: Comparison) -> list[str]:
    if not comparison.changes:
        return ["## Left: 0", "Nothing is pending."]
    rows = [[change.name, change.kind] for change in comparison.changes]
    sentence = f"{wording.closing_line(comparison)}."
    return [f"## Left: {len(rows)}", sentence, *_table(["Repository", "Change"], rows)]


def what_status_says(status: Status) -> list[str]:
    rows = [
        [row.known.present_name, status_table.time_behind(row), status_table.why_behind(row)]
        for row in status_table.rows_of(status)
    ]
    sentences = markdown(" ".join(status_table.sentences_of(status)), LENGTH_WITH_NAMES)
    return ["## Status", sentences, *_table(["Repository", "Behind", "Why"], rows)]


def _list(title: str, texts: Sequence[str]) -> list[str]:
    if not texts:
        return []
    items = [f"- {markdown(text, LENGTH_WITH_NAMES)}" for text in texts[:_MOST_ROWS]]
    return [f"## {title}", "\n".join(items), *_count_of_the_rest(texts)]


def _table(header: list[str], rows: list[list[str]]) -> list[str]:
    if not rows:
        return []
    return [table(header, rows[:_MOST_ROWS]), *_count_of_the_rest(rows)]


def _count_of_the_rest(items: Sequence[object]) -> list[str]:
    return [f"And {len(items) - _MOST_ROWS} more."] if len(items) > _MOST_ROWS else []
