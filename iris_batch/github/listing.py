"""Walks the pages: each repository once, through rate limits and outages, or a clear error."""

import contextlib
import time
from collections import Counter
from collections.abc import Generator, Iterator
from dataclasses import replace

from iris_batch.github.client import Client
from iris_batch.github.query import Page, PageError
from iris_batch.model import Notice
from iris_batch.retry import backoff, fresh_token_retry, probe_timeout
from iris_batch.settings.load import Settings

PAGE_SIZE = 100

_MAX_TRIES = 6  # For the first page, and for each of errors and rate limits.
_TRIES_FOR_HOLES = 2
_CHECK_SECONDS = 5
_MAX_FRUITLESS_PAGES = 10
_PAGES_BEFORE_GROWING = 10
_PUBLIC_ONLY = (
    "the token lacks the scope `repo`, so only public repositories are listed; "
    "add the scope, with gh by `gh auth refresh --scopes repo`"
)


class Listing:
    """`began` is the cycle's start on the monotonic clock."""

    def __init__(self, organization: str, settings: Settings, began: float) -> None:
        self._organization = organization
        self._client = Client(organization, settings)
        self._settings = settings
        self._began = began
        self._size = PAGE_SIZE
        self._good_pages = 0
        self._expected = 0  # The largest count, so that one that falls hides no loss.
        self._usual_seconds: float | None = None  # None until a page has arrived.

    def rejects_token(self) -> bool:
        for _ in range(2):  # A fresh token can be rejected now and then.
            try:
                Client(self._organization, self._settings).page(None, 1, _CHECK_SECONDS)
            except PageError as error:
                if error.trouble == "unauthorized":
                    continue
            return False
        return True

    def pages(self) -> Iterator[Page | Notice]:
        """Raises PageError if the last page cannot be reached."""
        ids: set[str] = set()
        cursors: set[str | None] = {None}
        cursor, fruitless = None, 0
        while True:
            page = yield from self._with_fewest_holes(cursor)
            if cursor is None and page.is_public_only:
                yield Notice(_PUBLIC_ONLY, is_warning=True)
            new = {r.github_id: r for r in page.repositories if r.github_id not in ids}
            ids.update(new)
            # Null nodes have no id, so only the cursor shows that they came before.
            repeated = page.cursor in cursors and cursor is not None and page.has_next
            yield replace(
                page,
                expected=self._expected,
                repositories=tuple(new.values()),
                holes=() if repeated else page.holes,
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

    def _with_fewest_holes(self, cursor: str | None) -> Generator[Notice, None, Page]:
        page = yield from self._insist(cursor)
        with contextlib.suppress(PageError):  # A page with holes is better than none.
            for _ in range(_TRIES_FOR_HOLES):
                if not page.holes:
                    break
                time.sleep(self._settings.waits.transient)
                again = yield from self._insist(cursor)
                if again.repositories and len(again.holes) < len(page.holes):
                    page = again
        return page

    def _insist(self, cursor: str | None) -> Generator[Notice, None, Page]:
        tries: Counter[bool] = Counter()
        timeout, size, give_up_at = self._settings.timeout, self._size, None
        while True:
            started = self._clock()
            try:
                page = self._page(cursor, timeout)
            except PageError as error:
                if self._usual_seconds is not None and error.trouble != "quota":
                    give_up_at = give_up_at or self._clock() + (self._settings.patience or 0)
                    timeout = probe_timeout(self._usual_seconds, timeout, self._settings.waits)
                else:  # A wrong URL must fail soon, and a spent quota is no storm: it has an end.
                    give_up_at = None
                limited = error.trouble in ("rate_limited", "quota")
                tries[limited] += 1
                wait = self._wait(error, tries[limited], started, give_up_at)
                if error.trouble == "heavy":
                    self._size, self._good_pages = max(self._size // 2, 1), 0
                yield Notice(f"listing: waiting {wait:.1f} s to try again: {error}")
                time.sleep(wait)
            else:
                self._usual_seconds = self._clock() - started
                if tries[False] > PAGE_SIZE.bit_length():  # Even the smallest page failed.
                    self._size = size
                return page

    def _page(self, cursor: str | None, timeout: float) -> Page:
        page = self._client.page(cursor, self._size, timeout)
        self._expected = max(self._expected, page.expected)
        if (
            cursor is None
            and self._expected
            and not (page.repositories or page.holes or page.has_next)
        ):
            raise PageError(
                "transient", f"GitHub counts {self._expected} repositories but lists none"
            )
        # One bad moment must not leave a long listing on small pages.
        self._good_pages += 1
        if self._good_pages % _PAGES_BEFORE_GROWING == 0:
            self._size = min(self._size * 2, PAGE_SIZE)
        return page

    def _wait(
        self, error: PageError, tries: int, started: float, give_up_at: float | None
    ) -> float:
        """Seconds until the next try. Raises if there is to be none."""
        waits, now = self._settings.waits, self._clock()
        if error.trouble in ("unauthorized", "refused"):
            retry = fresh_token_retry(started, waits)
            if retry is None:
                raise error
            return max(retry - now, 0)
        if error.trouble == "final":
            raise error
        if error.trouble == "rate_limited" and error.wait is None:
            least, wait = waits.rate_limited, backoff(waits.rate_limited, tries)
        else:
            least = error.wait or 0
            wait = max(least + waits.transient, backoff(waits.transient, tries))
        if give_up_at is None and tries >= _MAX_TRIES:
            raise PageError("final", f"gave up after {tries} tries, run again later: {error}")
        if now + least < self._settings.deadline and give_up_at is not None:
            if now + least >= give_up_at:
                raise PageError("final", f"waiting would outlast --patience, run later: {error}")
            wait = min(wait, give_up_at - now)
        if now + wait >= self._settings.deadline:
            raise PageError("final", f"a wait of {wait:.0f} s would pass the deadline: {error}")
        return wait
