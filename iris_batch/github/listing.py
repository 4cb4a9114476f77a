"""Lists an organization's repositories page by page, each of them once."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, replace

from iris_batch.clock import Clock
from iris_batch.github import query
from iris_batch.github.api import Api, Request
from iris_batch.github.errors import ApiError, TemporaryError, TokenRejected, TooHeavy
from iris_batch.github.query import Page
from iris_batch.github.retry import Retrier
from iris_batch.model import Notice, Reply, Say
from iris_batch.network.access import Access
from iris_batch.settings.load import Settings
from iris_batch.waits import Waits

PAGE_SIZE = 100

_RETRIES_FOR_NULL_NODES = 2
_TOKEN_CHECK_SECONDS = 5
_MAX_PAGES_WITH_NOTHING_NEW = 10
_PAGES_BEFORE_GROWING = 10
_PUBLIC_ONLY = (
    "the token lacks the scope `repo`, so only public repositories are listed; "
    "add the scope, with gh by `gh auth refresh --scopes repo`"
)
_FINE_GRAINED = "github_pat_"


@dataclass(kw_only=True)
class Listing:
    organization: str
    settings: Settings
    access: Access
    clock: Clock
    waits: Waits
    login_time: float

    def __post_init__(self) -> None:
        self._api = Api(self.access.certificates)
        self._size = PAGE_SIZE
        self._pages_at_this_size = 0
        self._expected = 0  # The largest count so far, so that a count that falls hides no loss.

    def pages(self, say: Say) -> Iterator[Page]:
        """Yields the pages, and raises ApiError if the last one cannot be reached."""
        retrier = Retrier(
            activity="listing",
            settings=self.settings,
            clock=self.clock,
            waits=self.waits,
            say=say,
            login_time=self.login_time,
            is_url_known_to_work=self.access.has_api_worked,
        )
        seen_ids: set[str] = set()
        seen_cursors: set[str | None] = {None}
        cursor = None
        pages_with_nothing_new = 0
        has_private = False
        while True:
            page = self._page_with_fewest_null_nodes(cursor, retrier)
            if cursor is None and page.is_public_only:
                say(Notice(_PUBLIC_ONLY, is_warning=True))
            new = {r.github_id: r for r in page.repositories if r.github_id not in seen_ids}
            seen_ids.update(new)
            has_private = has_private or any(repository.private for repository in new.values())
            # Null nodes have no id, so only the cursor shows that they came before.
            is_repeated = cursor is not None and page.has_next and page.cursor in seen_cursors
            yield replace(
                page,
                expected=self._expected,
                repositories=tuple(new.values()),
                null_nodes=() if is_repeated else page.null_nodes,
            )
            if not page.has_next:
                if not has_private and self.access.token.startswith(_FINE_GRAINED):
                    say(_no_private_notice(page.organization))
                return
            pages_with_nothing_new = 0 if new or page.null_nodes else pages_with_nothing_new + 1
            if page.cursor in seen_cursors or pages_with_nothing_new >= _MAX_PAGES_WITH_NOTHING_NEW:
                raise ApiError("GitHub's cursor does not advance; run again later")
            cursor = page.cursor
            seen_cursors.add(cursor)

    def is_token_rejected(self) -> bool:
        """Asks the API about the token. It may run beside `pages`, in another thread."""
        if not self._gets_401():
            return False
        self.clock.sleep(self.waits.after_error)  # One 401 is no proof.
        return self._gets_401()

    def _gets_401(self) -> bool:
        try:
            self._request_page(Api(self.access.certificates), None, 1, _TOKEN_CHECK_SECONDS)
        except ApiError as error:
            return isinstance(error, TokenRejected)
        return False

    def _page_with_fewest_null_nodes(self, cursor: str | None, retrier: Retrier) -> Page:
        page = self._page_with_retries(cursor, retrier)
        with contextlib.suppress(ApiError):  # A page with null nodes is better than none.
            for _ in range(_RETRIES_FOR_NULL_NODES):
                if not page.null_nodes:
                    break
                self.clock.sleep(self.waits.after_error)
                again = self._page_with_retries(cursor, retrier)
                if again.repositories and len(again.null_nodes) < len(page.null_nodes):
                    page = again
        return page

    def _page_with_retries(self, cursor: str | None, retrier: Retrier) -> Page:
        """Halves the page each time that it is too heavy, and lets later pages grow again."""
        size_before = self._size
        has_smallest_failed = False

        def attempt(timeout: float) -> Page:
            nonlocal has_smallest_failed
            try:
                return self._checked_page(cursor, timeout)
            except TooHeavy:
                if self._size == 1:
                    has_smallest_failed = True
                self._resize(self._size // 2)
                raise

        page = retrier.run(attempt)
        self._pages_at_this_size += 1
        if has_smallest_failed:  # Then the cause was an outage, and not the size.
            self._resize(size_before)
        elif self._pages_at_this_size >= _PAGES_BEFORE_GROWING:
            self._resize(self._size * 2)
        return page

    def _resize(self, size: int) -> None:
        self._size = min(max(size, 1), PAGE_SIZE)
        self._pages_at_this_size = 0

    def _checked_page(self, cursor: str | None, timeout: float) -> Page:
        page = self._request_page(self._api, cursor, self._size, timeout)
        self._expected = max(self._expected, page.expected)
        is_empty = not (page.repositories or page.null_nodes or page.has_next)
        if cursor is None and is_empty and self._expected:
            raise TemporaryError(f"GitHub counts {self._expected} repositories but lists none")
        return page

    def _request_page(self, api: Api, cursor: str | None, size: int, timeout: float) -> Page:
        variables = {"login": self.organization, "first": size, "after": cursor}
        request = Request(
            "POST",
            self.settings.graphql_url,
            self.access.token,
            payload={"query": query.QUERY, "variables": variables},
            headers={"X-Github-Next-Global-ID": "1"},  # One stable format, since diff joins on ids.
        )
        return api.call(request, self._interpret, timeout)

    def _interpret(self, reply: Reply) -> Page:
        return query.interpret(reply, self.access, may_name_private=self.settings.filters.private)


def _no_private_notice(organization: str) -> Notice:
    """It is no warning, because an organization may have only public repositories."""
    return Notice(
        f"the fine-grained token lists no private repository; if {organization} has any, check "
        f"that the token's resource owner is {organization}, that the token does not await "
        "approval there, and that it has access to them"
    )
