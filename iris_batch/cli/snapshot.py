"""`iris-batch snapshot`: runs a cycle, and prints its records.

However the cycle ends, these steps follow in this order, so that nothing slow or broken can keep
the last record from being written:

1. `Cycle.run` turns the end, or the error, into a `CycleResult`.
2. `_snapshot` hands the last record to stdout's `Outlet`, which never blocks.
3. `Cycle.close` ends the worker processes, within a time limit.
4. `logged_in` revokes an App's token.
5. `_wait_for_stdout` waits until every line has been read.
6. `verdict.judge` chooses the status, and `run` writes the closing line and the files for scripts.
7. `run_and_exit` in main.py flushes stderr and exits, with a signal's status if one came.
"""

import contextlib
import os
from argparse import Namespace
from dataclasses import dataclass
from pathlib import Path

from iris_batch import waits
from iris_batch.clock import Clock, time_limit
from iris_batch.errors import (
    CutShort,
    ErrorKind,
    OutputError,
    UsageError,
    deadline_message,
    explain,
    kind_of,
    traceback_of,
)
from iris_batch.model import Digested, Notice, Progress
from iris_batch.output import console
from iris_batch.output.outlet import outlet
from iris_batch.output.progress import ProgressDisplay
from iris_batch.process.interruption import Interruption
from iris_batch.settings.environment import choose_organization
from iris_batch.settings.load import Settings, load_settings
from iris_batch.settings.server import refuse_owner_in_url
from iris_batch.snapshot import verdict
from iris_batch.snapshot.records import CycleResult, failures_record, repository_record
from iris_batch.snapshot.verdict import Verdict
from iris_batch.text import json_line


@dataclass(frozen=True)
class _Printer:
    """Listens to the cycle, and prints its records and its progress."""

    display: ProgressDisplay
    interruption: Interruption

    def digested(self, organization: str, read: Digested) -> None:
        outlet(1).write(json_line(repository_record(organization, read)))

    def notice(self, notice: Notice) -> None:
        console.notify(notice)

    def tick(self, progress: Progress) -> None:
        self.display.update(progress)
        self.interruption.raise_if_happened()
        outlet(1).raise_if_closed()
        outlet(1).flush()


def run(arguments: Namespace, interruption: Interruption) -> int:
    try:
        result = _snapshot(arguments, interruption)
    except Exception as error:
        _write_for_scripts(arguments, explain(error), kind_of(error))
        raise
    _write_for_scripts(arguments, result.closing_line, result.error_kind)
    if result.status:
        console.error(result.closing_line)
    elif result.has_failures and arguments.quiet and not arguments.no_failure_warnings:
        console.warn(result.closing_line)
    else:
        console.say(result.closing_line)
    return result.status


def _snapshot(arguments: Namespace, interruption: Interruption) -> Verdict:
    # --config may name a pipe that never ends. An earlier signal is left for the last record.
    with interruption.raise_on_signal(include_pending=False):
        organization = choose_organization(arguments.organization, os.environ)
        settings = load_settings(vars(arguments), os.environ)
    refuse_owner_in_url(settings.github_url, organization)
    for warning in settings.filters.warnings():
        console.warn(warning)
    clock = Clock()
    display = ProgressDisplay(organization, False if arguments.quiet else settings.progress)
    with contextlib.ExitStack() as teardown:
        try:
            printer = _Printer(display, interruption)
            result = _run_cycle(organization, settings, clock, printer, teardown)
        except (UsageError, ModuleNotFoundError, BrokenPipeError, OutputError):
            raise
        except (Exception, CutShort) as error:  # Whatever else happens, there is a last record.
            result = _result_without_cycle(organization, settings, clock, error)
        last = failures_record(result)
        outlet(1).write(json_line(last))
    if not _wait_for_stdout(settings.deadline, clock, interruption):
        lost = outlet(1).pending_lines()
        text = f"the output is cut off: {lost} lines are lost, as stdout was not read in time"
        return Verdict(1, text, "other")
    console.show_traceback(result.traceback)
    warnings = [] if arguments.no_failure_warnings else verdict.warnings_of_failed_reads(last)
    for warning in [*warnings, *verdict.warnings_of_listing(last)]:
        console.warn(warning)
    return verdict.judge(last, settings.max_failures, result.error_kind)


def _run_cycle(
    organization: str,
    settings: Settings,
    clock: Clock,
    printer: _Printer,
    teardown: contextlib.ExitStack,
) -> CycleResult:
    """Logs in and runs the cycle. What must wait until after the last record goes to `teardown`."""
    # Imported here, so that there is a last record even if an import runs out of memory.
    from iris_batch.cycle.loop import Cycle
    from iris_batch.github.connection import logged_in
    from iris_batch.github.listing import Listing

    seconds_left = settings.deadline - clock.now()
    with (
        printer.interruption.raise_on_signal(),
        time_limit(seconds_left, deadline_message(settings.deadline)),
    ):
        access = teardown.enter_context(logged_in(organization, settings, clock, waits.WAITS))
    login_time = clock.now()
    listing = Listing(
        organization=organization,
        settings=settings,
        access=access,
        clock=clock,
        waits=waits.WAITS,
        login_time=login_time,
    )
    cycle = Cycle(
        organization=organization,
        source=listing,
        listener=printer,
        settings=settings,
        access=access,
        clock=clock,
        waits=waits.WAITS,
        login_time=login_time,
    )
    teardown.callback(cycle.close)
    with printer.display:
        return cycle.run()


def _result_without_cycle(
    organization: str, settings: Settings, clock: Clock, error: BaseException
) -> CycleResult:
    return CycleResult(
        organization=organization,
        filters=settings.filters,
        reader=settings.reader,
        parallelism=settings.parallelism,
        started_at=clock.started_at,
        seconds=clock.now(),
        error=console.one_line(explain(error)),
        error_kind=kind_of(error),
        traceback=traceback_of(error),
    )


def _wait_for_stdout(deadline: float, clock: Clock, interruption: Interruption) -> bool:
    """Returns whether stdout has taken every line. Only a signal ends the wait before that."""
    stdout = outlet(1)
    explain_at: float | None = clock.now() + waits.WAITS.before_explaining
    while not stdout.flush(0.1):
        if explain_at is not None and clock.now() > explain_at:
            console.say("waiting for stdout to be read")
            explain_at = None
        if interruption.has_happened():
            return stdout.flush_before_exit()
        if clock.now() > deadline:  # A larger pipe may take the rest, so that the process can end.
            return stdout.flush_before_exit() or stdout.drain(interruption.has_happened)
    return True


def _write_for_scripts(arguments: Namespace, closing_line: str, error_kind: ErrorKind) -> None:
    for flag, path, text in (
        ("--verdict", arguments.verdict, closing_line),
        ("--error-kind", arguments.error_kind, error_kind),
    ):
        try:
            if path:
                Path(path).write_text(console.one_line(text) + "\n", encoding="utf-8")
        except OSError as error:
            console.warn(f"cannot write {path}: {error.strerror}. Check {flag}.")
