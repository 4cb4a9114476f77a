"""What the docs tell a user to type works, and their tables match the program."""

import json
import os
import re
import shutil
import subprocess
import sys
import termios

import pytest
import yaml

from iris_batch import __version__
from iris_batch.cli.arguments import build_parser
from iris_batch.reasons import REASONS
from iris_batch.settings.values import KINDS
from tests.support.acme import program_in
from tests.support.cron_nights import check_mails
from tests.support.docs import blocks_under
from tests.support.harness import ROOT, RUNS_VALIDATOR, SCHEMA, VALIDATOR, Run, environment
from tests.support.job import ACTION, WORKFLOW
from tests.support.screen import read_screen_until, visible_lines
from tests.support.snapshots import (
    failure,
    hours_ago,
    last_record,
    repository_record,
    write_snapshot,
)
from tests.support.standin.github import TOKEN
from tests.support.standin.wire import Reply

README = (ROOT / "README.md").read_text()
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *ROOT.glob("docs/*.md")]
API = repository_record("api", disk_kb=3072)
FAIL_IF_BLOCKED = 'if [ -e "$START_DIR/$REPOSITORY.blocked" ]; then echo It is blocked; exit 1; fi'
WEB = repository_record("web", disk_kb=None, pushed_at=None, commit=2)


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
    assert (recipe("Whole snapshots", *records).returncode == 0) == is_whole


def test_the_recipe_for_failures_prints_each_with_its_reason(recipe):
    printed = recipe("Failures", API, WEB, last_record(2, [failure("old")])).stdout
    assert printed == "old\ttimeout\tno complete reply\n"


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
        target = page.parent / (name or page.name)
        assert target.exists(), name
        if anchor:
            text = re.sub("[',\"]", "", target.read_text().lower())
            assert f"# {anchor.replace('-', ' ')}\n" in text.replace("-", " "), anchor


def without_what_varies(text):
    """Takes out the dates, the times and the length of a progress bar."""
    text = re.sub(r"\d{4}-\d\d-\d\d \d\d:\d\d", "DATE", text)
    return re.sub("█+", "█", re.sub(r"\[\d\d:\d\d<\d\d:\d\d]", "[TIME]", text))


def pattern_for(block):
    """In the README, `…` stands for a part of a line, and alone it stands for any lines."""
    pattern = ""
    for line in without_what_varies(block).splitlines():
        if line == "…":
            pattern += "(?:.*\n)*"
        else:
            pattern += ".*".join(map(re.escape, line.split("…"))) + "\n"
    return pattern


def test_the_readme_shows_what_the_demo_prints_on_a_terminal_and_in_its_order():
    screen, terminal = os.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    with open(screen), open(terminal):
        command = [sys.executable, "-m", "tools.demo"]
        run = Run(command, environment(None), cwd=ROOT, stdout=terminal, stderr=terminal)
        shown = read_screen_until(screen, r"overdue now.*\n")
        assert run.finish().status == 0
    printed = without_what_varies("\n".join(visible_lines(shown)))
    assert len(printed.splitlines()) <= 50
    assert re.findall(r"^\$ (\S+)", printed, re.M)[0] == "scripts/iris-cycle.sh"

    blocks = re.findall(r"```console\n(.*?)```", README, re.S)
    assert len(blocks) == 3
    rest = printed
    for block in blocks:
        found = re.search(pattern_for(block), rest)
        assert found, block
        rest = rest[found.end() :]
    headline = re.search(r"summary begins with a line such as \*\*(.*?)\*\*", README, re.S)[1]
    assert f"# {' '.join(headline.split())}, since" in printed
    last_command = printed.rpartition("$ ")[2]
    assert last_command.startswith("iris-batch status")
    assert re.findall(r"^(\w+) .*  DATE  ", last_command, re.M) == ["web"]


def test_the_readmes_pipe_prints_each_name_and_digest(acme, jq):
    line = script_under("Take a snapshot", "README.md")
    result = acme.fill(2).start(program=["sh", "-c", line], cwd=ROOT).finish()
    assert dict(map(str.split, result.stdout.splitlines())) == acme.right()


