"""Runs the README's crontab on a moved clock, for an operator who snoozes each known problem."""

import re
import shlex
import sys
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from tests.support import harness
from tests.support.acme import on_reads, program_in
from tests.support.docs import blocks_under
from tests.support.standin import repos
from tests.support.standin.github import TOKEN
from tests.support.standin.wire import Reply

_EVENTS = ("breaks", "is blocked", "is archived", "is renamed", "stops")
_FIRST_MIDNIGHT = datetime(2027, 1, 1, tzinfo=UTC)
_ANALYSIS_OF_BROKEN_FAILS = '[ "$REPOSITORY" != broken ] || [ ! -e "$START_DIR/is-broken" ]\n'


class Mail(NamedTuple):
    night: int
    line: str  # `job` or `status`
    text: str


def check_mails(acme, folder, nights):
    """Each problem must be mailed within 54 hours, and nothing else at all. Returns the mails."""
    night_of = {event: nights // 6 * number for number, event in enumerate(_EVENTS, start=1)}
    mails = mails_of(acme, folder, nights, night_of)
    expected = [
        (night_of["breaks"], "job", "broken (changed): failed"),
        (night_of["is blocked"] + 1, "status", "unreadable: forbidden"),
        (night_of["is archived"], "job", "now excluded by a filter (archived)"),
        (night_of["stops"] + 1, "status", "no run that began in the last 50 h"),
        (night_of["stops"] + 2, "status", "no run that began in the last 50 h"),
    ]
    assert [(mail.night, mail.line) for mail in mails] == [each[:2] for each in expected]
    assert all(words in mail.text for mail, (*_, words) in zip(mails, expected, strict=True))
    return mails


def mails_of(acme, folder, nights, night_of):
    """`night_of` has the night before which each event happens. The job stops for three nights."""
    shell = _set_up(acme, folder)
    (crontab,) = blocks_under("The nightly job", "README.md", "crontab")
    job, status = re.findall(r" \* \* \* (.*)", crontab.replace("/srv/metrics", str(folder)))
    job = job.replace("snapshot acme", "snapshot acme --no-archived --parallelism 2")
    mails = []
    for night in range(1, nights + 1):
        _change_organization(acme, folder, night, night_of)
        is_stopped = 0 <= night - night_of["stops"] < 3
        texts = {"job": "" if is_stopped else shell(job, night, hours=3 + 17 / 60)}
        texts["status"] = shell(status, night, hours=9)
        mails += [Mail(night, line, text) for line, text in texts.items() if text]
        names = re.findall(r"\] (\S+) \(\w+\): failed", texts["job"])
        names += re.findall(r"^(\S+) +\d+ (?:h|days)  20", texts["status"], re.M)
        for name in names:
            snooze = f"iris-batch snooze --baseline baseline.jsonl {name} --for 90d"
            shell(snooze, night, hours=10)
    return mails


def _set_up(acme, folder):
    """Returns a function that runs a command at a time, and returns what cron would mail."""
    for name in ("busy", "broken", "blocked", "archived", "renamed"):
        acme.add(name, repos.create(folder / "server" / name))
    (folder / "token.env").write_text(f"export GH_TOKEN={TOKEN}\n")
    analysis = blocks_under("The nightly job", "README.md")[1] + _ANALYSIS_OF_BROKEN_FAILS
    (folder / "analyze").write_text(analysis)
    (folder / "analyze").chmod(0o755)
    module = "tests.support.moved_clock"
    program = (
        harness.preloaded.command(module) if harness.preloaded else [sys.executable, "-m", module]
    )
    path = program_in(folder, "iris-batch", f'exec {shlex.join(program)} "$@"')

    def shell(command, night, hours):
        moved_by = _FIRST_MIDNIGHT + timedelta(days=night, hours=hours) - datetime.now(UTC)
        env = {**path, "GH_TOKEN": None, "MOVED_SECONDS": moved_by.total_seconds()}
        result = acme.start(program=["sh", "-c", command], cwd=folder, env=env).finish()
        return result.stdout + result.stderr

    return shell


def _change_organization(acme, folder, night, night_of):
    if night % 4 == 0:
        acme.push("busy", f"night {night}")
    if night == night_of["breaks"]:
        acme.push("broken")
        (folder / "is-broken").touch()
    if night == night_of["is blocked"]:
        acme.fault = on_reads(Reply(451), "blocked")
    if night == night_of["is archived"]:
        acme.push("archived")
        acme.repos["archived"].archived = True
    if night == night_of["is renamed"]:
        acme.rename("renamed", "new-name")
