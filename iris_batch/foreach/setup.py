"""Sets up what the jobs need, for a run and for `--try` alike."""

import contextlib
import threading
from collections.abc import Iterator, Sequence

from iris_batch import waits
from iris_batch.clock import Clock
from iris_batch.foreach.clone.mirrors import Mirrors
from iris_batch.foreach.command_logs import CommandLogs
from iris_batch.foreach.handler import Handler
from iris_batch.foreach.jobs import Job, Options
from iris_batch.foreach.plan import needs_login, urls_to_probe
from iris_batch.foreach.relay import Relay
from iris_batch.foreach.variables import inherited_environment
from iris_batch.snapshot.file import Snapshot


@contextlib.contextmanager
def handler_for(
    jobs: Sequence[Job],
    new: Snapshot,
    options: Options,
    clock: Clock,
    temporary_folder: str | None,
    mirrors: Mirrors | None,
    folder_for_results: str | None,
) -> Iterator[Handler]:
    """Logs in if the jobs need it. What is minted is revoked afterwards."""

    def budget_left() -> float:
        return options.budget - clock.now()

    with contextlib.ExitStack() as cleanup:
        settings, server, tokens = options.settings, None, None
        if settings and needs_login(jobs, options):
            # Imported here, since they load requests, which takes longer than a quick run.
            from iris_batch.foreach.clone.server import Server
            from iris_batch.foreach.clone.tokens import Tokens
            from iris_batch.github.connection import explained_if_slow

            tokens = Tokens(
                new.organization or "", settings, budget_left, with_pull_requests=options.pass_token
            )
            cleanup.callback(tokens.close)
            with explained_if_slow(settings.github_url, waits.WAITS):
                tokens.mint()
            if options.uses_clones and temporary_folder:
                server = Server(
                    settings,
                    tokens,
                    urls_to_probe=urls_to_probe(new, jobs),
                    clone_count=sum(job.fetches for job in jobs),
                    temporary_folder=temporary_folder,
                    budget_left=budget_left,
                )
        stop = threading.Event()
        relay = Relay(is_in_one_piece=options.jobs > 1, stop=stop)
        yield Handler(
            options=options,
            environment=inherited_environment() if options.command and jobs else {},
            output=relay if options.logs is None else CommandLogs(options.logs),
            stop=stop,
            temporary_folder=temporary_folder,
            mirrors=mirrors,
            folder_for_results=folder_for_results,
            server=server,
            tokens=tokens,
        )
