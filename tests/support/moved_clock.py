"""Moves the clock of iris-batch. As a program, it is `quick` with the variable MOVED_SECONDS."""

import datetime
import os

from tests.support import quick
from tests.support.package import import_every_module

_REAL = datetime.datetime


class MovedClock(_REAL):
    moved_by = datetime.timedelta()

    @classmethod
    def now(cls, tz=None):
        return _REAL.now(tz) + cls.moved_by


def install(set_attribute=setattr):
    """Puts MovedClock in the place of `datetime` in every module of the package."""
    for module in import_every_module():
        if getattr(module, "datetime", None) is _REAL:
            set_attribute(module, "datetime", MovedClock)


if __name__ == "__main__":
    MovedClock.moved_by = datetime.timedelta(seconds=float(os.environ["MOVED_SECONDS"]))
    install()
    quick.main()
