"""Runs one cycle. The main thread holds all state, and other threads only post events to it."""

import contextlib
import math
import queue
import threading
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

from iris_batch.clock import Clock
from iris_batch.cycle.pause import State
from iris_batch.cycle.pool import JobEnded, Workers
from iris_batch.cycle.scheduler import ReadOutcome, Scheduler
from iris_batch.cycle.token_watch import TokenWatch
from iris_batch.errors import (
    CutShort,
    ErrorKind,
    IrisError,
    OutputError,
    deadline_message,
    explain,
    kind_of,
    traceback_of,
)
from iris_batch.github.errors import TokenRejected
from iris_batch.github.query import Page
from iris_batch.model import Digested, Failed, Failure, Notice, Progress, Reader, Repository, Say
from iris_batch.network.access import Access
from iris_batch.network.root_certificate import RootSearch
from iris_batch.settings.load import Settings
from iris_batch.snapshot.records import CycleResult
from iris_batch.text import clean
from iris_batch.waits import Waits

_TICK_SECONDS = 0.05
_SECONDS_BEFORE_EXPLAINING_AGAIN = 60


class Source(Protocol):
    """Names the repositories. Each method runs in a thread of its own."""

    def pages(self, say: Say) -> Iterator[Page]: ...

    def is_token_rejected(self) -> bool: ...


class CycleListener(Protocol):
    """Is told what happens, always from the main thread."""

    def digested(self, organization: str, read: Digested) -> None: ...

    def notice(self, notice: Notice) -> None: ...

    def tick(self, progress: Progress) -> None:
        """Is called many times a second. It can end the cycle by raising CutShort."""


@dataclass(frozen=True)
class _ListingEnded:
    error: Exception | None


@dataclass(frozen=True)
class _TokenChecked:
    is_rejected: bool


_Event = JobEnded | Page | Notice | _ListingEnded | _TokenChecked


