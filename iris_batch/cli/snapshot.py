"""`iris-batch snapshot`: prints a cycle, and judges how it went."""

import contextlib
import math
import os
from argparse import Namespace
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from iris_batch.cli.console import inert, say
from iris_batch.cli.interruption import Interruption
from iris_batch.cli.outlet import OutputError, outlet
from iris_batch.cli.progress import Progress
from iris_batch.errors import CutShort, UsageError, deadline_passed, explain
from iris_batch.model import Digested, Notice
from iris_batch.reasons import NO_CONTENTS, advice
from iris_batch.retry import time_limit
from iris_batch.settings.load import choose_organization, load_settings, refuse_owner_in_url
from iris_batch.snapshot.records import Record, Tally, failures_record, repository_record
from iris_batch.text import json_line


def run(arguments: Namespace, interruption: Interruption) -> int:
    try:
        status, closing_line = _snapshot(arguments, interruption)
    except Exception as error:
        _keep_verdict(arguments.verdict, explain(error))
        raise
    _keep_verdict(arguments.verdict, closing_line)
    say(closing_line)
    return status


def _keep_verdict(path: str | None, text: str) -> None:
    try:
        if path:
            Path(path).write_text(inert(text) + "\n", encoding="utf-8")
    except OSError as error:
        say(f"warning: cannot write {path}: {error.strerror}. Check --verdict.")


def _snapshot(arguments: Namespace, interruption: Interruption) -> tuple[int, str]:
    with interruption.at_once(past_too=False):  # --config may name a pipe.
        organization = choose_organization(arguments.organization, os.environ)
        tally = Tally(organization, load_settings(vars(arguments), os.environ))
    refuse_owner_in_url(tally.settings.github_url, organization)
    stdout = outlet(1)
    with contextlib.ExitStack() as teardown:
        try:
            _cycle(tally, interruption, teardown)
        except (UsageError, ModuleNotFoundError, BrokenPipeError, OutputError):
            raise
        except (Exception, CutShort) as error:  # Whatever else happens, there is a last record.
            tally.error = inert(explain(error))
        stdout.write(json_line(last := failures_record(tally)))
    if not _deliver(tally, interruption):
        lost = stdout.pending_lines()
        return 1, f"the output is cut off: {lost} lines are lost, as stdout was not read in time"
    for warning in _warnings(last):
        say(warning)
    status, verdict = _judge(last, tally.settings.max_failures)
    return status, _summary(last, verdict)


def _cycle(tally: Tally, interruption: Interruption, teardown: contextlib.ExitStack) -> None:
    # Imported here, so that memory which is refused to an import is in the last record too.
    from iris_batch.cli.clients import logged_in, look_for_anchor
    from iris_batch.cycle.loop import Cycle
    from iris_batch.github.listing import Listing

    stdout, deadline = outlet(1), tally.settings.deadline
    with interruption.at_once(), time_limit(deadline - tally.clock(), deadline_passed(deadline)):
        settings = teardown.enter_context(logged_in(tally.organization, tally.settings))
    # A token's age counts from the login.
    fresh = tuple(tally.clock() + age for age in settings.waits.fresh_token)
    tally.settings = settings = replace(settings, waits=replace(settings.waits, fresh_token=fresh))
    cycle = Cycle(Listing(tally.organization, settings, tally.began), tally)
    teardown.callback(cycle.close)
    look_for_anchor(settings)  # After the fork, since it starts a thread.
    with (
        contextlib.closing(Progress(tally)) as progress,
        contextlib.closing(cycle.run(interruption.cause)) as outputs,
    ):
        for output in outputs:
            if isinstance(output, Notice):
                progress.say(output.text)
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
            say("waiting for stdout to be read")
            moment = math.inf
        if interruption.cause() or tally.clock() > settings.deadline:
            return stdout.leave() or (not interruption.cause() and stdout.drain(interruption.cause))
    return True


def _judge(last: Record, max_failures: int | None) -> tuple[int, str]:
    if not last["complete"]:
        return 1, f"incomplete: {last['error']}"
    if last["failed"] and not last["digested"]:
        reason, detail = (last["failures"][0][key] for key in ("reason", "detail"))
        return 1, f"every read failed, the first with: {detail} - {advice(reason, detail)}"
    if max_failures is not None and last["failed"] > max_failures:
        return 3, f"complete, but with more failures than --max-failures {max_failures}"
    return 0, "complete"


def _warnings(last: Record) -> Iterator[str]:
    if lacking := sum(NO_CONTENTS in failure["detail"] for failure in last["failures"]):
        yield f"warning: the token lacks the permission Contents: read for {lacking} of the listed"
    if not last["complete"]:
        return
    if last["listed"] != last["expected"]:
        yield f"warning: GitHub counts {last['expected']} repositories but listed {last['listed']}"
    elif not last["listed"]:
        yield f"warning: {last['organization']} is empty: no repositories that this token can see"
    if last["listed"] and last["excluded"] == last["listed"]:
        yield "warning: the filters leave out every repository"


def _summary(last: Record, verdict: str) -> str:
    reasons = Counter(failure["reason"] for failure in last["failures"]).most_common()
    by_reason = f" ({', '.join(f'{count} {reason}' for reason, count in reasons)})" * bool(reasons)
    return (
        f"{last['organization']}: {last['listed']} listed, {last['digested']} digested, "
        f"{last['excluded']} excluded, {last['failed']} failed{by_reason} "
        f"in {last['seconds']} s; {verdict}"
    )
