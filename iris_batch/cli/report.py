"""`iris-batch report`."""

from argparse import Namespace

from iris_batch.baseline.file import read_baseline
from iris_batch.changes.comparison import compare_with_baseline, for_display
from iris_batch.output.outlet import print_all
from iris_batch.snapshot import report as snapshot_report
from iris_batch.snapshot.file import read_snapshot
from iris_batch.snapshot.lines import refuse_two_stdins
from iris_batch.views import report as changes_report


def run(arguments: Namespace) -> int:
    refuse_two_stdins([arguments.snapshot, arguments.baseline])
    snapshot = read_snapshot(arguments.snapshot)
    if arguments.baseline is None:
        text = snapshot_report.render(snapshot)
    else:
        comparison = compare_with_baseline(read_baseline(arguments.baseline), snapshot)
        text = changes_report.render(for_display(comparison, arguments.max_removals))
    print_all([text])
    return 0
