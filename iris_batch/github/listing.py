"""Walks the pages: each repository once, through rate limits and outages, or a clear error."""

import time
from collections import Counter
from collections.abc import Generator, Iterator
from dataclasses import replace

from iris_batch.github.client import Client
from iris_batch.github.query import Page, PageError
from iris_batch.model import Notice
from iris_batch.retry import backoff, fresh_token_retry
from iris_batch.settings.load import Settings

PAGE_SIZE = 100

_MAX_TRIES = 6  # For one page, and for each of errors and rate limits.
_MAX_FRUITLESS_PAGES = 10
_PAGES_BEFORE_GROWING = 10


class Listing:
    """`began` is the cycle's start on the monotonic clock."""

    def __init__(self, organization: str, settings: Settings, began: float) -> None:
        self._client = Client(organization, settings)
        self._settings = settings
        self._began = began
        self._size = PAGE_SIZE
        self._good_pages = 0

    def rejects_token(self) -> bool:
        # Twice, because a fresh token can be rejected now and then.
        return self._client.rejects_token() and self._client.rejects_token()

    def pages(self) -> Iterator[Page | Notice]:
        """Raises PageError if the last page cannot be reached."""
        ids: set[str] = set()
        cursors: set[str | None] = {None}
        cursor, fruitless = None, 0
        while True:
            page = yield from self._insist(cursor)
            new = {r.github_id: r for r in page.repositories if r.github_id not in ids}
            ids.update(new)
            # Null nodes have no id, so only the cursor shows that they came before.
            repeated = page.cursor in cursors and cursor is not None and page.has_next
            yield replace(
                page, repositories=tuple(new.values()), holes=() if repeated else page.holes
            )
            if not page.has_next:
                return
            fruitless = 0 if new or page.holes else fruitless + 1
            if page.cursor in cursors or fruitless >= _MAX_FRUITLESS_PAGES:
                raise PageError("final", "GitHub's cursor does not advance; run again later")
            cursor = page.cursor
            cursors.add(cursor)

    def _clock(self) -> float:
        return time.monotonic() - self._began

    def _insist(self, cursor: str | None) -> Generator[Notice, None, Page]:
        tries: Counter[bool] = Counter()
        while True:
            started = self._clock()
            try:
                return self._page(cursor)
            except PageError as error:
                limited = error.trouble == "rate_limited"
                tries[limited] += 1
                wait = self._wait(error, tries[limited], started)
                if error.trouble == "heavy":
                    self._size, self._good_pages = max(self._size // 2, 1), 0
                yield Notice(f"listing: waiting {wait:.1f} s to try again: {error}")
                time.sleep(wait)

    def _page(self, cursor: str | None) -> Page:
        page = self._client.page(cursor, self._size)
        if (
            cursor is None
            and page.expected
            and not (page.repositories or page.holes or page.has_next)
        ):
            raise PageError(
                "transient", f"GitHub counts {page.expected} repositories but lists none"
            )
        # One bad moment must not leave a long listing on small pages.
        self._good_pages += 1
        if self._good_pages % _PAGES_BEFORE_GROWING == 0:
            self._size = min(self._size * 2, PAGE_SIZE)
        return page

    def _wait(self, error: PageError, tries: int, started: float) -> float:
        """Seconds until the next try. Raises if there is to be none."""
        if error.trouble in ("unauthorized", "refused"):
            retry = fresh_token_retry(started, self._settings.waits)
            if retry is None:
                raise error
            return max(retry - self._clock(), 0)
        if error.trouble == "final":
            raise error
        if tries >= _MAX_TRIES:
            raise PageError("final", f"gave up after {tries} tries, run again later: {error}")
        if error.trouble == "rate_limited" and error.wait is None:
            wait = backoff(self._settings.waits.rate_limited, tries)
        else:  # The margin also covers a clock that is ahead of GitHub's.
            wait = (error.wait or 0) + backoff(self._settings.waits.transient, tries)
        if self._clock() + wait >= self._settings.deadline:
            raise PageError("final", f"a wait of {wait:.0f} s would pass the deadline: {error}")
        return wait
