import pytest

COMMANDS = ["snapshot", "diff", "foreach", "redo", "ack", "forget", "recover", "report", "digest"]


@pytest.mark.parametrize("command", [[], *([name] for name in COMMANDS)])
def test_each_help_has_examples(offline, command):
    result = offline(*command, "--help")
    assert result.status == 0
    assert " ".join(["iris-batch", *command]) in result.stdout.partition("examples:")[2]


def test_no_arguments_print_the_help_with_status_2(offline):
    result = offline()
    assert (result.status, result.stdout, result.stderr) == (2, "", offline("--help").stdout)
