"""`iris-batch snapshot`: prints a cycle, and judges how it went."""

import contextlib
import os
from argparse import Namespace
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from iris_batch.cli.console import Console, inert, say
from iris_batch.cli.interruption import Interruption
from iris_batch.cli.outlet import Outlet
from iris_batch.errors import IrisError, UsageError
from iris_batch.model import Digested, Notice
from iris_batch.settings.load import choose_organization, load_settings
from iris_batch.snapshot.records import Record, Tally, failures_record, repository_record
from iris_batch.text import json_line


def run(arguments: Namespace) -> int:
    try:
        return _snapshot(arguments)
    except IrisError as error:
        _keep_verdict(arguments.verdict, str(error))
        raise


def _keep_verdict(path: str | None, text: str) -> None:
    try:
        if path:
            Path(path).write_text(inert(text) + "\n", encoding="utf-8")
    except OSError as error:
        say(f"warning: cannot write {path}: {error.strerror}. Check --verdict.")


def _snapshot(arguments: Namespace) -> int:
    organization = choose_organization(arguments.organization, os.environ)
    settings = load_settings(vars(arguments), os.environ)
    if not settings.token:
        raise UsageError("no token: set GH_TOKEN to one that can read the repositories' contents.")
    interruption = Interruption()  # Before the slow imports: from here, a signal gets a record.
    from iris_batch.cli.clients import check_clients
    from iris_batch.cycle.loop import Cycle
    from iris_batch.github.listing import Listing

    check_clients(settings)
    stdout, console = Outlet(1), Console(organization, settings.progress)
    tally = Tally(organization, settings)
    cycle = Cycle(Listing(organization, settings, tally.began), tally)
    with contextlib.closing(cycle), contextlib.closing(console):
        for output in cycle.run(interruption.cause):
            if isinstance(output, Notice):
                console.say(output.text)
            elif isinstance(output, Digested):
                console.make_way_for_record()
                stdout.write(json_line(repository_record(tally.organization, output)))
            else:
                stdout.raise_if_closed()
                stdout.flush()
                console.show(tally)
        console.show(tally, at_once=True)
        console.close()
        stdout.write(json_line(last := failures_record(tally)))
    stdout.drain(interruption.cause)
    status, verdict = _judge(last, settings.max_failures)
    _keep_verdict(arguments.verdict, _summary(last, verdict))
    for line in (*_warnings(last), _summary(last, verdict)):
        console.say(line)
    console.drain(interruption.cause)
    return interruption.status or status


def _judge(last: Record, max_failures: int | None) -> tuple[int, str]:
    if not last["complete"]:
        return 1, f"incomplete: {last['error']}"
    if last["failed"] and not last["digested"]:
        return 1, f"every read failed, the first with: {last['failures'][0]['detail']}"
    if max_failures is not None and last["failed"] > max_failures:
        return 3, f"complete, but with more failures than --max-failures {max_failures}"
    return 0, "complete"


def _warnings(last: Record) -> Iterator[str]:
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