def test_the_readmes_job_gives_the_workflow_all_that_it_requires():
    (block,) = blocks_under("Call it from GitHub Actions", "README.md", "yaml")
    (job,) = yaml.safe_load(block)["jobs"].values()
    path = job["uses"].removeprefix("OWNER/iris-batch/").removesuffix("@COMMIT")
    call = yaml.load((ROOT / path).read_text(), yaml.BaseLoader)["on"]["workflow_call"]
    for given, declared in ((job["with"], call["inputs"]), (job["secrets"], call["secrets"])):
        assert given.keys() == {name for name in declared if declared[name]["required"] == "true"}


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


def step_of_nightly_job(number):
    return blocks_under("The nightly job", "README.md")[number]


@pytest.fixture
def shell(acme, tmp_path):
    """Runs a line of the docs in a folder that is set up as the README says."""

    def run(line, **env):
        program = ["sh", "-c", line.replace("/srv/metrics", str(tmp_path))]
        return acme.start(program=program, cwd=tmp_path, env=env).finish()

    (tmp_path / "token.env").write_text(f"export GH_TOKEN={TOKEN}\n")
    (tmp_path / "analyze").write_text(step_of_nightly_job(1) + FAIL_IF_BLOCKED)
    (tmp_path / "analyze").chmod(0o755)
    return run


def block_result(folder, name):
    """Makes the README's command fail for that repository."""
    (folder / f"{name}.blocked").touch()
    return folder / f"{name}.blocked"


def test_the_readmes_one_line_is_a_whole_job(acme, tmp_path, shell):
    env = program_in(tmp_path, "scanner", '[ "$1" = --out ] && echo "$REPOSITORY" > "$2"')
    acme.fill(2)
    assert shell(step_of_nightly_job(0), **env).status == 0
    results = {
        path.parent.name: path.read_text() for path in tmp_path.glob("results/*/report.json")
    }
    assert results == {f"{name}@{repo.id}": f"{name}\n" for name, repo in acme.repos.items()}


def test_the_readmes_try_runs_one_repository_and_records_nothing(acme, tmp_path, shell):
    acme.fill(2).rename("r1", "api")
    result = shell(step_of_nightly_job(2), TMPDIR=tmp_path)
    (kept,) = tmp_path.glob("**/commits.txt")
    assert (
        result.status == 0 and str(kept.parent) in result.stderr and "api has" in kept.read_text()
    )
    assert not (tmp_path / "baseline.jsonl").exists() and not (tmp_path / "results").exists()


def test_the_readmes_nightly_job_repeats_only_what_failed(acme, tmp_path, shell):
    def night():
        result = shell(step_of_nightly_job(3))
        return result.status, sorted(re.findall(r"\] (r\d) \(added\)", result.stderr))

    in_the_way = block_result(tmp_path, "r0")
    acme.fill(2)
    assert (night(), night()) == ((1, ["r0", "r1"]), (1, ["r0"]))
    in_the_way.unlink()
    assert (night(), night()) == ((0, ["r0"]), (0, []))
    result = tmp_path / "results" / f"r0@{acme.repos['r0'].id}" / "commits.txt"
    assert re.fullmatch(r"r0 has [1-9]\d* commits\n", result.read_text())


def test_cron_mails_only_on_a_bad_night_and_the_manual_finds_the_cause(acme, tmp_path, shell, jq):
    (crontab,) = blocks_under("The nightly job", "README.md", "crontab")
    assert "TOKEN" not in crontab
    cron_line, alert = re.findall(r" \* \* \* (.*)", crontab)
    assert "no baseline" in shell(alert).stderr
    acme.fill(2)
    good = shell(cron_line, GH_TOKEN=None)
    assert (good.status, good.stdout, good.stderr) == (0, "", "")
    assert len(list((tmp_path / "results").iterdir())) == 2
    calm = shell(alert, GH_TOKEN=None)
    assert (calm.status, calm.stdout, calm.stderr) == (0, "", "")

    acme.add("web", acme.repos["r0"].path)
    block_result(tmp_path, "web")
    mail = shell(cron_line, GH_TOKEN=None).stderr
    assert len(mail.splitlines()) == 2 and "logs/web.log" in mail
    assert "It is blocked" in (tmp_path / "logs" / "web.log").read_text()
    alarm = shell(f"{alert} --max-age 0.001")
    assert alarm.status == 1 and re.search(r"^web .* failed 1 time", alarm.stdout, re.M)
    failures = shell(script_under("Find out why a repository failed", "docs/runs.md")).stdout
    assert re.fullmatch(r"\S+Z\tweb\tstatus 1\n", failures)
    tried = shell(script_under("Debug it", "docs/runs.md"), GH_TOKEN=None, TMPDIR=tmp_path)
    assert "It is blocked" in tried.stdout and "its folder is kept" in tried.stderr


