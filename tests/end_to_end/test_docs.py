"""What the docs tell a user to type works, and their tables match the program."""

import json
import re
import subprocess

import pytest

from iris_batch.cli.arguments import build_parser
from iris_batch.reasons import REASONS
from iris_batch.settings.values import KINDS
from tests.support.harness import ROOT, SCHEMA
from tests.support.snapshots import failure, last_record, repository_record, write_snapshot
from tests.support.standin.wire import Reply
from tools import demo

PAGES = [ROOT / "README.md", *ROOT.glob("docs/*.md")]
API = repository_record("api", disk_kb=3072)
WEB = repository_record("web", disk_kb=None, pushed_at=None, commit=2)


def blocks_under(heading, page, language="sh"):
    section = (ROOT / page).read_text().partition(f"## {heading}\n")[2].partition("\n## ")[0]
    return re.findall(f"```{language}\n(.*?)```", section, re.S)


def script_under(heading, page):
    return blocks_under(heading, page)[0]


@pytest.fixture
def recipe(tmp_path, jq):
    def run(heading, *records):
        script = script_under(heading, "docs/snapshots.md")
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
    assert {reason: advice.replace("`", "") for reason, advice in rows} == {
        name: reason.advice for name, reason in REASONS.items()
    }
    assert set(REASONS) == set(SCHEMA["$defs"]["failure"]["properties"]["reason"]["enum"])


def test_the_reference_has_every_setting():
    page = (ROOT / "docs" / "reference.md").read_text()
    assert [key for key in KINDS if f"`--{key.replace('_', '-')}" not in page] == []


def test_the_reference_has_every_command_and_every_flag():
    page = (ROOT / "docs" / "reference.md").read_text()
    commands = build_parser({})._subparsers._group_actions[0].choices
    words = {f"iris-batch {name} " for name in commands}
    for parser in commands.values():
        words.update(re.findall(r"--[a-z-]+", parser.format_usage()))
        words.update(re.findall(r"^  (--[a-z-]+)", parser.format_help(), re.M))
    assert "--time-limit" in words
    assert [word for word in words if word not in page] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_to_their_headings(page):
    for name, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)", page.read_text()):
        text = re.sub("[',\"]", "", (page.parent / (name or page.name)).read_text().lower())
        assert not anchor or f"# {anchor.replace('-', ' ')}\n" in text.replace("-", " "), anchor


def test_the_readme_shows_what_the_demo_prints(capfd):
    demo.main()
    printed = capfd.readouterr().out
    assert len(printed.splitlines()) <= 24
    shown = re.findall(r"```console\n(.*?)```", (ROOT / "README.md").read_text(), re.S)
    assert shown and all(block in printed for block in shown)
    second_night = printed.partition("# Night 2")[2]
    assert re.findall(r"^(?:changed|added) +(\w+)", second_night, re.M) == ["web"]


def test_the_cron_recipe_keeps_each_nights_changes_and_the_cycles_status(acme, tmp_path):
    def night():
        program = ["sh", "-c", script_under("Keep a log of changes", "docs/changes.md")]
        return acme.start(program=program, cwd=tmp_path).finish().status

    acme.fill(2)
    assert night() == 0
    acme.fault = lambda request: Reply(400)
    assert night() == 1
    lines = (tmp_path / "changes.jsonl").read_text().splitlines()
    assert [json.loads(line)["change"] for line in lines] == ["added"] * 2 + ["unknown"] * 2


@pytest.fixture
def readmes_analyzer(tmp_path):
    analyzer = tmp_path / "analyze"
    analyzer.write_text(blocks_under("The nightly job", "README.md")[1])
    analyzer.chmod(0o755)
    return analyzer


def test_the_readmes_nightly_job_repeats_only_what_failed(acme, tmp_path, readmes_analyzer):
    def night():
        program = ["sh", "-c", script_under("The nightly job", "README.md")]
        result = acme.start(program=program, cwd=tmp_path).finish()
        return result.status, sorted(re.findall(r"\] (r\d) \(added\)", result.stderr))

    acme.fill(2)
    in_the_way = tmp_path / "results" / acme.repos["r0"].id
    in_the_way.mkdir(parents=True)
    assert (night(), night()) == ((1, ["r0", "r1"]), (1, ["r0"]))
    in_the_way.rmdir()
    assert (night(), night()) == ((0, ["r0"]), (0, []))
    assert re.fullmatch(r"r0 has [1-9]\d* commits\n", in_the_way.read_text())


def test_the_readmes_cron_line_is_silent_on_a_good_night(acme, tmp_path, readmes_analyzer):
    (crontab,) = blocks_under("The nightly job", "README.md", "crontab")
    line = crontab.partition(" * * * ")[2].replace("/srv/metrics", str(tmp_path))
    acme.fill(2)
    result = acme.start(program=["sh", "-c", line]).finish()
    assert (result.status, result.stdout, result.stderr) == (0, "", "")
    assert len(list((tmp_path / "results").iterdir())) == 2


def test_the_command_for_all_changes_keeps_one_result_for_each_repository(acme, nightly):
    def results():
        assert nightly.night("--clone", "--all-changes", script=script).status == 0
        return sorted(path.read_text() for path in (nightly.folder / "results").iterdir())

    script = script_under("Your command", "docs/foreach.md")
    nightly.add("api")
    nightly.add("empty", ())
    assert results() == ["0\n", "1\n"]
    acme.rename("api", "service")
    del acme.repos["empty"]
    assert results() == ["1\n"]


def test_the_recipe_for_another_job_system_leaves_the_rest_pending(acme, tmp_path):
    def run(script):
        result = acme.start(program=["sh", "-ec", script], cwd=tmp_path).finish()
        assert result.status == 0, result.stderr
        return [line.split("\t")[2] for line in (tmp_path / "todo.tsv").read_text().splitlines()]

    acme.fill(2)
    (tmp_path / "done.txt").write_text(acme.repos["r1"].id + "\n")
    script = script_under("A job system of your own", "docs/changes.md")
    assert run(f"iris-batch snapshot acme > today.jsonl\n{script}") == ["r0", "r1"]
    assert run(script) == ["r0"]
