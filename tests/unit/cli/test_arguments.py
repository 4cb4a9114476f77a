import pytest


@pytest.mark.parametrize("command", [[], ["snapshot"], ["diff"], ["report"], ["digest"]])
def test_each_help_has_examples(offline, command):
    result = offline(*command, "--help")
    assert result.status == 0
    assert " ".join(["iris-batch", *command]) in result.stdout.partition("examples:")[2]
