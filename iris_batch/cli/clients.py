"""What git and requests need from the machine, checked before any request."""

import shutil

from iris_batch.errors import UsageError
from iris_batch.network.session import tls_context
from iris_batch.settings.load import Settings


def check_clients(settings: Settings) -> None:
    if not shutil.which("git"):
        raise UsageError("git is not on the PATH: install it, at best version 2.46 or newer.")
    tls_context(settings.ca_bundle)
