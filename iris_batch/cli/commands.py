"""The four commands. Each imports only what it needs: the offline ones never load requests."""

import gc
import os
import shutil
import signal
import sys
from argparse import Namespace

from iris_batch.cli.console import say
from iris_batch.cli.interruption import Interruption
from iris_batch.cli.outlet import Outlet
from iris_batch.errors import UsageError
from iris_batch.retry import Waits
from iris_batch.settings.load import Settings, choose_organization, load_settings
from iris_batch.snapshot import diff, report
from iris_batch.snapshot.file import read_snapshot
from iris_batch.text import json_line


def run_snapshot(arguments: Namespace, waits: Waits) -> int:
    organization = choose_organization(arguments.organization, os.environ)
    settings = load_settings(vars(arguments), os.environ)
    if not settings.token:
        raise UsageError("no token: set GH_TOKEN to one that can read the repositories' contents.")
    interruption = Interruption()  # Before the slow imports: from here, a signal gets a record.
    _prepare_clients(settings)
    from iris_batch.cli.snapshot import print_snapshot

    return print_snapshot(organization, settings, waits, interruption)


def run_digest(arguments: Namespace, waits: Waits) -> int:
    settings = load_settings(vars(arguments), os.environ)
    _prepare_clients(settings)
    from iris_batch.cli.digest import read_digest

    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    _print(read_digest(arguments.remote, settings, waits, say) + "\n")
    return 0


def run_diff(arguments: Namespace, _waits: Waits) -> int:
    if arguments.old == arguments.new == "-":
        raise UsageError("only one snapshot can come from stdin: name a file for the other.")
    gc.disable()  # Records hold no cycles, and looking for some would take a fifth of the time.
    old, new = read_snapshot(arguments.old), read_snapshot(arguments.new)
    changes = diff.compare(old, new)
    for start in range(0, len(changes), 1000):
        _print("".join(map(json_line, changes[start : start + 1000])))
    for snapshot, other in ((old, new), (new, old)):
        if doubt := diff.doubt(snapshot, other):
            say(f"warning: what is missing from {snapshot.source} is unknown, because {doubt}")
    say(diff.summarize(changes))
    return 1 if changes and arguments.exit_code else 0


def run_report(arguments: Namespace, _waits: Waits) -> int:
    _print(report.render(read_snapshot(arguments.snapshot)))
    return 0


COMMANDS = {"snapshot": run_snapshot, "digest": run_digest, "diff": run_diff, "report": run_report}


def _prepare_clients(settings: Settings) -> None:
    if not shutil.which("git"):
        raise UsageError("git is not on the PATH: install it, at best version 2.46 or newer.")
    from iris_batch.network import tls_context

    tls_context(settings.ca_bundle)  # A bad bundle is refused before any request.


def _print(text: str) -> None:
    stdout = Outlet(1)
    stdout.write(text)
    stdout.drain()
