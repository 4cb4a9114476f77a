"""`iris-batch diff`."""

import gc
from argparse import Namespace

from iris_batch.cli.console import say
from iris_batch.cli.outlet import print_all
from iris_batch.errors import UsageError
from iris_batch.snapshot import diff
from iris_batch.snapshot.file import read_snapshot
from iris_batch.text import json_line


def run(arguments: Namespace) -> int:
    if arguments.old == arguments.new == "-":
        raise UsageError("only one snapshot can come from stdin: name a file for the other.")
    gc.disable()  # Records hold no cycles, and looking for some would take a fifth of the time.
    old, new = read_snapshot(arguments.old), read_snapshot(arguments.new)
    changes = diff.compare(old, new)
    for start in range(0, len(changes), 1000):
        print_all("".join(map(json_line, changes[start : start + 1000])))
    for snapshot, other in ((old, new), (new, old)):
        if doubt := diff.doubt(snapshot, other):
            say(f"warning: what is missing from {snapshot.source} is unknown, because {doubt}")
    say(diff.summarize(changes))
    return 1 if changes and arguments.exit_code else 0
