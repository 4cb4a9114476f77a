"""`iris-batch recover`."""

from argparse import Namespace

from iris_batch.baseline.update import DAMAGED_ENDING, set_aside_if_damaged
from iris_batch.output import console


def run(arguments: Namespace) -> int:
    if problem := set_aside_if_damaged(arguments.baseline):
        console.warn(
            f"{problem}. It was refused, and its name now ends in {DAMAGED_ENDING}. "
            "What follows is a first run, in which every repository is added and none is removed"
        )
    return 0
