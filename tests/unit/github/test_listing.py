"""The listing, against the stand-in. test_query.py has the replies one by one."""

import itertools
import json
import socket
import time
from dataclasses import dataclass, field, replace

import pytest

from iris_batch.github.errors import ApiError, TokenRejected
from iris_batch.waits import Waits
from tests.support.acme import edit_pages, on_pages, rate_limited
from tests.support.api import new_listing
from tests.support.standin.github import BAD_CREDENTIALS, TOKEN
from tests.support.standin.wire import DROP, STALL, Reply


@dataclass
class Listed:
    sleeps: list
    pages: list = field(default_factory=list)
    notices: list = field(default_factory=list)
    error: ApiError | None = None

    @property
    def names(self):
        return [repository.name for page in self.pages for repository in page.repositories]


def list_all(acme, **options):
    listing = new_listing(acme, **options)
    listed = Listed(listing.clock.sleeps)
    try:
        for page in listing.pages(lambda notice: listed.notices.append(notice.text)):
            listed.pages.append(page)
    except ApiError as error:
        listed.error = error
    return listed


def test_pushes_and_renames_during_paging_lose_and_repeat_nothing(acme):
    def fault(request):
        if len(acme.pages()) == 2:
            acme.repos["r240"].pushed_at = acme.repos["r3"].pushed_at = "2026-12-24T00:00:00Z"
            acme.rename("r230", "aaa")

    acme.fill(250).fault = fault
    assert list_all(acme).names == list(acme.repos)


def test_a_repository_that_is_listed_twice_comes_out_once(acme):
    first = []

    def repeat_the_first(connection):
        first.append(connection["nodes"][0])
        connection["nodes"].append({**first[0], "name": "renamed"} if first[1:] else first[0])

    edit_pages(acme.fill(101), repeat_the_first)
    assert list_all(acme).names == list(acme.repos)


@pytest.mark.parametrize("cursor", ['["", 100]', None])
def test_a_cursor_that_never_advances_is_an_error(acme, cursor):
    edit_pages(acme.fill(250), lambda connection: connection["pageInfo"].update(endCursor=cursor))
    listed = list_all(acme)
    assert "cursor does not advance" in str(listed.error) and len(listed.names) < 250


def test_endless_new_cursors_with_nothing_new_are_an_error(acme):
    cursors = (json.dumps(["", number]) for number in itertools.count(5))
    edit_pages(
        acme.fill(2), lambda c: c["pageInfo"].update(hasNextPage=True, endCursor=next(cursors))
    )
    listed = list_all(acme)
    assert "cursor does not advance" in str(listed.error) and listed.names == ["r0", "r1"]


def test_a_null_node_is_asked_for_twice_more_and_paging_goes_on(acme):
    acme.fill(103).repos["r1"].null_node = True
    listed = list_all(acme)
    assert len(listed.names) == 102 and "not accessible" in listed.pages[0].null_nodes[0]
    assert [page["after"] is None for page in acme.pages()] == [True, True, True, False]


def test_a_null_node_that_passes_is_listed(acme):
    def null_at_first(connection):
        if len(acme.pages()) < 3:
            connection["nodes"][1] = None

    edit_pages(acme.fill(2), null_at_first)
    assert list_all(acme).names == ["r0", "r1"]


def test_a_page_that_is_too_slow_is_asked_again_smaller(acme):
    too_slow = Reply(502, b"<html>Bad gateway</html>", "text/html")
    acme.fill(120).fault = lambda request: too_slow if request.variables["first"] > 50 else None
    assert list_all(acme).names == list(acme.repos)
    assert [page["first"] for page in acme.pages()] == [100, 50, 50, 50]


def test_dropped_cut_off_and_empty_replies_are_tried_again(acme):
    cut_off = Reply(200, [b'{"data": {"repos'], "application/json")
    acme.fill(1).fault = on_pages(DROP, cut_off, Reply(200))
    listed = list_all(acme)
    assert listed.names == ["r0"] and " ".join(listed.notices).count("to try again") == 3


