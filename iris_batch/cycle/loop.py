"""One cycle: pages in, records out. One loop over one queue of events holds all of the state."""

import contextlib
import queue
import threading
import time
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass, replace

from iris_batch.cycle.pool import Finished, PoolError
from iris_batch.cycle.scheduler import TICK_SECONDS, ReadEvent, Reads
from iris_batch.cycle.token_watch import TokenWatch
from iris_batch.github.client import Api
from iris_batch.github.listing import Listing
from iris_batch.github.query import Page, PageError
from iris_batch.model import Digested, Failed, Failure, Notice
from iris_batch.retry import Waits
from iris_batch.settings.load import Settings
from iris_batch.snapshot.records import Record, Tally, failures_record, repository_record
from iris_batch.text import clean

_TOKEN_DIED = "GitHub rejects the token, which may have expired; run again with a valid one"


@dataclass(frozen=True)
class _ListingEnded:
    error: PageError | None


@dataclass(frozen=True)
class _TokenChecked:
    dead: bool


_Event = ReadEvent | Page | _ListingEnded | _TokenChecked

# A Tally comes every tick, so that the caller gets its turn even while nothing happens.
Output = Record | Notice | Tally


class Cycle:
    def __init__(self, organization: str, settings: Settings, waits: Waits) -> None:
        self._began = time.monotonic()
        self._settings = settings
        self._waits = waits
        self._tally = Tally(organization)
        self._events: queue.SimpleQueue[_Event] = queue.SimpleQueue()
        self._api = Api(organization, settings)
        self._token = TokenWatch(waits)
        self._listing_end: _ListingEnded | None = None

    def run(self, interruption: Callable[[], str | None]) -> Generator[Output, None, None]:
        """The `failures` record comes last, and before the workers are torn down."""
        # The workers are forked first, while there is no thread.
        warm_up = self._settings.reader == "http"
        self._reads = Reads(self._settings, self._waits, self._events.put, warm_up=warm_up)
        with contextlib.closing(self._reads):
            threading.Thread(target=self._list, daemon=True).start()
            cut_short = None
            try:
                while not (cut_short := interruption() or self._cut_short()) and self._has_work():
                    yield from self._tick()
            except PoolError as error:
                cut_short = str(error)
            while not self._events.empty():
                yield from self._handle(self._events.get())
            yield self._tally
            yield self._last_record(cut_short)

    def _clock(self) -> float:
        return time.monotonic() - self._began

    def _cut_short(self) -> str | None:
        if self._token.dead:
            return _TOKEN_DIED
        if self._clock() >= self._settings.deadline and self._has_work():
            seconds = self._settings.deadline
            return f"the deadline of {seconds:g} s passed; raise --deadline or narrow the filters"
        return None

    def _has_work(self) -> bool:
        return bool(not self._listing_end or self._reads.open or self._token.checking)

    def _tick(self) -> Iterator[Output]:
        now = self._clock()
        self._reads.advance(now, paused=self._token.pauses_reads(now))
        with contextlib.suppress(queue.Empty):
            yield from self._handle(self._events.get(timeout=TICK_SECONDS))
        # A backlog is cleared in one go, so that no finished read is mistaken for an overdue one.
        for _ in range(self._events.qsize()):
            yield from self._handle(self._events.get())
        if self._token.begin_check():
            threading.Thread(target=self._check_token, daemon=True).start()
        yield self._tally

    def _handle(self, event: _Event) -> Iterator[Output]:
        match event:
            case Page():
                self._take_page(event)
            case Finished(job, result):
                self._token.observe(job.task.repository.github_id, result, job.started)
                self._reads.settle(event, self._clock())
            case Digested():
                self._tally.served[event.heads.reader] += 1
                yield repository_record(self._tally.organization, event)
            case Failed():
                self._tally.failures.append(event)
            case Notice():
                yield event
            case _TokenChecked(dead):
                self._token.end_check(dead=dead)
            case _ListingEnded(error):
                self._listing_end = event
                # After any other error, what is listed can still be read.
                self._token.dead |= error is not None and error.trouble == "unauthorized"

    def _take_page(self, page: Page) -> None:
        tally = self._tally
        tally.organization, tally.expected = page.organization, page.expected
        tally.listed += len(page.repositories) + len(page.holes)
        for hole in page.holes:
            tally.failures.append(Failed(None, Failure("unlisted", self._clean(hole)), attempts=0))
        for repository in page.repositories:
            if self._settings.filters.keeps(repository):
                self._reads.add(repository)
            else:
                tally.excluded += 1

    def _last_record(self, cut_short: str | None) -> Record:
        errors = [cut_short] if cut_short else []
        if self._listing_end and (failed := self._listing_end.error):
            errors = [] if failed.trouble == "unauthorized" else errors
            errors.append(f"cannot list {self._tally.organization}: {self._clean(str(failed))}")
        fallback = self._reads.trust.fallback
        return failures_record(
            # A copy, so that the bar stays where the work stopped.
            replace(self._tally, failures=self._tally.failures + self._reads.unfinished()),
            error="; ".join(errors) or None,
            filters=self._settings.filters,
            reader=self._reads.trust.reader,
            reader_fallback=fallback and self._clean(fallback),
            parallelism=self._reads.limit,
            fell_back=self._reads.limit < self._settings.parallelism,
            seconds=self._clock(),
        )

    def _clean(self, text: str) -> str:
        return clean(text, self._settings.token)

    # These two run in threads of their own, and touch nothing but the queue.

    def _list(self) -> None:
        listing = Listing(
            self._api.page,
            sleep=time.sleep,
            clock=self._clock,
            deadline=self._settings.deadline,
            waits=self._waits,
        )
        try:
            for event in listing.pages():
                self._events.put(event)
        except PageError as error:
            self._events.put(_ListingEnded(error))
        except Exception as error:  # Even a bug must end the listing, or the loop would wait on.
            self._events.put(_ListingEnded(PageError("final", repr(error))))
        else:
            self._events.put(_ListingEnded(None))

    def _check_token(self) -> None:
        # Twice, because a fresh token can be rejected now and then.
        self._events.put(_TokenChecked(self._api.rejects_token() and self._api.rejects_token()))
