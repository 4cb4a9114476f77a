"""`iris-batch diff`."""

import contextlib
import gc
import os
from argparse import Namespace

from iris_batch.cli.console import say
from iris_batch.cli.interruption import Interruption
from iris_batch.cli.outlet import print_all
from iris_batch.cli.replacement import Replacement
from iris_batch.errors import UsageError
from iris_batch.snapshot import baseline, formats
from iris_batch.snapshot.diff import Comparison, compare_snapshots, compare_with_baseline
from iris_batch.snapshot.file import Snapshot, read_snapshot
from iris_batch.snapshot.lines import is_packed
from iris_batch.text import json_line


def run(arguments: Namespace, interruption: Interruption) -> int:
    with interruption.at_once():
        return _diff(arguments)


def _diff(arguments: Namespace) -> int:
    old, new = _paths(arguments)
    style = arguments.format or "jsonl"
    gc.disable()  # Records hold no cycles, and looking for some would take a fifth of the time.
    if arguments.update:
        comparison = _update(old, read_snapshot(new), style)
    else:
        if arguments.baseline is None:
            comparison = compare_snapshots(read_snapshot(old), read_snapshot(new))
        else:
            comparison = compare_with_baseline(_read_baseline(old).known, read_snapshot(new))
        print_all(formats.FORMATS[style](comparison))
    for warning in comparison.warnings:
        say(f"warning: {warning}")
    is_hard_to_read = comparison.changes and not arguments.format and os.isatty(1)
    say(
        formats.sentence(comparison)
        + ("; --format table is easier to read" if is_hard_to_read else "")
    )
    return 1 if comparison.changes and arguments.exit_code else 0


def _paths(arguments: Namespace) -> list[str]:
    paths = [p for p in (arguments.baseline, arguments.first, arguments.second) if p is not None]
    if len(paths) != 2 or arguments.baseline == "":
        raise UsageError(
            "name OLD and NEW, or --baseline FILE and NEW. See iris-batch diff --help."
        )
    if paths == ["-", "-"]:
        raise UsageError("only one side can come from stdin: name a file for the other.")
    if arguments.update and arguments.baseline in (None, "-"):
        raise UsageError("--update needs a file to write: name it with --baseline FILE.")
    if arguments.update and is_packed(arguments.baseline):
        raise UsageError("--update writes plain text: name a baseline that is not .gz or .zip.")
    return paths


def _read_baseline(path: str) -> baseline.Baseline:
    before = baseline.read_baseline(path)
    if before.origin == "nothing":
        say(f"no baseline at {path}: this is a first run, so all that was read counts as added")
    return before


def _update(path: str, new: Snapshot, style: str) -> Comparison:
    """Whatever can fail to be written is tried before the first line, and counts after the last."""
    with contextlib.closing(Replacement(path)) as replacement:
        before = _read_baseline(path)
        comparison = compare_with_baseline(before.known, new)
        replacement.write(map(json_line, baseline.records(baseline.take_in(before, comparison))))
        print_all(formats.FORMATS[style](comparison))
        with contextlib.suppress(OSError):  # In a file, the lines must outlast a power cut too.
            os.fsync(1)
        replacement.commit()
    return comparison
