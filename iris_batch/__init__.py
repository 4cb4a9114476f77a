"""Finds out which repositories of a GitHub organization changed, without cloning.

The interface is the command line and its records. Every module here is internal.
"""

__all__ = ["__version__"]

__version__ = "0.8.0"
