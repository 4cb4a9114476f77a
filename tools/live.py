"""`make live ORG=name`: compares both readers with the shell formula, on a real server.

It exits with 1 if a reader really differs from the formula or could not be compared with it, and
with 2 if the set-up is wrong. Other flags, such as --github-url, are passed to `snapshot`.
"""

import argparse
import contextlib
import json
import os
import random
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from iris_batch import urls
from iris_batch.cli.arguments import build_parser
from iris_batch.clock import Clock
from iris_batch.errors import IrisError
from iris_batch.git.environment import git_environment
from iris_batch.github.connection import logged_in
from iris_batch.network.certificate_copies import temporary_copy
from iris_batch.network.certificates import git_variables
from iris_batch.network.proxy import proxy_for
from iris_batch.output import console
from iris_batch.secrets import git_headers, remember_environment
from iris_batch.settings.environment import choose_organization
from iris_batch.settings.load import load_settings
from iris_batch.text import clean
from iris_batch.waits import WAITS

READERS = ("git", "http")
# The formula alone would give a failed read the digest of an empty repository, so the shell that
# runs it has pipefail.
FORMULA = (
    """digest=v1:$(git ls-remote --heads "$URL" | LC_ALL=C sort | sha256sum | cut -d' ' -f1)"""
)


@dataclass
class Row:
    """One line of the table. Each set and each key is a remote URL."""

    source: str
    seconds: float
    digests: dict
    failed: int
    error: str | None = None  # Why the cycle was incomplete.
    fallback: str | None = None  # Why the cycle fell back from the http reader to git.
    served_by_git: int = 0
    second_looks: int = 0
    agree: set = field(default_factory=set)
    differ: set = field(default_factory=set)
    unsettled: set = field(default_factory=set)  # They differed, and no second look was possible.


class Server:
    def __init__(self, organization, flags, settings, access, ca_file):
        self._organization = organization
        self._flags = flags
        self._settings = settings
        self._cycle_env = os.environ | {"GH_TOKEN": access.token}
        origin = urls.origin(settings.github_url)
        self._formula_env = git_environment() | git_variables(ca_file)
        self._formula_env |= {
            "all_proxy": proxy_for(origin),
            "GIT_CONFIG_COUNT": "2",
            "GIT_CONFIG_KEY_0": "http.followRedirects",
            "GIT_CONFIG_VALUE_0": "false",
            # The token is sent unasked, since GitHub limits anonymous reads of public repositories.
            "GIT_CONFIG_KEY_1": f"http.{origin}/.extraHeader",
            "GIT_CONFIG_VALUE_1": f"Authorization: {git_headers(access.token)['Authorization']}",
        }

    def run_cycle(self, reader):
        server = ["--github-url", self._settings.github_url]
        server += ["--graphql-url", self._settings.graphql_url]
        command = [sys.executable, "-m", "iris_batch", "snapshot", self._organization]
        command += [*self._flags, *server, f"--reader={reader}", "--quiet"]
        began = time.monotonic()
        done = subprocess.run(command, env=self._cycle_env, capture_output=True, text=True)
        seconds = time.monotonic() - began
        records = [json.loads(line) for line in done.stdout.splitlines()]
        digests = {r["remote_url"]: r["digest"] for r in records if r["type"] == "repository"}
        if not records or records[-1]["type"] != "failures":
            return Row(f"{reader} reader", seconds, digests, 0, done.stderr or "it was killed")
        last = records[-1]
        row = Row(
            f"{reader} reader",
            seconds,
            digests,
            last["failed"],
            last["error"],
            last["reader_fallback"],
        )
        if reader == "http":
            row.served_by_git = last["readers"]["git"]
        return row

    def formula(self, url):
        """Returns the formula's digest, or None if the read failed."""
        script = f'{FORMULA} && echo "$digest"'
        with contextlib.suppress(subprocess.SubprocessError):
            return subprocess.check_output(
                ["bash", "-o", "pipefail", "-c", script],
                env=self._formula_env | {"URL": url},
                stdin=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                text=True,
                timeout=self._settings.timeout,
            ).strip()
        return None

    def run_formula(self, remotes):
        began = time.monotonic()
        with ThreadPoolExecutor(self._settings.parallelism) as pool:
            results = dict(zip(remotes, pool.map(self.formula, remotes), strict=True))
        digests = {url: digest for url, digest in results.items() if digest}
        return Row("formula", time.monotonic() - began, digests, len(remotes) - len(digests))


