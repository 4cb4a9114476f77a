"""The commands, and all that they print."""

from iris_batch.cli.main import run

__all__ = ["run"]  # Installed scripts call it by this name.
