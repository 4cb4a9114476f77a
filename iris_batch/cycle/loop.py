"""One cycle: pages in, digests out. The main thread holds all state; others only post events."""

import contextlib
import math
import queue
import threading
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass
from typing import Protocol

from iris_batch.cycle.pool import Finished, Workers
from iris_batch.cycle.scheduler import Outcome, Scheduler
from iris_batch.cycle.token_watch import TokenWatch
from iris_batch.errors import deadline_message, explain
from iris_batch.github.query import Page, PageError
from iris_batch.model import Digested, Failed, Failure, Notice
from iris_batch.snapshot.records import Tally
from iris_batch.text import clean

_TICK_SECONDS = 0.05
_SUSPENSION_SECONDS = 1  # A longer gap between two looks at the clock means that we were stopped.
_EXPLAIN_SECONDS = 60  # Before the same wait is explained again.
_TOKEN_DIED = "GitHub rejects the token, which may have expired; run again with a valid one"


class Source(Protocol):
    """Names the repositories. Each method runs in a thread of its own."""

    def pages(self) -> Iterator[Page | Notice]: ...

    def rejects_token(self) -> bool: ...


@dataclass(frozen=True)
class _ListingEnded:
    error: PageError | None


@dataclass(frozen=True)
class _TokenChecked:
    dead: bool


_Event = Finished | Page | Notice | _ListingEnded | _TokenChecked


