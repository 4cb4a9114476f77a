"""One remote's digest, by the same workers, retries and cross-check as a cycle."""

import contextlib
import os
import queue
import re
import time
from collections.abc import Callable
from dataclasses import replace

from iris_batch import urls
from iris_batch.cycle.pool import Finished
from iris_batch.cycle.scheduler import TICK_SECONDS, ReadEvent, Reads
from iris_batch.errors import IrisError, UsageError
from iris_batch.model import Digested, Failed, Notice, Repository
from iris_batch.reasons import ADVICE
from iris_batch.retry import Waits
from iris_batch.settings.load import Settings


def read_digest(remote: str, settings: Settings, waits: Waits, say: Callable[[str], None]) -> str:
    url = _locate(remote)
    events: queue.SimpleQueue[ReadEvent] = queue.SimpleQueue()
    began = time.monotonic()
    # A person is waiting, with a token that was not minted seconds ago.
    waits = replace(waits, fresh_token=())
    with contextlib.closing(Reads(replace(settings, parallelism=1), waits, events.put)) as reads:
        reads.add(Repository(github_id="", name=url, remote_url=url))
        while True:
            reads.advance(time.monotonic() - began)
            try:
                event = events.get(timeout=TICK_SECONDS)
            except queue.Empty:
                continue
            match event:
                case Finished():
                    reads.settle(event, time.monotonic() - began)
                case Notice(text):
                    say(text)
                case Digested(_, heads):
                    return heads.digest
                case Failed(_, failure):
                    advice = _advice(failure.reason, url, settings)
                    raise IrisError(
                        f"cannot read {url} ({failure.reason}): {failure.detail} {advice}"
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


def _advice(reason: str, url: str, settings: Settings) -> str:
    if not urls.is_web(url):
        return "- Check the path or the URL."
    if reason in ("auth", "not_found") and not settings.token_for(url):
        return "- No token was sent: set GH_TOKEN, and --github-url to this server."
    return f"- {ADVICE[reason]}" if reason != "unknown" else ""
