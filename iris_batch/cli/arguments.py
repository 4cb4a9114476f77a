"""Defines the commands and their flags."""

import argparse
import math
import re
from argparse import ArgumentParser, Namespace
from collections.abc import Mapping, Sequence
from typing import Any, NoReturn

from iris_batch import __version__
from iris_batch.cli import help_texts
from iris_batch.errors import UsageError
from iris_batch.filters import SWITCHES

Defaults = Mapping[str, object]

# One night can fail without an alarm, since the job itself reports that night.
_DEFAULT_MAX_AGE = 50 * 3600

_MOST_JOBS = 128
_DEFAULT_REMOVALS = " (default: a fifth of the recorded ones, from 3 to 20)"
_SECONDS_PER_UNIT = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}
_CONNECTION_FLAGS = (
    ("--config", "FILE", "a YAML file of settings"),
    ("--github-url", "URL", "the server"),
    ("--ca-bundle", "FILE", "the CA certificates to trust, and no others"),
)


class _Parser(ArgumentParser):
    def __init__(self, **options: Any) -> None:
        # No abbreviations: a new flag must not break a command line that works today.
        formatter = argparse.RawDescriptionHelpFormatter
        super().__init__(allow_abbrev=False, formatter_class=formatter, **options)

    def error(self, message: str) -> NoReturn:
        # argparse takes a negative duration, such as -1d, for another flag.
        if message.endswith("expected one argument"):
            message += ", which must not be negative or begin with a dash"
        raise UsageError(f"{message}. See {self.prog} --help.")


