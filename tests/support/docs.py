"""Finds the code blocks of the manual, so that a test can run them as they are printed."""

import re

from tests.support.harness import ROOT


def blocks_under(heading, page, language="sh"):
    section = (ROOT / page).read_text().partition(f"## {heading}\n")[2].partition("\n## ")[0]
    return re.findall(f"```{language}\n(.*?)```", section, re.S)
