"""The errors that reach the user. Each message names the cause and the remedy."""


class IrisError(Exception):
    status = 1


class UsageError(IrisError):
    """A wrong argument, setting or input file."""

    status = 2