def test_stalled_and_trickling_replies_are_tried_again(acme):
    trickle = Reply(200, (time.sleep(0.05) or b" " for _ in range(600)), "application/json")
    acme.fill(1).fault = on_pages(STALL, trickle)
    listed = list_all(acme, timeout="0.5")
    assert listed.names == ["r0"]
    assert " ".join(listed.notices).count("no complete reply within 0.5 s") >= 2


def test_a_server_that_comes_back_slow_gets_ever_more_time(acme):
    def fault(request):
        if len(acme.requests) > 2:
            time.sleep(0.15)
        return Reply(503) if len(acme.requests) == 2 else None

    acme.fill(101).fault = fault
    assert list_all(acme, waits=Waits(probe_timeout=0.05)).names == list(acme.repos)


def test_a_spent_quota_is_waited_out_aloud_and_past_the_patience(acme):
    acme.fill(101).fault = on_pages(None, rate_limited(seconds=1000))
    listed = list_all(acme)
    assert len(listed.names) == 101 and 998 < sum(listed.sleeps) < 1002
    assert "waiting" in listed.notices[0] and "rate limit" in listed.notices[0]


def test_a_reset_past_the_deadline_is_an_error_at_once(acme):
    acme.fill(2).fault = on_pages(rate_limited(seconds=3600))
    listed = list_all(acme)
    assert "would pass the deadline" in str(listed.error) and listed.sleeps == []


def test_retry_after_is_kept(acme):
    acme.fill(1).fault = on_pages(Reply(503, headers={"Retry-After": 40}))
    assert 40 <= sum(list_all(acme).sleeps) < 42


@pytest.mark.parametrize("reply", [Reply(503), Reply(502), DROP], ids=["503", "502", "drop"])
def test_an_outage_at_the_first_page_is_waited_out(acme, reply):
    acme.fill(2).fault = on_pages(*[reply] * 12)
    listed = list_all(acme)
    assert listed.names == ["r0", "r1"] and sum(listed.sleeps) > 45


def test_an_outage_at_the_first_page_is_an_error_after_the_patience(acme):
    acme.fill(2).fault = lambda request: Reply(503)
    listed = list_all(acme, patience="100")
    assert "HTTP 503" in str(listed.error) and "--patience" in str(listed.error)
    assert listed.pages == [] and sum(listed.sleeps) == pytest.approx(100)


def test_a_refused_connection_at_the_first_page_is_an_error_after_six_tries(acme):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        listed = list_all(acme, github_url=f"http://127.0.0.1:{not_listening.getsockname()[1]}")
    assert "after 6 tries" in str(listed.error) and len(listed.sleeps) == 5


def fail_lookups(monkeypatch, numbers):
    """Makes those lookups of a name fail, counted from 0."""
    real, lookups = socket.getaddrinfo, itertools.count()

    def look_up(*arguments):
        if next(lookups) in numbers:
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        return real(*arguments)

    monkeypatch.setattr(socket, "getaddrinfo", look_up)


def test_a_name_that_does_not_resolve_at_first_is_an_error_after_six_tries(acme, monkeypatch):
    fail_lookups(monkeypatch, range(6))
    listed = list_all(acme.fill(1))
    assert "after 6 tries" in str(listed.error) and len(listed.sleeps) == 5


def test_a_name_that_stops_resolving_after_the_first_page_is_waited_for(acme, monkeypatch):
    fail_lookups(monkeypatch, range(1, 11))
    acme.fill(101).fault = on_pages(None, DROP)
    listed = list_all(acme)
    assert len(listed.names) == 101 and len(listed.sleeps) == 11


def test_the_tries_of_an_outage_do_not_count_as_signs_of_a_wrong_url(acme, monkeypatch):
    fail_lookups(monkeypatch, range(7, 12))
    acme.fill(1).fault = on_pages(*[Reply(503)] * 7)
    listed = list_all(acme)
    assert listed.names == ["r0"] and len(listed.sleeps) == 12


def test_signs_of_a_wrong_url_do_not_lengthen_the_patience(acme, monkeypatch):
    fail_lookups(monkeypatch, [6, 8])
    acme.fill(1).fault = lambda request: Reply(503)
    assert sum(list_all(acme, patience="100").sleeps) == pytest.approx(100)


