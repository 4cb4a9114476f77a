"""`iris-batch diff`."""

import os
from argparse import Namespace
from collections.abc import Callable, Iterable

from iris_batch.baseline.file import read_baseline
from iris_batch.baseline.record import Baseline
from iris_batch.baseline.update import say_waiting, updating_between_runs
from iris_batch.changes.comparison import (
    Comparison,
    compare_snapshots,
    compare_with_baseline,
    hold_back_removals,
    warnings_about_the_list,
)
from iris_batch.changes.recording import recording_snapshot
from iris_batch.errors import UsageError
from iris_batch.output import console, stdout_file
from iris_batch.output.outlet import print_all
from iris_batch.snapshot.file import Snapshot, read_snapshot
from iris_batch.snapshot.lines import refuse_two_stdins
from iris_batch.views import formats, wording
from iris_batch.views.table import table

_FORMATS: dict[str, Callable[[Comparison], Iterable[str]]] = {
    "jsonl": formats.jsonl,
    "table": table,
    "todo": formats.todo,
    "urls": formats.remote_urls,
    "summary": formats.summary,
}


def run(arguments: Namespace) -> int:
    old_path, new_path = _two_paths(arguments)
    stdout_file.end_torn_line()
    if arguments.update:
        comparison = _print_and_update(old_path, read_snapshot(new_path), arguments)
    else:
        comparison = _print(old_path, new_path, arguments)
    for warning in warnings_about_the_list(comparison):
        console.warn(warning)
    _print_closing_line(comparison, arguments)
    if arguments.update and comparison.held_back():
        return 1
    return 1 if comparison.changes and arguments.exit_code else 0


def _two_paths(arguments: Namespace) -> list[str]:
    given = (arguments.baseline, arguments.first, arguments.second)
    paths = [path for path in given if path is not None]
    if len(paths) != 2 or arguments.baseline == "":
        raise UsageError(
            "name OLD and NEW, or --baseline FILE and NEW. See iris-batch diff --help."
        )
    refuse_two_stdins(paths)
    if arguments.update and arguments.baseline is None:
        raise UsageError("--update needs a file to write: name it with --baseline FILE.")
    return paths


def _print(old_path: str, new_path: str, arguments: Namespace) -> Comparison:
    if arguments.baseline is None:
        comparison = compare_snapshots(read_snapshot(old_path), read_snapshot(new_path))
    else:
        comparison = compare_with_baseline(read_baseline(old_path), read_snapshot(new_path))
        _say_if_first_run(comparison.old)
    if arguments.max_removals is not None:
        comparison = hold_back_removals(comparison, arguments.max_removals)
    print_all(_lines(comparison, arguments))
    for warning in comparison.warnings:
        console.warn(warning)
    return comparison


def _print_and_update(path: str, new: Snapshot, arguments: Namespace) -> Comparison:
    """Prints the changes, and replaces the baseline only once the last line is safely out."""
    with recording_snapshot(
        updating_between_runs(path, on_wait=lambda: say_waiting(path)),
        new,
        max_removals=arguments.max_removals,
        is_done=lambda _: True,
        keeps_later_marks=False,  # Each marked repository is in the list that is printed now.
    ) as recording:
        _say_if_first_run(recording.comparison.old)
        print_all(_lines(recording.comparison, arguments))
        stdout_file.flush_to_disk()
    return recording.comparison


def _say_if_first_run(baseline: Baseline) -> None:
    if not baseline.recorded:
        cause = "no repository in the baseline" if baseline.exists else "no baseline at"
        console.say(
            f"{cause} {baseline.source}: this is a first run, so all that was read counts as added"
        )


def _lines(comparison: Comparison, arguments: Namespace) -> Iterable[str]:
    return _FORMATS[arguments.format or "jsonl"](comparison)


def _print_closing_line(comparison: Comparison, arguments: Namespace) -> None:
    line = wording.closing_line(comparison)
    if comparison.changes and not arguments.format and os.isatty(1):
        line += "; --format table is easier to read"
    if arguments.quiet and not comparison.new.has_digests:
        console.warn(line)  # Silence would look like a night without changes.
    else:
        console.say(line)