def build_parser(defaults: Defaults) -> ArgumentParser:
    """Builds the parser. `defaults` only appear in the help: a flag that is not given is None."""
    about = "Find out which repositories of a GitHub organization changed, without cloning."
    parser = _Parser(prog="iris-batch", description=about, epilog=help_texts.PROGRAM)
    parser.add_argument("--version", action="version", version=f"iris-batch {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str, epilog: str) -> ArgumentParser:
        description = f"{summary[0].upper()}{summary[1:]}."
        return commands.add_parser(name, help=summary, description=description, epilog=epilog)

    snapshot = command("snapshot", "print every repository's digest as JSONL", help_texts.SNAPSHOT)
    diff = command("diff", "list what changed since a baseline or a snapshot", help_texts.DIFF)
    foreach = command("foreach", "run a command for each pending repository", help_texts.FOREACH)
    status = command("status", "say which repositories are behind, and why", help_texts.STATUS)
    snooze = command("snooze", "silence a known problem for a while", help_texts.SNOOZE)
    redo = command("redo", "make repositories pending again", help_texts.REDO)
    ack = command("ack", "mark the changes of some repositories as handled", help_texts.ACK)
    forget = command(
        "forget", "drop repositories, so that diff lists them as added", help_texts.FORGET
    )
    recover = command("recover", "set a baseline aside if it is damaged", help_texts.RECOVER)
    report = command("report", "print a snapshot and its changes as Markdown", help_texts.REPORT)
    digest = command("digest", "print the digest of one remote", help_texts.DIGEST)
    for each in (foreach, status, snooze, redo, ack, forget, recover):
        each.add_argument("--baseline", metavar="FILE", required=True, help="the baseline's file")
    _add_snapshot_arguments(snapshot, defaults)
    _add_diff_arguments(diff)
    _add_foreach_arguments(foreach, defaults)
    _add_status_arguments(status)
    _add_snooze_arguments(snooze)
    _add_redo_arguments(redo)
    ack.add_argument("snapshot", metavar="NEW", help="the snapshot that diff compared")
    ack.add_argument("repositories", metavar="REPOSITORY", nargs="+", help="what was handled")
    _add_max_removals(ack, _DEFAULT_REMOVALS)
    forget.add_argument("repositories", metavar="REPOSITORY", nargs="+", help="what to drop")
    report.add_argument("snapshot", metavar="SNAPSHOT", help="a snapshot, or - for stdin")
    report.add_argument("--baseline", metavar="FILE", help="list what changed since this baseline")
    _add_max_removals(report)
    digest.add_argument("remote", metavar="URL_OR_PATH", help="a git remote")
    _add_read_flags(digest, defaults)
    return parser


def parse_arguments(parser: ArgumentParser, argv: Sequence[str], arguments: Namespace) -> None:
    if argv[0] != "foreach":
        parser.parse_args(argv, arguments)
        return
    # argparse would drop a second `--`, which belongs to the user's command.
    end = argv.index("--") if "--" in argv else len(argv)
    arguments.user_command = argv[end + 1 :]
    if unknown := parser.parse_known_args(argv[:end], arguments)[1]:
        if unknown[0].startswith("-"):
            raise UsageError(f"foreach has no option {unknown[0]}. See iris-batch foreach --help.")
        raise UsageError(
            f"unrecognized arguments: {' '.join(unknown)}. Put -- before the command to run. "
            "See iris-batch foreach --help."
        )


def _add_snapshot_arguments(parser: ArgumentParser, defaults: Defaults) -> None:
    parser.add_argument(
        "organization",
        nargs="?",
        default="",
        metavar="ORGANIZATION",
        help="default: IRIS_ORGANIZATION, then GITHUB_REPOSITORY_OWNER",
    )
    _add_read_flags(parser, defaults)
    _add_value_flags(
        parser.add_argument_group("the cycle"),
        defaults,
        ("--graphql-url", "URL", "the API, if it does not follow from --github-url"),
        ("--parallelism", "N", "how many repositories are read at once"),
        ("--fallback-parallelism", "N", "how many at once after a read was throttled"),
        ("--deadline", "SECONDS", "the time limit for the cycle"),
        ("--patience", "SECONDS", "how long to wait for one outage to end"),
        ("--max-failures", "N", "exit with 3 if more repositories than this fail"),
    )
    _add_filter_flags(parser.add_argument_group("filters"))

    messages = parser.add_argument_group("messages")
    messages.add_argument(
        "--progress",
        action=argparse.BooleanOptionalAction,
        help="always show a progress bar, or show no progress",
    )
    _add_quiet(messages)
    messages.add_argument(
        "--no-failure-warnings",
        action="store_true",
        help="do not warn of failed reads, which the last record lists and `status` reports",
    )
    _add_value_flags(
        messages,
        defaults,
        ("--verdict", "FILE", "also write the closing line, or the error, to this file"),
        ("--error-kind", "FILE", "write none, usage, access or other to this file"),
    )


def _add_filter_flags(group: Any) -> None:
    for key, switch in SWITCHES.items():
        group.add_argument(
            f"--{key}", action=argparse.BooleanOptionalAction, help=f"read or skip {switch.noun}"
        )
    for flag, meaning in (("--include", "read only"), ("--exclude", "skip")):
        group.add_argument(
            flag,
            action="append",
            metavar="GLOB",
            help=f"{meaning} the names that match, in any letter case; may be repeated",
        )


def _add_read_flags(parser: ArgumentParser, defaults: Defaults) -> None:
    _add_value_flags(
        parser.add_argument_group("reading"),
        defaults,
        *_CONNECTION_FLAGS,
        ("--reader", "git|http", "http is faster, and is checked against git"),
        ("--timeout", "SECONDS", "the time limit for one attempt"),
        ("--attempts", "N", "the most tries for one repository"),
    )


def _add_diff_arguments(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s --baseline FILE NEW [options]\n       %(prog)s OLD NEW [options]"
    old = parser.add_argument("first", metavar="OLD", help="a snapshot, or - for stdin")
    new = parser.add_argument("second", metavar="NEW", help="a later snapshot, or - for stdin")
    # With nargs="?" instead, no flag could stand between the two files.
    old.required = new.required = False
    parser.add_argument("--baseline", metavar="FILE", help="compare NEW with this baseline")
    parser.add_argument(
        "--update", action="store_true", help="record every change as handled, printed or not"
    )
    parser.add_argument(
        "--format",
        metavar="FORMAT",
        choices=("jsonl", "table", "todo", "urls", "summary"),
        help="one of the formats below",
    )
    _add_max_removals(parser, " (default: as for foreach with --update, and else no limit)")
    parser.add_argument("--exit-code", action="store_true", help="exit with 1 if there is a change")
    _add_quiet(parser)


def _add_foreach_arguments(parser: ArgumentParser, defaults: Defaults) -> None:
    parser.usage = "%(prog)s --baseline FILE NEW [options] [-- COMMAND [ARGUMENT...]]"
    parser.add_argument("snapshot", metavar="NEW", help="a snapshot, or - for stdin")
    parser.add_argument(
        "--clone", action="store_true", help="run in a working copy, which is deleted afterwards"
    )
    parser.add_argument(
        "--mirrors", metavar="DIR", help="keep a bare mirror of each repository in DIR/GITHUB_ID"
    )
    parser.add_argument(
        "--results",
        metavar="DIR",
        help="store what COMMAND writes into $RESULT_DIR as DIR/NAME@GITHUB_ID",
    )
    parser.add_argument(
        "--discard-files",
        action="store_true",
        help="do not fail a job that leaves files in its clone and none in $RESULT_DIR",
    )
    parser.add_argument(
        "--jobs",
        metavar="N",
        type=_job_count,
        default=1,
        help="how many repositories at once (default: 1)",
    )
    parser.add_argument(
        "--time-limit",
        metavar="DURATION",
        type=_duration,
        default="1h",
        help="for one repository's clone and command; 0 is no limit (default: 1h)",
    )
    parser.add_argument(
        "--budget",
        metavar="DURATION",
        type=_duration,
        default=math.inf,
        help="start no repository after this time (default: no limit)",
    )
    parser.add_argument(
        "--all-changes",
        action="store_true",
        help="run COMMAND without a clone for a removal, a rename or a repository with no branch",
    )
    parser.add_argument(
        "--pass-token",
        action="store_true",
        help="give COMMAND the token in GH_TOKEN, and let its git use that token too",
    )
    parser.add_argument(
        "--logs",
        metavar="DIR",
        help="write COMMAND's output to DIR/NAME.log, and a record of each run to DIR/runs.jsonl",
    )
    parser.add_argument(
        "--try",
        dest="repository_to_try",
        metavar="REPOSITORY",
        help="run COMMAND once for this name, id or URL, pending or not, and acknowledge nothing",
    )
    _add_max_removals(parser, _DEFAULT_REMOVALS)
    _add_quiet(parser)
    _add_value_flags(parser.add_argument_group("connecting"), defaults, *_CONNECTION_FLAGS)


def _add_status_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--max-age",
        metavar="DURATION",
        type=_duration,
        default=_DEFAULT_MAX_AGE,
        help=f"how long a repository may be behind (default: {_DEFAULT_MAX_AGE / 3600:g}h)",
    )
    parser.add_argument(
        "--format",
        choices=("table", "jsonl"),
        default="table",
        help="a table of what is behind (the default), or a JSON record for every repository",
    )
    parser.add_argument(
        "--quiet", action="store_true", help="print no table for status 0, and else at most 20 rows"
    )


def _add_snooze_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("repositories", metavar="REPOSITORY", nargs="+", help="what to silence")
    parser.add_argument(
        "--for",
        dest="duration",
        metavar="DURATION",
        type=_duration,
        required=True,
        help="how long to silence it; 0 ends its snooze",
    )
    _add_quiet(parser)


def _add_redo_arguments(parser: ArgumentParser) -> None:
    parser.usage = (
        "%(prog)s --baseline FILE (REPOSITORY... | --all | --older-than DURATION) [options]"
    )
    parser.add_argument("repositories", metavar="REPOSITORY", nargs="*", help="what to mark")
    parser.add_argument("--all", action="store_true", help="mark every recorded repository")
    parser.add_argument(
        "--older-than",
        metavar="DURATION",
        type=_duration,
        help="mark those that were last handled longer ago than this",
    )
    parser.add_argument(
        "--pushed-within",
        metavar="DURATION",
        type=_duration,
        help="with --all or --older-than, mark only those that had a push in this time",
    )
    _add_quiet(parser)


def _add_max_removals(parser: ArgumentParser, suffix: str = "") -> None:
    parser.add_argument(
        "--max-removals",
        metavar="N",
        type=_count,
        help=f"if more than N repositories are removed, count them as unknown{suffix}",
    )


def _add_quiet(group: Any) -> None:
    group.add_argument(
        "--quiet", action="store_true", help="write only warnings and errors to stderr"
    )


def _add_value_flags(group: Any, defaults: Defaults, *flags: tuple[str, str, str]) -> None:
    for flag, metavar, meaning in flags:
        default = defaults.get(flag.removeprefix("--").replace("-", "_"))
        suffix = "" if default is None else f" (default: {str(default).removesuffix('.0')})"
        group.add_argument(flag, metavar=metavar, help=meaning + suffix)


def _count(text: str) -> int:
    if not (text.isascii() and text.isdigit()):
        raise argparse.ArgumentTypeError(f"must be a whole number, 0 or more, not {text!r}")
    return int(text)


def _job_count(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,9}", text) or not 1 <= int(text) <= _MOST_JOBS:
        raise argparse.ArgumentTypeError(
            f"must be a whole number from 1 to {_MOST_JOBS}, not {text!r}"
        )
    return int(text)


def _duration(text: str) -> float:
    found = re.fullmatch(r"([0-9]{1,15}(?:\.[0-9]*)?|\.[0-9]+)([smhd]?)", text)
    if not found:
        raise argparse.ArgumentTypeError(
            f"must be a number with s, m, h or d, such as 90m, not {text!r}"
        )
    return float(found[1]) * _SECONDS_PER_UNIT[found[2]]
