"""Refuses a package that is older than setup.cfg demands.

pip makes sure of the versions, but scripts/iris-cycle.sh can run on the system's own packages. An
old one may work in a wrong way: requests 2.31 would ignore --ca-bundle.
"""

import importlib
import re

from iris_batch.errors import UsageError

# By the module's name. A test keeps it equal to setup.cfg, which an installed copy does not have.
OLDEST = {"jwt": "2.8", "requests": "2.32.3", "tqdm": "4.66.3", "urllib3": "2.6", "yaml": "6.0"}

_REMEDY = "run `make install` or `pip install .`"


def require(module: str, remedy: str = _REMEDY) -> None:
    """Imports the module, so call it only where the module is about to be used."""
    version = str(getattr(importlib.import_module(module), "__version__", ""))
    found = _numbers(version)  # A copy that was built without its version has none.
    if found and found < _numbers(OLDEST[module]):
        raise UsageError(
            f"the Python module {module} has version {version}, "
            f"but {OLDEST[module]} or newer is needed: {remedy}"
        )


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)[:3]]