def test_a_tls_error_at_the_first_page_is_an_error_after_six_tries(tls_acme):
    tls_acme.plain_answers = 1000
    listed = list_all(tls_acme)
    assert "after 6 tries" in str(listed.error) and len(listed.sleeps) == 5


def test_an_untrusted_certificate_is_an_error_at_once(tls_acme):
    listed = list_all(tls_acme)
    assert "not trusted" in str(listed.error) and listed.sleeps == []


def test_after_the_first_page_an_outage_is_waited_out_up_to_the_patience(acme):
    acme.fill(101).fault = on_pages(None, *[Reply(503)] * 1000)
    listed = list_all(acme, patience="100")
    assert "--patience" in str(listed.error) and len(listed.names) == 100
    assert sum(listed.sleeps) == pytest.approx(100)


def test_after_an_outage_the_pages_have_their_full_size_again(acme):
    acme.fill(250).fault = on_pages(None, *[Reply(502)] * 8, Reply(429))
    assert (len(list_all(acme).names), acme.pages()[-1]["first"]) == (250, 100)


def test_a_count_that_falls_does_not_make_a_short_list_whole(acme):
    def collapse(connection):
        if len(acme.pages()) == 2:
            connection.update(totalCount=0, nodes=[])

    edit_pages(acme.fill(150), collapse)
    listed = list_all(acme)
    assert (listed.pages[-1].expected, len(listed.names)) == (150, 100)


def test_an_interim_reply_is_never_taken_for_a_later_page(acme):
    acme.fill(150).fault = lambda request: replace(
        acme.normal_reply(request), interim=len(acme.requests) == 2
    )
    assert list_all(acme).names == list(acme.repos)
    first, interim, again = (request.connection for request in acme.requests)
    assert first == interim != again


def test_one_stray_401_is_asked_again_however_old_the_token(acme):
    acme.fill(101).fault = on_pages(BAD_CREDENTIALS, None, BAD_CREDENTIALS)
    listed = list_all(acme, token_age=60)
    assert listed.names == list(acme.repos) and "run again" not in " ".join(listed.notices)


@pytest.mark.parametrize(("token_age", "seconds"), [(0, 10), (60, 0.75)])
def test_a_dead_token_is_an_error_within_seconds(acme, token_age, seconds):
    listed = list_all(acme.fill(1), token=TOKEN[::-1], token_age=token_age)
    assert isinstance(listed.error, TokenRejected) and sum(listed.sleeps) == seconds


def test_the_check_of_the_token_takes_two_401s(acme):
    acme.fill(1).fault = on_pages(BAD_CREDENTIALS, None, BAD_CREDENTIALS, BAD_CREDENTIALS)
    listing = new_listing(acme)
    assert (listing.is_token_rejected(), listing.is_token_rejected()) == (False, True)


def test_a_user_as_the_owner_gives_only_what_it_owns(acme):
    acme.fill(3).repos["r1"].affiliation = "COLLABORATOR"
    assert list_all(acme).names == ["r0", "r2"]


def test_the_request_asks_for_stable_ids_and_names_its_client(acme):
    list_all(acme)
    (request,) = acme.requests
    assert request.headers["x-github-next-global-id"] == "1"
    assert request.headers["user-agent"].startswith("iris-batch/")


@pytest.mark.parametrize(
    ("token", "private", "notices"),
    [
        ("github_pat_fine", None, 1),
        ("github_pat_fine", "r0", 0),
        ("github_pat_fine", "r100", 0),
        ("ghp_classic", None, 0),
    ],
)
def test_a_fine_grained_token_that_lists_no_private_repository_on_any_page_is_noticed(
    acme, token, private, notices
):
    acme.fill(101).tokens.add(token)
    if private:
        acme.repos[private].private = True
    assert len(list_all(acme, token=token).notices) == notices


def test_a_listing_that_fails_does_not_say_that_there_is_no_private_repository(acme):
    acme.fill(101).tokens.add("github_pat_fine")
    acme.fault = on_pages(None, Reply(301))
    listed = list_all(acme, token="github_pat_fine")
    assert listed.error and listed.notices == []
