"""Commands for `foreach` that a shell cannot express: `python commands.py FUNCTION [WORD...]`."""

import json
import os
import sys


def print_environment():
    print(json.dumps(dict(os.environ)))


def print_how_it_was_started(*arguments):
    leads_session = os.getsid(0) == os.getpid()
    print(list(arguments), repr(sys.stdin.read()), leads_session, os.getcwd())


def print_every_byte():
    sys.stdout.buffer.write(bytes(range(256)) * 2000)
    sys.stderr.buffer.write(b"::error::\x1b[0m\xff and no line end")


def print_what_a_terminal_must_not_get_and_fail():
    sys.stdout.buffer.write(b"line\n" * 20 + b"\x1b[2J\x07\xff\r::error::x ##[error]\n")
    sys.stdout.buffer.write(os.environb[b"GH_TOKEN"] + b"\n" + b"x" * 500_000)
    sys.exit(1)


def leave_what_is_hard_to_delete():
    os.symlink(os.environ["START_DIR"], "link")
    os.makedirs("closed/inner")
    os.chmod("closed", 0)
    for _ in range(1100):
        os.mkdir("d")
        os.chdir("d")


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
