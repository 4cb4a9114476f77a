"""`iris-batch digest`: a cycle over one remote."""

import contextlib
import math
import os
import re
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import dataclass, replace

from iris_batch import urls
from iris_batch.cli.clients import prepared
from iris_batch.cli.console import notify
from iris_batch.cli.interruption import Interruption
from iris_batch.cli.outlet import print_all
from iris_batch.cycle.loop import Cycle
from iris_batch.errors import IrisError, UsageError
from iris_batch.filters import NO_FILTERS
from iris_batch.github.query import Page
from iris_batch.model import Digested, Failure, Notice, Repository
from iris_batch.reasons import advice
from iris_batch.settings.load import Settings, load_settings
from iris_batch.snapshot.records import Tally


@dataclass(frozen=True)
class _OneRemote:
    url: str

    def pages(self) -> Iterator[Page]:
        yield Page("", 1, (Repository("", self.url, self.url),), (), has_next=False, cursor=None)

    def rejects_token(self) -> bool:
        return False


def run(arguments: Namespace, interruption: Interruption) -> int:
    with contextlib.ExitStack() as teardown:
        with interruption.raise_on_signal():
            environ = {**os.environ, "GH_HOST": ""}  # That names the server of a stored login.
            settings, url = load_settings(vars(arguments), environ), _locate(arguments.remote)
            settings = teardown.enter_context(prepared(settings, url))
        tally = Tally("", _for_one_remote(settings))
        cycle = teardown.enter_context(contextlib.closing(Cycle(_OneRemote(url), tally)))
        for output in cycle.run(interruption.cause):
            if isinstance(output, Notice):
                notify(output)
            elif isinstance(output, Digested):
                with interruption.raise_on_signal():
                    print_all([output.heads.digest, "\n"])
    for failure in (failed.failure for failed in tally.failures):
        remedy = _advice(failure, url, settings)
        raise IrisError(f"cannot read {url} ({failure.reason}): {failure.detail} {remedy}")
    if tally.error:
        raise IrisError(tally.error)
    return 0


def _for_one_remote(settings: Settings) -> Settings:
    """A person is waiting, with a token that was not minted seconds ago."""
    return replace(
        settings,
        parallelism=1,
        deadline=math.inf,
        patience=None,
        filters=NO_FILTERS,
        waits=replace(settings.waits, fresh_token=()),
    )


def _locate(remote: str) -> str:
    """git runs in another directory, so a path becomes absolute."""
    if urls.is_web(remote):
        try:
            return urls.web_url(remote)
        except ValueError as expected:
            raise UsageError(f"the remote must be {expected}.") from None
    if not remote:
        raise UsageError("the remote is empty: give a URL or a path.")
    is_url = re.match(r"[^/]+:", remote) and not os.path.exists(remote)
    return remote if is_url else os.path.abspath(remote)


def _advice(failure: Failure, url: str, settings: Settings) -> str:
    if not urls.is_web(url):
        return "- Check the path or the URL."
    if failure.reason in ("auth", "not_found") and not settings.token_for(url):
        return "- No token was sent: set GH_TOKEN, and --github-url to this server."
    return f"- {advice(failure.reason, failure.detail)}" if failure.reason != "unknown" else ""
