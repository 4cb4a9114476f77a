"""`iris-batch report`."""

from argparse import Namespace

from iris_batch.cli.outlet import print_all
from iris_batch.snapshot.file import read_snapshot
from iris_batch.snapshot.report import render


def run(arguments: Namespace) -> int:
    print_all(render(read_snapshot(arguments.snapshot)))
    return 0
