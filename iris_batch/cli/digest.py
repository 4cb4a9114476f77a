"""`iris-batch digest`: runs a cycle over one remote."""

import contextlib
import math
import os
import re
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import dataclass, replace

from iris_batch import urls, waits
from iris_batch.clock import Clock
from iris_batch.cycle.loop import Cycle
from iris_batch.errors import IrisError, UsageError
from iris_batch.filters import NO_FILTERS
from iris_batch.git.version import git_version
from iris_batch.github.connection import prepare_clients
from iris_batch.github.query import Page
from iris_batch.model import Digested, Failure, Notice, Progress, Repository, Say
from iris_batch.network.access import Access
from iris_batch.output import console
from iris_batch.output.outlet import print_all
from iris_batch.process.interruption import Interruption
from iris_batch.reasons import advice
from iris_batch.secrets import TOKEN_VARIABLES
from iris_batch.settings.environment import token_in
from iris_batch.settings.load import load_settings


@dataclass(frozen=True)
class _OneRemote:
    """Takes the place of the listing."""

    url: str

    def pages(self, say: Say) -> Iterator[Page]:
        repository = Repository(github_id="", name=self.url, remote_url=self.url)
        yield Page(organization="", expected=1, repositories=(repository,))

    def is_token_rejected(self) -> bool:
        return False


@dataclass(frozen=True)
class _Printer:
    interruption: Interruption

    def digested(self, organization: str, read: Digested) -> None:
        with self.interruption.raise_on_signal():
            print_all([read.heads.digest, "\n"])

    def notice(self, notice: Notice) -> None:
        console.notify(notice)

    def tick(self, progress: Progress) -> None:
        self.interruption.raise_if_happened()


def run(arguments: Namespace, interruption: Interruption) -> int:
    with interruption.raise_on_signal():
        # GH_HOST names the server of a stored login, and this command uses none.
        settings = load_settings(vars(arguments), {**os.environ, "GH_HOST": ""})
        url = _locate(arguments.remote)
        access = Access(
            github_url=settings.github_url,
            token=token_in(TOKEN_VARIABLES, os.environ),
            certificates=prepare_clients(settings, url),
            git_version=git_version(),
        )
    cycle = Cycle(
        organization="",
        source=_OneRemote(url),
        listener=_Printer(interruption),
        settings=replace(settings, parallelism=1, deadline=math.inf, filters=NO_FILTERS),
        access=access,
        clock=Clock(),
        waits=waits.WAITS,
        login_time=None,  # A person's token is not new, so a refusal is reported without waiting.
        is_one_remote=True,
    )
    with contextlib.closing(cycle):
        result = cycle.run()
    if result.failures:
        failure = result.failures[0].failure
        remedy = _advice(failure, url, access)
        raise IrisError(f"cannot read {url} ({failure.reason}): {failure.detail} {remedy}")
    if result.error:
        raise IrisError(result.error)
    return 0


def _locate(remote: str) -> str:
    """Checks a URL, and makes a path absolute because git runs in another directory."""
    if urls.is_web(remote):
        try:
            return urls.web_url(remote)
        except ValueError as expected:
            raise UsageError(f"the remote must be {expected}.") from None
    if not remote:
        raise UsageError("the remote is empty: give a URL or a path.")
    is_url = re.match(r"[^/]+:", remote) and not os.path.exists(remote)
    return remote if is_url else os.path.abspath(remote)


def _advice(failure: Failure, url: str, access: Access) -> str:
    if not urls.is_web(url):
        return "- Check the path or the URL."
    if failure.reason in ("auth", "not_found") and not access.token_for(url):
        return "- No token was sent: set GH_TOKEN, and --github-url to this server."
    return f"- {advice(failure.reason, failure.detail)}" if failure.reason != "unknown" else ""
