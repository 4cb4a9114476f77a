"""Leaves out work that the program would repeat in every test, with the same result each time.

The tests' own process and the preloaded program take these shortcuts. A program that is started
anew does all of the work.
"""

import functools

import jwt.algorithms

from iris_batch.cli import arguments
from iris_batch.settings.file import read_defaults


def take_shortcuts():
    build = arguments.build_parser
    parsers = {repr(defaults): build(defaults) for defaults in ({}, read_defaults())}
    arguments.build_parser = lambda defaults: parsers.get(repr(defaults)) or build(defaults)
    for line in ("snapshot --timeout=1", "diff old new", "foreach --baseline file new --quiet"):
        parsers["{}"].parse_args(line.split())  # argparse compiles its patterns at their first use.
    # For each signature, OpenSSL would test again whether the key is made of primes.
    jwt.algorithms.load_pem_private_key = functools.partial(
        jwt.algorithms.load_pem_private_key, unsafe_skip_rsa_key_validation=True
    )
