"""What the docs tell a user to type works, and their tables match the program."""

import re
import shutil
import subprocess
import sys

import pytest

from iris_batch.reasons import ADVICE
from iris_batch.settings.values import KINDS
from tests.support.harness import ROOT, SCHEMA
from tests.support.snapshots import failure, last_record, repository_record, write_snapshot

PAGES = [ROOT / "README.md", *ROOT.glob("docs/*.md")]
API = repository_record("api", disk_kb=3072)
WEB = repository_record("web", disk_kb=None, pushed_at=None, commit=2)


@pytest.fixture
def recipe(tmp_path):
    if not shutil.which("jq"):
        pytest.skip("jq is not installed")

    def run(heading, *records):
        section = (ROOT / "docs" / "snapshots.md").read_text().partition(f"## {heading}\n")[2]
        script = re.search(r"```sh\n(.*?)```", section, re.S)[1]
        write_snapshot(tmp_path / "snapshot.jsonl", *records)
        return subprocess.run(["sh", "-c", script], cwd=tmp_path, capture_output=True, text=True)

    return run


@pytest.mark.parametrize(
    ("records", "is_whole"),
    [
        ([API, last_record(1)], True),
        ([API, {"type": "later"}, last_record(1, [failure("web")])], True),
        ([last_record(0)], True),
        ([], False),
        ([API], False),
        ([API, last_record(2)], False),
        ([API, last_record(1, complete=False)], False),
        ([API, last_record(1, expected=2)], False),
        ([API, last_record(1, [failure(None, "unlisted")])], False),
    ],
)
def test_the_completeness_check_passes_only_a_whole_snapshot(recipe, records, is_whole):
    assert (recipe("Check that it is whole", *records).returncode == 0) == is_whole


@pytest.mark.parametrize(
    ("heading", "printed"),
    [
        ("Names and digests", f"api\t{API['digest']}\nweb\t{WEB['digest']}\n"),
        ("Failures", "old\ttimeout\tno complete reply\n"),
        ("The size of a full clone", "3\n"),
    ],
)
def test_a_recipe_prints_what_it_promises(recipe, heading, printed):
    assert recipe(heading, API, WEB, last_record(2, [failure("old")])).stdout == printed


def test_the_table_of_reasons_gives_the_programs_advice_for_each():
    page = (ROOT / "docs" / "failures.md").read_text()
    rows = re.findall(r"^\| `(\w+)` \| .* \| (.*) \|$", page, re.M)
    assert {reason: advice.replace("`", "") for reason, advice in rows} == ADVICE
    assert list(ADVICE) == SCHEMA["$defs"]["failure"]["properties"]["reason"]["enum"]


def test_the_reference_has_every_setting():
    page = (ROOT / "docs" / "reference.md").read_text()
    assert [key for key in KINDS if f"`--{key.replace('_', '-')}" not in page] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    links = re.findall(r"\]\((?!https:)([^)#]+)", page.read_text())
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_demo_tells_the_whole_story(acme):
    result = acme.start(program=[sys.executable, "-m", "tools.demo"]).finish()
    assert result.status == 0
    assert result.stderr.count("1 failed (1 forbidden)") == 2
    assert '"change":"changed","repository":"api"' in result.stdout
