"""Reads what `status` prints."""

import re

from tests.support.harness import VALIDATOR


def rows(result):
    """Returns the age and the reasons of each row of the table, by its name."""
    found = re.findall(r"^(\S+) +(\?|[\d.]+ \w+)  (?:20\S+ \S+|-) +(.*)$", result.stdout, re.M)
    return {name: (age, why) for name, age, why in found}


def records_by_name(result):
    """Returns each repository's record from `--format jsonl`."""
    for record in result.records:
        VALIDATOR.validate(record)
    return {record["repository"]: record for record in result.records[:-1]}


def states(result):
    return {name: record["state"] for name, record in records_by_name(result).items()}