class Cycle:
    """The workers stay until `close`, so that the caller can print the last record first."""

    def __init__(
        self,
        *,
        organization: str,
        source: Source,
        listener: CycleListener,
        settings: Settings,
        access: Access,
        clock: Clock,
        waits: Waits,
        login_time: float | None,
        is_one_remote: bool = False,
    ) -> None:
        """Starts the workers. One remote gets no pause and no search for the root certificate."""
        self._source = source
        self._listener = listener
        self._settings = settings
        self._access = access
        self._clock = clock
        self._waits = waits
        self._is_one_remote = is_one_remote
        # Not a SimpleQueue: its `get` waits forever if a signal handler runs past the timeout.
        self._events: queue.Queue[_Event] = queue.Queue()
        self._scheduler = Scheduler(
            settings, waits, self._say, login_time=login_time, can_pause=not is_one_remote
        )
        self._token = TokenWatch(waits, login_time)
        self._root_search = RootSearch(access, settings.timeout)

        # The result so far.
        self._organization = organization
        self._expected: int | None = None
        self._listed = 0
        self._excluded: list[Repository] = []
        self._digests: Counter[Reader] = Counter()
        self._failures: list[Failed] = []
        self._is_listing = True
        self._listing_error: Exception | None = None
        self._has_reported_bug = False

        # When things last happened.
        self._clock_read_at = 0.0
        self._awake_since = 0.0
        self._workers_checked_at = -math.inf
        self._last_news_at = clock.now()
        self._explained_at: dict[str, float] = {}

        # The workers are forked here, while there is no thread yet.
        self._workers = Workers(settings.parallelism, access, waits, self._events.put)

    def close(self) -> None:
        self._workers.close()

    def run(self) -> CycleResult:
        """Returns the result however the cycle ends, unless its output cannot be written."""
        try:
            self._run_until_done()
        except (BrokenPipeError, OutputError):
            raise
        except (Exception, CutShort) as error:
            return self._result(error)
        return self._result(None)

    def _run_until_done(self) -> None:
        if not self._is_one_remote:
            self._root_search.start()
        threading.Thread(target=self._list, daemon=True).start()
        try:
            while True:
                self._listener.tick(self._progress())
                self._raise_if_cut_short()
                if not self._has_work():
                    return
                self._step()
        except CutShort:
            self._handle_waiting_events()  # Reads that have just finished are kept.
            raise

    def _raise_if_cut_short(self) -> None:
        if isinstance(self._listing_error, TokenRejected):
            raise self._listing_error  # After other listing errors, the reads go on.
        if self._token.is_dead:
            raise TokenRejected(self._access.rejected_token_message())
        if not self._has_work():
            return
        if self._clock.now() >= self._settings.deadline:
            raise CutShort(deadline_message(self._settings.deadline))
        if self._scheduler.pause.state is State.GAVE_UP:
            raise IrisError(self._scheduler.pause.why_given_up)

    def _has_work(self) -> bool:
        return self._is_listing or self._scheduler.has_work() or self._token.is_checking

    def _step(self) -> None:
        now = self._now()
        if now - self._workers_checked_at >= _TICK_SECONDS:
            self._check_workers(now)
        if not self._token.holds_reads(now):
            for job in self._scheduler.start_jobs(now):
                self._workers.submit(job, self._root_search.found)
        with contextlib.suppress(queue.Empty):
            self._handle(self._events.get(timeout=_TICK_SECONDS))
        self._handle_waiting_events()  # All at once, so that no finished read looks hung.
        self._explain_long_wait(now)
        if self._token.is_check_due():
            self._token.check_started()
            threading.Thread(target=self._check_token, daemon=True).start()

    def _now(self) -> float:
        """Returns the time, and forgives the reads in flight if the process was suspended."""
        now = self._clock.now()
        if now - self._clock_read_at > self._waits.suspension:
            self._awake_since = now
            self._scheduler.pause.forgive_reads_started_before(now)
        self._clock_read_at = now
        return now

    def _check_workers(self, now: float) -> None:
        self._workers_checked_at = now
        losses = self._workers.replace_if_broken(now, self._awake_since)
        if losses:
            self._say(Notice("a worker died or hung; the reads in flight start again"))
        for job, loss in losses:
            self._record(self._scheduler.job_lost(job, loss, now))

    def _explain_long_wait(self, now: float) -> None:
        if now - self._last_news_at < self._waits.before_explaining:
            return
        if self._scheduler.pause.state is State.PAUSED or not self._has_work():
            return
        what = self._scheduler.waiting_for() or f"for {self._settings.graphql_url}"
        if now - self._explained_at.get(what, -math.inf) > _SECONDS_BEFORE_EXPLAINING_AGAIN:
            self._explained_at[what] = now
            self._say(Notice(f"waiting {what}"))

    def _handle_waiting_events(self) -> None:
        for _ in range(self._events.qsize()):
            self._handle(self._events.get())

    def _handle(self, event: _Event) -> None:
        match event:
            case Page():
                self._take_page(event)
            case JobEnded():
                self._take_job(event)
            case Notice():
                self._say(event)
            case _TokenChecked(is_rejected):
                self._token.check_ended(is_rejected=is_rejected)
            case _ListingEnded(error):
                self._is_listing = False
                self._listing_error = error

    def _take_page(self, page: Page) -> None:
        self._last_news_at = self._clock.now()
        self._organization = page.organization
        self._expected = page.expected
        self._listed += len(page.repositories) + len(page.null_nodes)
        for explanation in page.null_nodes:
            self._failures.append(Failed(None, Failure("unlisted", clean(explanation)), attempts=0))
        for repository in page.repositories:
            if self._settings.filters.keeps(repository):
                self._scheduler.add(repository)
            else:
                self._excluded.append(repository)

    def _take_job(self, ended: JobEnded) -> None:
        if not self._workers.release(ended.job):
            return
        job, result = ended.job, ended.result
        if isinstance(result, BaseException):
            raise result
        if isinstance(result, Failure):
            self._report_bug(result)
        if not job.is_probe:
            self._token.observe(job, result)
        self._record(self._scheduler.job_ended(job, result, self._now()))

    def _report_bug(self, failure: Failure) -> None:
        """Warns of a bug in a worker, which would otherwise pass for a repository's failure."""
        if failure.traceback and not self._has_reported_bug:
            self._has_reported_bug = True
            self._say(Notice(failure.detail, is_warning=True, traceback=failure.traceback))

    def _record(self, outcomes: list[ReadOutcome]) -> None:
        for outcome in outcomes:
            self._last_news_at = self._clock.now()
            if isinstance(outcome, Failed):
                self._failures.append(outcome)
            else:
                self._digests[outcome.heads.reader] += 1
                self._listener.digested(self._organization, outcome)

    def _say(self, notice: Notice) -> None:
        self._last_news_at = self._clock.now()
        self._listener.notice(notice)

    def _progress(self) -> Progress:
        return Progress(
            done=self._digests.total() + len(self._excluded) + len(self._failures),
            total=max(self._expected or 0, self._listed),
            failed=len(self._failures),
            is_paused=self._scheduler.pause.state is State.PAUSED,
        )

    def _result(self, stopped_by: BaseException | None) -> CycleResult:
        scheduler, now = self._scheduler, self._clock.now()
        error, error_kind = self._describe_errors(stopped_by)
        fallback = scheduler.cross_check.reader_fallback
        return CycleResult(
            organization=self._organization,
            filters=self._settings.filters,
            reader=scheduler.cross_check.reader,
            parallelism=scheduler.limit,
            started_at=self._clock.started_at,
            seconds=now,
            error=error,
            error_kind=error_kind,
            traceback=traceback_of(stopped_by) or traceback_of(self._listing_error),
            expected=self._expected,
            listed=self._listed,
            excluded_ids=[each.github_id for each in self._excluded],
            excluded_private_ids=[each.github_id for each in self._excluded if each.private],
            digests_by_reader=self._digests,
            failures=self._failures + scheduler.unfinished(),
            reader_fallback=clean(fallback) if fallback else None,
            was_parallelism_lowered=scheduler.limit < self._settings.parallelism,
            paused_seconds=scheduler.pause.seconds(now),
        )

    def _describe_errors(self, stopped_by: BaseException | None) -> tuple[str | None, ErrorKind]:
        listing_error = self._listing_error
        texts = []
        if stopped_by and stopped_by is not listing_error:
            texts.append(clean(explain(stopped_by), limit=500))
        if listing_error:
            texts.append(f"cannot list {self._organization}: {clean(explain(listing_error))}")
        first_error = listing_error or stopped_by
        return "; ".join(texts) or None, kind_of(first_error) if first_error else "none"

    # These two run in threads of their own, and touch nothing but the queue of events.

    def _list(self) -> None:
        try:
            for page in self._source.pages(self._events.put):
                self._events.put(page)
        except Exception as error:  # Even a bug must end the listing, or the loop would wait on.
            self._events.put(_ListingEnded(error))
        else:
            self._events.put(_ListingEnded(None))

    def _check_token(self) -> None:
        is_rejected = False
        with contextlib.suppress(Exception):  # The loop is waiting for an answer.
            is_rejected = self._source.is_token_rejected()
        self._events.put(_TokenChecked(is_rejected))
