"""The commands, their flags and their help."""

import argparse
from typing import Any, NoReturn

from iris_batch import __version__
from iris_batch.errors import UsageError

_EXAMPLES = """\
examples:
  iris-batch snapshot acme > today.jsonl
  iris-batch diff --baseline baseline.jsonl today.jsonl --update
  iris-batch report today.jsonl
"""

_SNAPSHOT = """\
The token is the first of: GH_TOKEN or GITHUB_TOKEN; GH_ENTERPRISE_TOKEN; one
minted for IRIS_WORKER_APP_ID with IRIS_WORKER_APP_KEY_FILE; gh's login for the
server. A flag beats the environment, which beats --config FILE, which beats
the defaults.

examples:
  iris-batch snapshot acme > today.jsonl
  iris-batch snapshot acme --no-archived --exclude 'sandbox-*' > active.jsonl
  iris-batch snapshot acme --github-url https://git.example.com | census

exit status:
  0  complete, even with failed repositories
  1  not complete, or every read failed
  2  wrong usage or setting
  3  complete, with more failures than --max-failures
  129, 130, 143, 141  SIGHUP, SIGINT, SIGTERM, stdout closed
"""

_DIFF = """\
A repository is added, changed, renamed, removed, or unknown where the files
cannot tell. The counts and the size to clone go to stderr.

A baseline keeps each repository's last known digest, so a change that a
failed read hides is reported on the next night. A missing FILE is a first run.

examples:
  iris-batch diff --baseline baseline.jsonl today.jsonl --update --format table
  iris-batch diff --baseline baseline.jsonl today.jsonl --format urls
  iris-batch diff yesterday.jsonl today.jsonl
"""

_REPORT = """\
examples:
  iris-batch report today.jsonl --baseline baseline.jsonl
  iris-batch snapshot acme | iris-batch report - > report.md
"""

_DIGEST = """\
The token in GH_TOKEN or GITHUB_TOKEN goes only to the --github-url server.

examples:
  iris-batch digest https://github.com/acme/api.git
  iris-batch digest ../mirrors/api.git
"""


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        # No abbreviations: a new flag must not break a command line that works today.
        formatter = argparse.RawDescriptionHelpFormatter
        super().__init__(allow_abbrev=False, formatter_class=formatter, **options)

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}. See {self.prog} --help.")


def build_parser(defaults: dict[str, object]) -> argparse.ArgumentParser:
    """`defaults` are for the help alone: a flag that is not given stays None."""
    about = "Digest the branch heads of an organization's repositories, without cloning."
    parser = _Parser(prog="iris-batch", description=about, epilog=_EXAMPLES)
    parser.add_argument("--version", action="version", version=f"iris-batch {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str, epilog: str) -> argparse.ArgumentParser:
        description = f"{summary[0].upper()}{summary[1:]}."
        return commands.add_parser(name, help=summary, description=description, epilog=epilog)

    snapshot = command("snapshot", "print every repository's digest as JSONL", _SNAPSHOT)
    snapshot.add_argument(
        "organization",
        nargs="?",
        default="",
        metavar="ORGANIZATION",
        help="default: IRIS_ORGANIZATION, then GITHUB_REPOSITORY_OWNER",
    )
    _add_read_flags(snapshot, defaults)
    _add_cycle_flags(snapshot, defaults)

    _add_diff_arguments(command("diff", "print what changed, offline", _DIFF))

    report = command("report", "print a snapshot as Markdown, for people", _REPORT)
    report.add_argument("snapshot", metavar="SNAPSHOT", help="a snapshot, or - for stdin")
    report.add_argument("--baseline", metavar="FILE", help="open with what changed since this")

    digest = command("digest", "print one remote's digest", _DIGEST)
    digest.add_argument("remote", metavar="URL_OR_PATH", help="a git remote")
    _add_read_flags(digest, defaults)
    return parser


def _add_diff_arguments(diff: argparse.ArgumentParser) -> None:
    diff.usage = (
        "%(prog)s OLD NEW [--format F] [--exit-code]\n"
        "       %(prog)s --baseline FILE NEW [--update] [--format F] [--exit-code]"
    )
    # Not nargs="?", with which no flag could stand between the files.
    diff.add_argument("first", metavar="OLD", help="a snapshot, or - for stdin").required = False
    diff.add_argument(
        "second", metavar="NEW", help="a later snapshot, or - for stdin"
    ).required = False
    diff.add_argument("--baseline", metavar="FILE", help="compare with this, in place of OLD")
    diff.add_argument("--update", action="store_true", help="then take NEW into the baseline")
    diff.add_argument(
        "--format",
        metavar="F",
        choices=("jsonl", "table", "urls", "summary"),
        help="jsonl (default), table for people, urls to clone, or summary",
    )
    diff.add_argument("--exit-code", action="store_true", help="exit with 1 if there is a change")


def _add_values(group: Any, defaults: dict[str, object], *flags: tuple[str, str, str]) -> None:
    for flag, metavar, meaning in flags:
        default = defaults.get(flag[2:].replace("-", "_"))
        shown = "" if default is None else f" (default: {str(default).removesuffix('.0')})"
        group.add_argument(flag, metavar=metavar, help=meaning + shown)


def _add_read_flags(parser: argparse.ArgumentParser, defaults: dict[str, object]) -> None:
    _add_values(
        parser.add_argument_group("reading"),
        defaults,
        ("--config", "FILE", "a YAML file of settings"),
        ("--github-url", "URL", "the server"),
        ("--ca-bundle", "FILE", "the certificate authorities to trust"),
        ("--reader", "git|http", "http is faster, and is checked against git"),
        ("--timeout", "SECONDS", "for one attempt"),
        ("--attempts", "N", "for one repository"),
    )


def _add_cycle_flags(parser: argparse.ArgumentParser, defaults: dict[str, object]) -> None:
    switch = argparse.BooleanOptionalAction
    cycle = parser.add_argument_group("the cycle")
    _add_values(
        cycle,
        defaults,
        ("--graphql-url", "URL", "the API, if it does not follow from --github-url"),
        ("--parallelism", "N", "reads in flight"),
        ("--fallback-parallelism", "N", "the limit once a read is throttled"),
        ("--deadline", "SECONDS", "for the whole cycle"),
        ("--patience", "SECONDS", "for one unbroken pause, while the server is in trouble"),
        ("--max-failures", "N", "exit with 3 if more repositories fail"),
        ("--verdict", "FILE", "also write the closing line, or the error, to this file"),
    )
    cycle.add_argument("--progress", action=switch, help="a bar even off a terminal, or nothing")
    filters = parser.add_argument_group("filters")
    filters.add_argument("--archived", action=switch, help="read archived repositories, or not")
    filters.add_argument("--forks", action=switch, help="read forks, or not")
    for flag, meaning in (
        ("--include", "read only these names"),
        ("--exclude", "skip these names"),
    ):
        filters.add_argument(
            flag, action="append", metavar="GLOB", help=f"{meaning}; repeatable, in any letter case"
        )
