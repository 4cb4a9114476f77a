"""`iris-batch status`."""

from argparse import Namespace

from iris_batch.baseline.file import is_foreach_running, read_baseline
from iris_batch.errors import UsageError
from iris_batch.output.outlet import print_all
from iris_batch.views.status import status_lines, status_of

_MOST_ROWS_WHEN_QUIET = 20


def run(arguments: Namespace) -> int:
    path = arguments.baseline
    baseline = read_baseline(path)
    if not baseline.exists:
        raise UsageError(f"there is no baseline at {path}. Check the path, and that the job runs.")
    if baseline.is_snapshot:
        raise UsageError(f"{path} is a snapshot. Give --baseline the file that foreach updates.")
    status = status_of(baseline, arguments.max_age, is_running=is_foreach_running(path))
    if status.is_alarm or not arguments.quiet:
        print_all(status_lines(status, _MOST_ROWS_WHEN_QUIET if arguments.quiet else None))
    return 1 if status.is_alarm else 0
