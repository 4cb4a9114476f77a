"""`iris-batch snapshot`: prints a cycle, and judges how it went."""

import contextlib
import math
import os
from argparse import Namespace
from dataclasses import replace
from pathlib import Path

from iris_batch.cli import console, verdict
from iris_batch.cli.interruption import Interruption
from iris_batch.cli.outlet import OutputError, outlet
from iris_batch.cli.progress import Progress
from iris_batch.cli.verdict import Verdict
from iris_batch.errors import CutShort, ErrorKind, UsageError, deadline_message, explain, kind_of
from iris_batch.model import Digested, Notice
from iris_batch.retry import time_limit
from iris_batch.settings.load import choose_organization, load_settings, refuse_owner_in_url
from iris_batch.snapshot.records import Tally, failures_record, repository_record
from iris_batch.text import json_line


def run(arguments: Namespace, interruption: Interruption) -> int:
    try:
        result = _snapshot(arguments, interruption)
    except Exception as error:
        _write_for_scripts(arguments, explain(error), kind_of(error))
        raise
    _write_for_scripts(arguments, result.closing_line, result.error_kind)
    if result.status:
        console.error(result.closing_line)
    elif result.has_failures and arguments.quiet:
        console.warn(result.closing_line)
    else:
        console.say(result.closing_line)
    return result.status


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


def _snapshot(arguments: Namespace, interruption: Interruption) -> Verdict:
    with interruption.raise_on_signal(include_pending=False):  # --config may name a pipe.
        organization = choose_organization(arguments.organization, os.environ)
        tally = Tally(organization, load_settings(vars(arguments), os.environ))
    refuse_owner_in_url(tally.settings.github_url, organization)
    stdout = outlet(1)
    with contextlib.ExitStack() as teardown:
        try:
            _cycle(tally, interruption, teardown, arguments.quiet)
        except (UsageError, ModuleNotFoundError, BrokenPipeError, OutputError):
            raise
        except (Exception, CutShort) as error:  # Whatever else happens, there is a last record.
            tally.error = console.one_line(explain(error))
        stdout.write(json_line(last := failures_record(tally)))
    if not _deliver(tally, interruption):
        lost = stdout.pending_lines()
        text = f"the output is cut off: {lost} lines are lost, as stdout was not read in time"
        return Verdict(1, text, "other")
    for warning in verdict.warnings(last):
        console.warn(warning)
    return verdict.judge(last, tally.settings.max_failures, "other")


def _cycle(
    tally: Tally, interruption: Interruption, teardown: contextlib.ExitStack, is_quiet: bool
) -> None:
    # Imported here, so that memory which is refused to an import is in the last record too.
    from iris_batch.cli.clients import logged_in, look_for_anchor
    from iris_batch.cycle.loop import Cycle
    from iris_batch.github.listing import Listing

    stdout, deadline = outlet(1), tally.settings.deadline
    with (
        interruption.raise_on_signal(),
        time_limit(deadline - tally.clock(), deadline_message(deadline)),
    ):
        settings = teardown.enter_context(logged_in(tally.organization, tally.settings))
    # A token's age counts from the login.
    fresh = tuple(tally.clock() + age for age in settings.waits.fresh_token)
    tally.settings = settings = replace(settings, waits=replace(settings.waits, fresh_token=fresh))
    cycle = Cycle(Listing(tally.organization, settings, tally.began), tally)
    teardown.callback(cycle.close)
    look_for_anchor(settings)  # After the fork, since it starts a thread.
    with (
        contextlib.closing(Progress(tally, is_quiet)) as progress,
        contextlib.closing(cycle.run(interruption.cause)) as outputs,
    ):
        for output in outputs:
            if isinstance(output, Notice):
                progress.notify(output)
            elif isinstance(output, Digested):
                progress.make_way_for_record()
                stdout.write(json_line(repository_record(tally.organization, output)))
            else:
                stdout.raise_if_closed()
                stdout.flush()
                progress.show()


def _deliver(tally: Tally, interruption: Interruption) -> bool:
    """Only a signal makes us leave lines behind. At the deadline, the pipe may keep them for us."""
    stdout, settings = outlet(1), tally.settings
    moment = tally.clock() + settings.waits.moment
    while not stdout.flush(0.1):
        if tally.clock() > moment:
            console.say("waiting for stdout to be read")
            moment = math.inf
        if interruption.cause() or tally.clock() > settings.deadline:
            return stdout.flush_before_exit() or (
                not interruption.cause() and stdout.drain(interruption.has_happened)
            )
    return True
