"""`iris-batch status`."""

from argparse import Namespace

from iris_batch.baseline.file import is_foreach_running, read_baseline
from iris_batch.errors import UsageError
from iris_batch.output.outlet import print_all
from iris_batch.views.status import status_of
from iris_batch.views.status_records import status_records
from iris_batch.views.status_table import status_lines


def run(arguments: Namespace) -> int:
    path = arguments.baseline
    baseline = read_baseline(path)
    if not baseline.exists:
        raise UsageError(f"there is no baseline at {path}. Check the path, and that the job runs.")
    if baseline.is_snapshot:
        raise UsageError(f"{path} is a snapshot. Give --baseline the file that foreach updates.")
    status = status_of(baseline, arguments.max_age, is_running=is_foreach_running(path))
    if arguments.format == "jsonl":
        print_all(status_records(status))
    else:
        print_all(status_lines(status, is_quiet=arguments.quiet))
    return 0 if status.is_ok else 1
