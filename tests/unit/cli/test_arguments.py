import math

import pytest

from iris_batch.cli.arguments import build_parser

COMMANDS = ["snapshot", "diff", "foreach", "redo", "ack", "forget", "recover", "report", "digest"]


@pytest.mark.parametrize("command", [[], *([name] for name in COMMANDS)])
def test_each_help_has_examples(offline, command):
    result = offline(*command, "--help")
    assert result.status == 0
    assert " ".join(["iris-batch", *command]) in result.stdout.partition("examples:")[2]


def test_no_arguments_print_the_help_with_status_2(offline):
    result = offline()
    assert (result.status, result.stdout, result.stderr) == (2, "", offline("--help").stdout)


def test_a_repository_gets_an_hour_unless_the_user_says_otherwise():
    arguments = build_parser({}).parse_args(["foreach", "--baseline=file", "new"])
    assert (arguments.time_limit, arguments.budget, arguments.jobs) == (3600, math.inf, 1)
