"""`iris-batch report`."""

from argparse import Namespace

from iris_batch.cli.interruption import Interruption
from iris_batch.cli.outlet import print_all
from iris_batch.errors import UsageError
from iris_batch.snapshot import changes_report, report
from iris_batch.snapshot.baseline import read_baseline
from iris_batch.snapshot.diff import compare_with_baseline
from iris_batch.snapshot.file import read_snapshot


def run(arguments: Namespace, interruption: Interruption) -> int:
    with interruption.at_once():
        return _report(arguments)


def _report(arguments: Namespace) -> int:
    if arguments.snapshot == arguments.baseline == "-":
        raise UsageError("only one side can come from stdin: name a file for the other.")
    snapshot, opening = read_snapshot(arguments.snapshot), ""
    if arguments.baseline is not None:
        baseline = read_baseline(arguments.baseline)
        opening = changes_report.render(compare_with_baseline(baseline.known, snapshot), baseline)
    print_all([opening, report.render(snapshot)])
    return 0