def compare(server, reader, row, formula):
    """Sorts the row's digests into those that agree with the formula, and those that do not."""
    compared = row.digests.keys() & formula.digests.keys()
    row.agree = {url for url in compared if row.digests[url] == formula.digests[url]}
    suspects = sorted(compared - row.agree)
    if not suspects:
        return
    # A push can land between two reads. So the reader goes again, between two runs of the formula.
    # It reads everything again, since the http reader leaves the first few repositories to git.
    before = server.run_formula(suspects).digests
    again = server.run_cycle(reader)
    after = server.run_formula(suspects).digests
    row.error = row.error or again.error
    row.fallback = row.fallback or again.fallback
    row.second_looks = len(suspects)
    for url in suspects:
        digest = again.digests.get(url)
        if digest and digest in (before.get(url), after.get(url)):
            row.agree.add(url)
        elif digest and url in before and before[url] == after.get(url):
            row.differ.add(url)
        else:
            row.unsettled.add(url)


def print_table(formula, rows):
    line = "{:12} {:>6} {:>7} {:>6} {:>7} {:>10} {:>8}".format
    print(line("", "read", "failed", "agree", "differ", "unsettled", "seconds"))
    for row in (formula, *rows):
        counts = map(len, (row.agree, row.differ, row.unsettled))
        cells = ["-"] * 3 if row is formula else counts
        print(line(row.source, len(row.digests), row.failed, *cells, f"{row.seconds:.1f}"))


def remarks_on(rows):
    """Yields what a person needs to know to read the table."""
    by_git = rows["http"].served_by_git
    by_http = len(rows["http"].digests) - by_git
    yield f"With --reader http, {by_http} digests came from that reader and {by_git} from git."
    yield "git always gives the first few, because the cycle checks the http reader against it."
    if not by_http:
        yield "That is too few repositories to judge the http reader."
    if any(row.failed for row in rows.values()):
        yield "The formula skips a repository that neither reader could read."
    if second_looks := sum(row.second_looks for row in rows.values()):
        yield f"Digests that differed at first, and were read again: {second_looks}."


def problems_of(row, hide_names):
    """Yields each reason why the check fails for one reader."""
    hidden = "run this without --hide-names to see why" if hide_names else None
    if row.error:
        yield f"The cycle with the {row.source} was incomplete: {hidden or row.error}"
    if row.fallback:  # Such a cycle prints git's digests, which would agree.
        yield f"The cycle fell back from the {row.source} to git: {hidden or row.fallback}"
    if row.differ:
        names = f"{len(row.differ)} of them" if hide_names else ", ".join(sorted(row.differ))
        yield f"The {row.source} differs from the formula for {names}"
    if not row.agree and not row.differ:
        yield f"Nothing was compared for the {row.source}"


def check(server, sample_size, hide_names):
    rows = {reader: server.run_cycle(reader) for reader in READERS}
    remotes = sorted({url for row in rows.values() for url in row.digests})
    if len(remotes) > sample_size:
        print(f"The formula reads a random sample of {sample_size} of {len(remotes)} repositories.")
        remotes = random.sample(remotes, sample_size)
    formula = server.run_formula(remotes)
    for reader, row in rows.items():
        compare(server, reader, row, formula)
    print_table(formula, rows.values())
    for remark in remarks_on(rows):
        print(remark)
    problems = [problem for row in rows.values() for problem in problems_of(row, hide_names)]
    for problem in problems:
        print(f"FAILED: {clean(problem, limit=900)}")
    if not problems:
        print("Both snapshots agree with the formula.")
    return 1 if problems else 0


def main():
    parser = argparse.ArgumentParser(prog="make live", description=__doc__, allow_abbrev=False)
    parser.add_argument("organization", metavar="ORG")
    parser.add_argument("--sample", type=int, default=1000, help="the most that the formula reads")
    parser.add_argument("--hide-names", action="store_true", help="print no repository's name")
    arguments, flags = parser.parse_known_args()
    if arguments.sample < 1:
        parser.error("--sample must be at least 1")
    try:
        organization = choose_organization(arguments.organization, {})
        settings = load_settings(
            vars(build_parser({}).parse_args(["snapshot", *flags])), os.environ
        )
        with contextlib.ExitStack() as stack:
            access = stack.enter_context(logged_in(organization, settings, Clock(), WAITS))
            ca_file = access.certificates.file
            if access.certificates.git_needs_copy:
                ca_file = stack.enter_context(temporary_copy(access.certificates.pems))
            server = Server(organization, flags, settings, access, ca_file)
            return check(server, arguments.sample, arguments.hide_names)
    except IrisError as error:
        console.error(str(error))
        return error.status
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    remember_environment(os.environ)
    sys.exit(main())
