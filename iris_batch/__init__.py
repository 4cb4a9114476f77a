"""Digest the branch heads of every repository in a GitHub organization, without cloning.

The interface is the command line and its records. Every module here is internal.
"""

__all__ = ["__version__"]

__version__ = "0.2.0"