def test_the_crontab_mails_each_problem_within_54_hours_and_nothing_else(acme, tmp_path):
    assert len(check_mails(acme, tmp_path, nights=14)) == 5  # `make soak` runs 60 nights.


def test_the_records_that_the_manual_shows_fit_their_schemas():
    records = blocks_under("The records of a run", "docs/runs.md", "json")[0].splitlines()
    assert len(records) == 3
    for record in records:
        RUNS_VALIDATOR.validate(json.loads(record))
    records = blocks_under("Status for programs", "docs/runs.md", "json")[0].splitlines()
    assert len(records) == 2
    for record in records:
        VALIDATOR.validate(json.loads(record))


def cron_commands(heading):
    blocks = blocks_under(heading, "docs/runs.md", "crontab")
    assert "%" not in "".join(blocks)  # cron would end the command there.
    return [block.split(maxsplit=5)[5] for block in blocks]


def record_a_night(shell, folder, hours):
    write_snapshot(folder / "new", *hours_ago(hours, API))
    assert shell("iris-batch diff --baseline baseline.jsonl new --update").status == 0


def test_the_alert_for_a_job_that_skips_weekends_allows_one_bad_night(tmp_path, shell):
    (alert,) = cron_commands("Status")
    # It is Monday at 09:00, and the last good night was Thursday's or Friday's.
    for days, status in ((4, 1), (3, 0)):
        record_a_night(shell, tmp_path, hours=days * 24 + 5.7)
        assert shell(alert).status == status


def test_the_test_mail_has_text_and_the_heartbeat_gets_each_exit_status(acme, tmp_path, shell):
    if not shutil.which("curl"):
        pytest.skip("curl is not installed")
    test_mail, heartbeat = cron_commands("Make sure that the alert reaches you")
    assert "test mail" in shell(test_mail).stdout

    acme.fault = lambda request: Reply(200, b"OK")
    heartbeat = heartbeat.replace("https://heartbeat.example.com", acme.url)
    assert "no baseline" in shell(heartbeat).stderr
    record_a_night(shell, tmp_path, hours=54)
    assert "1 is overdue" in shell(heartbeat).stdout
    record_a_night(shell, tmp_path, hours=6)
    calm = shell(heartbeat)
    assert (calm.stdout, calm.stderr) == ("", "")
    assert [request.target for request in acme.requests] == [f"/YOUR-CHECK/{n}" for n in (2, 1, 0)]


def test_the_manuals_snooze_silences_the_nightly_job(acme, tmp_path, shell):
    (crontab,) = blocks_under("The nightly job", "README.md", "crontab")
    cron_line, _ = re.findall(r" \* \* \* (.*)", crontab)
    assert crontab.startswith("MAILTO=")
    acme.fill(1).rename("r0", "web")
    block_result(tmp_path, "web")
    assert shell(cron_line).status == 1
    assert shell(script_under("Silence a known problem", "docs/runs.md")).status == 0
    night = shell(cron_line)
    assert (night.status, night.stdout, night.stderr) == (0, "", "")


def test_the_newest_release_in_the_changelog_is_this_one():
    releases = re.findall(r"^## ([\d.]+)$", (ROOT / "CHANGELOG.md").read_text(), re.M)
    assert releases[0] == __version__


def test_the_command_for_all_changes_keeps_one_result_for_each_repository(acme, nightly):
    def results():
        assert nightly.night("--clone", "--all-changes", script=script).status == 0
        return sorted(path.read_text() for path in (nightly.folder / "counts").iterdir())

    script = script_under("Removals and renames", "docs/foreach.md")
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


def test_the_manual_has_every_input_and_output_of_the_action_and_the_worker():
    page = (ROOT / "docs" / "workflow.md").read_text()
    call = WORKFLOW["on"]["workflow_call"]
    names = [*ACTION["inputs"], *ACTION["outputs"], *call["inputs"], *call["outputs"]]
    assert [name for name in names if f"`{name}`" not in page] == []