class Cycle:
    """Fills in the tally. The workers stay until `close`, so that the last record can go first."""

    def __init__(self, source: Source, tally: Tally) -> None:
        self._source = source
        self._tally = tally
        self._settings = tally.settings
        self._events: queue.SimpleQueue[_Event] = queue.SimpleQueue()
        self._scheduler = Scheduler(self._settings)
        self._token = TokenWatch(self._settings.waits)
        self._listing_end: _ListingEnded | None = None
        self._next_inspection = self._awake_since = self._last_look = 0.0
        self._last_news = tally.clock()
        self._explained: dict[str, float] = {}
        self._workers = Workers(self._settings, self._events.put)  # While there is no thread.

    def close(self) -> None:
        self._workers.close()

    def run(
        self, interruption: Callable[[], str | None]
    ) -> Generator[Digested | Notice | None, None, None]:
        """None comes every tick, so that the caller gets its turn even while nothing happens."""
        cut_short: str | None = "the cycle was abandoned"
        try:
            threading.Thread(target=self._list, daemon=True).start()
            while not (cut_short := interruption() or self._cut_short()) and self._has_work():
                yield from self._count(self._tick())
                yield None
            yield from self._count(self._backlog())
        except Exception as error:
            cut_short = clean(explain(error))
        finally:
            self._end(cut_short)

    def _now(self) -> float:
        now = self._tally.clock()
        if now - self._last_look > _SUSPENSION_SECONDS:
            self._awake_since = now
            self._scheduler.pause.excuse(now)
        self._last_look = now
        return now

    def _cut_short(self) -> str | None:
        if self._token.dead:
            return _TOKEN_DIED
        if self._tally.clock() >= (seconds := self._settings.deadline) and self._has_work():
            return deadline_message(seconds)
        return self._scheduler.pause.gave_up

    def _has_work(self) -> bool:
        return bool(not self._listing_end or self._scheduler.open or self._token.checking)

    def _tick(self) -> Iterator[Outcome]:
        now = self._now()
        if now >= self._next_inspection:
            self._next_inspection = now + _TICK_SECONDS
            yield from self._inspect_workers(now)
        if not self._token.pauses_reads(now):
            for job in self._scheduler.start(now):
                self._workers.submit(job)
        with contextlib.suppress(queue.Empty):
            yield from self._handle(self._events.get(timeout=_TICK_SECONDS))
        yield from self._backlog()  # In one go, so that no finished read looks overdue.
        yield from self._explain_wait(now)
        self._tally.is_paused = self._scheduler.pause.is_declared
        if self._token.begin_check():
            threading.Thread(target=self._check_token, daemon=True).start()

    def _explain_wait(self, now: float) -> Iterator[Notice]:
        if now - self._last_news < self._settings.waits.moment or self._tally.is_paused:
            return
        what = self._scheduler.waiting_for() or f"for {self._settings.graphql_url}"
        if self._has_work() and now - self._explained.get(what, -math.inf) > _EXPLAIN_SECONDS:
            self._explained[what] = now
            yield Notice(f"waiting {what}")

    def _inspect_workers(self, now: float) -> Iterator[Outcome]:
        if losses := self._workers.replace_if_broken(now, self._awake_since):
            yield Notice("a worker died or hung; the reads in flight start again")
        for job, loss in losses:
            yield from self._scheduler.recover(job, loss, now)

    def _backlog(self) -> Iterator[Outcome]:
        for _ in range(self._events.qsize()):
            yield from self._handle(self._events.get())

    def _handle(self, event: _Event) -> Iterator[Outcome]:
        match event:
            case Page():
                yield from self._take_page(event)
            case Finished(job, result) if self._workers.release(job):
                if isinstance(result, BaseException):
                    raise result
                if not job.is_probe:
                    self._token.observe(job.task.repository.github_id, result, job.started)
                yield from self._scheduler.settle(job, result, self._now())
            case Notice():
                yield event
            case _TokenChecked(dead):
                self._token.end_check(dead=dead)
            case _ListingEnded(error):
                self._listing_end = event
                # After any other error, what is listed can still be read.
                self._token.dead |= error is not None and error.trouble == "unauthorized"

    def _take_page(self, page: Page) -> Iterator[Failed]:
        tally, self._last_news = self._tally, self._last_look
        tally.organization, tally.expected = page.organization, page.expected
        tally.listed += len(page.repositories) + len(page.holes)
        for hole in page.holes:
            yield Failed(None, Failure("unlisted", clean(hole)), attempts=0)
        for repository in page.repositories:
            if self._settings.filters.keeps(repository):
                self._scheduler.add(repository)
            else:
                tally.excluded_ids.append(repository.github_id)

    def _count(self, outcomes: Iterator[Outcome]) -> Iterator[Digested | Notice]:
        for outcome in outcomes:
            self._last_news = self._last_look
            if isinstance(outcome, Failed):
                self._tally.failures.append(outcome)
                continue
            if isinstance(outcome, Digested):
                self._tally.served[outcome.heads.reader] += 1
            yield outcome

    def _end(self, cut_short: str | None) -> None:
        tally, scheduler = self._tally, self._scheduler
        errors = [cut_short] if cut_short else []
        if self._listing_end and (failed := self._listing_end.error):
            errors = [] if failed.trouble == "unauthorized" else errors
            errors.append(f"cannot list {tally.organization}: {clean(str(failed))}")
        tally.error = "; ".join(errors) or None
        tally.paused_seconds = scheduler.pause.seconds(tally.clock())
        tally.unfinished = scheduler.unfinished()
        tally.reader_fallback = clean(scheduler.cross_check.fallback or "") or None
        if scheduler.limit < self._settings.parallelism:
            tally.lowered_parallelism = scheduler.limit

    # These two run in threads of their own, and touch nothing but the queue.

    def _list(self) -> None:
        try:
            for event in self._source.pages():
                self._events.put(event)
        except PageError as error:
            self._events.put(_ListingEnded(error))
        except Exception as error:  # Even a bug must end the listing, or the loop would wait on.
            self._events.put(_ListingEnded(PageError("final", explain(error))))
        else:
            self._events.put(_ListingEnded(None))

    def _check_token(self) -> None:
        dead = False
        with contextlib.suppress(Exception):  # The loop waits for an answer.
            dead = self._source.rejects_token()
        self._events.put(_TokenChecked(dead))
