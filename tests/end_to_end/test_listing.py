"""The listing, end to end. The unit tests have the replies one by one."""

import itertools
import json
import time
from dataclasses import replace

import pytest

from tests.support.acme import on_pages
from tests.support.harness import wait_for
from tests.support.standin.github import TOKEN
from tests.support.standin.wire import DROP, STALL, Reply, json_reply

FAST = "--reader=http"  # These tests are not about the reads.


def rate_limited(reset):
    headers = {"x-ratelimit-remaining": 0, "x-ratelimit-reset": int(reset)}
    return json_reply({"errors": [{"type": "RATE_LIMITED", "message": "slow down"}]}, 200, headers)


def edit_pages(acme, edit):
    def fault(request):
        if not request.is_graphql:
            return None
        document = json.loads(acme.honest_reply(request).body)
        edit(document["data"]["repositoryOwner"]["repositories"])
        return json_reply(document)

    acme.fault = fault


def test_pushes_and_renames_during_paging_lose_and_repeat_nothing(acme):
    def fault(request):
        if request.is_graphql and len(acme.pages()) == 2:
            acme.repos["r240"].pushed_at = acme.repos["r3"].pushed_at = "2026-12-24T00:00:00Z"
            acme.rename("r230", "aaa")

    acme.fill(250).fault = fault
    result = acme.snapshot(FAST)
    assert (result.status, result.digests) == (0, acme.right())


def test_a_repository_that_is_listed_twice_is_read_once(acme):
    first = []

    def repeat_the_first(connection):
        first.append(connection["nodes"][0])
        connection["nodes"].append({**first[0], "name": "renamed"} if first[1:] else first[0])

    edit_pages(acme.fill(101), repeat_the_first)
    result = acme.snapshot(FAST)
    assert (result.last["listed"], result.digests) == (101, acme.right())


@pytest.mark.parametrize("cursor", ['["", 100]', None])
def test_a_cursor_that_never_advances_ends_the_cycle_incomplete(acme, cursor):
    edit_pages(acme.fill(250), lambda connection: connection["pageInfo"].update(endCursor=cursor))
    result = acme.snapshot(FAST)
    assert (result.status, result.last["complete"]) == (1, False)
    assert "cursor does not advance" in result.last["error"]
    assert result.digests.items() < acme.right().items()


def test_endless_new_cursors_with_nothing_new_end_the_cycle_incomplete(acme):
    cursors = (json.dumps(["", number]) for number in itertools.count(5))
    edit_pages(
        acme.fill(2), lambda c: c["pageInfo"].update(hasNextPage=True, endCursor=next(cursors))
    )
    result = acme.snapshot()
    assert (result.status, result.digests) == (1, acme.right())


def test_a_null_node_is_an_unlisted_failure_and_paging_goes_on(acme):
    acme.fill(103).repos["r1"].null_node = True
    result = acme.snapshot(FAST)
    assert (result.status, result.digests) == (0, acme.right(but=["r1"]))
    (failure,) = result.last["failures"]
    assert (failure["reason"], failure["repository"], failure["github_id"]) == (
        "unlisted",
        None,
        None,
    )
    assert "not accessible" in failure["detail"]
    assert [page["after"] is None for page in acme.pages()] == [True, True, True, False]


def test_a_page_that_is_too_slow_is_asked_again_smaller(acme):
    too_slow = Reply(502, b"<html>Bad gateway</html>", "text/html")
    acme.fill(120).fault = lambda r: (
        too_slow if r.is_graphql and r.variables["first"] > 50 else None
    )
    result = acme.snapshot(FAST)
    assert (result.status, result.digests) == (0, acme.right())
    assert [(page["after"], page["first"]) for page in acme.pages()[:2]] == [
        (None, 100),
        (None, 50),
    ]


def test_dropped_cut_off_and_empty_replies_are_tried_again(acme):
    cut_off = Reply(200, [b'{"data": {"repos'], "application/json")
    acme.fill(1).fault = on_pages(DROP, cut_off, Reply(200))
    result = acme.snapshot("--exclude=*")
    assert (result.status, result.last["listed"]) == (0, 1)
    assert result.stderr.count("to try again") == 3


def test_stalled_and_trickling_replies_are_tried_again(acme):
    trickle = Reply(200, (time.sleep(0.1) or b" " for _ in itertools.count()), "application/json")
    acme.fill(1).fault = on_pages(STALL, trickle)
    result = acme.snapshot("--timeout=1.5", "--exclude=*")
    assert (result.status, result.last["listed"]) == (0, 1)
    assert result.stderr.count("no complete reply within 1.5 s") >= 2


def test_a_spent_quota_is_waited_out_aloud(acme):
    def fault(request):
        nonlocal reset
        if reset and time.time() >= reset:
            return None
        reset = reset or int(time.time()) + 2  # From the first request, however late it comes.
        return rate_limited(reset)

    reset = None
    acme.fill(2).fault = fault
    result = acme.snapshot()
    assert (result.status, result.digests) == (0, acme.right())
    assert "waiting" in result.stderr and "rate limit" in result.stderr
    assert len(acme.pages()) == 2


def test_a_reset_past_the_deadline_ends_the_cycle_at_once(acme):
    acme.fill(2).fault = on_pages(rate_limited(time.time() + 3600))
    result = acme.snapshot()
    assert (result.status, len(acme.pages())) == (1, 1)
    assert "would pass the deadline" in result.last["error"]


def test_a_wait_for_the_quota_does_not_stall_the_results(acme):
    acme.fill(101).fault = on_pages(None, rate_limited(time.time() + 600))
    run = acme.start("--include=r0", bufsize=0)
    assert json.loads(run.process.stdout.readline())["repository"] == "r0"
    wait_for(lambda: b"waiting" in run.process.stderr.readline())
    run.process.terminate()
    assert run.finish().last["complete"] is False


def test_an_outage_is_never_an_empty_organization(acme):
    acme.fill(2).fault = lambda request: Reply(503)
    result = acme.snapshot()
    assert (result.status, result.last["complete"], result.last["expected"]) == (1, False, None)
    assert "HTTP 503" in result.last["error"]


def test_an_outage_after_the_first_page_keeps_what_was_listed(acme):
    acme.fill(101).fault = on_pages(None, *[Reply(503)] * 1000)
    result = acme.snapshot("--include=r0", "--include=r100", "--patience=0.3")
    assert (result.status, list(result.digests)) == (1, ["r0"])
    assert "--patience" in result.last["error"]


def test_after_the_first_page_the_listing_outlasts_its_usual_tries(acme):
    acme.fill(250).fault = on_pages(None, *[Reply(502)] * 8, Reply(429))
    result = acme.snapshot("--exclude=*")
    assert (result.status, result.last["listed"], acme.pages()[-1]["first"]) == (0, 250, 100)


def test_a_count_that_falls_does_not_make_a_short_list_whole(acme):
    def collapse(connection):
        if len(acme.pages()) == 2:
            connection.update(totalCount=0, nodes=[])

    edit_pages(acme.fill(150), collapse)
    last = acme.snapshot("--exclude=*").last
    assert (last["expected"], last["listed"]) == (150, 100)


def test_a_null_node_that_passes_is_no_failure(acme):
    def hole(connection):
        if len(acme.pages()) < 3:
            connection["nodes"][1] = None

    edit_pages(acme.fill(2), hole)
    assert acme.snapshot().digests == acme.right()


def test_an_interim_reply_is_never_taken_for_a_later_page(acme):
    acme.fill(150).fault = lambda request: replace(
        acme.honest_reply(request), interim=len(acme.requests) == 2
    )
    assert acme.snapshot("--exclude=*").last["listed"] == 150
    first, interim, again = (request.connection for request in acme.requests)
    assert first == interim != again


@pytest.mark.parametrize(
    ("env", "cause"),
    [
        ({"GH_TOKEN": TOKEN[::-1]}, "rejects the token"),
        ({"IRIS_ORGANIZATION": "acme-misspelt"}, "no such organization"),
    ],
)
def test_a_bad_token_or_an_unknown_owner_is_never_an_empty_organization(acme, env, cause):
    result = acme.fill(2).snapshot(env=env)
    assert (result.status, result.last["complete"]) == (1, False)
    assert cause in result.last["error"] and cause in result.stderr


def test_a_truly_empty_organization_is_complete_with_a_warning(acme):
    result = acme.snapshot()
    assert (result.status, result.last["complete"], result.last["expected"]) == (0, True, 0)
    assert "warning: acme is empty" in result.stderr


def test_paging_that_ends_early_is_a_warning(acme):
    edit_pages(acme.fill(101), lambda connection: connection["pageInfo"].update(hasNextPage=False))
    result = acme.snapshot("--exclude=*")
    assert (result.status, result.last["expected"], result.last["listed"]) == (0, 101, 100)
    assert "warning: GitHub counts 101 repositories but listed 100" in result.stderr


def test_a_user_as_the_owner_gives_only_what_it_owns(acme):
    acme.fill(3).repos["r1"].affiliation = "COLLABORATOR"
    result = acme.snapshot()
    assert (result.last["listed"], result.digests) == (2, acme.right(but=["r1"]))


def test_the_request_asks_for_stable_ids_and_names_its_client(acme):
    acme.snapshot()
    (request,) = acme.requests
    assert request.headers["x-github-next-global-id"] == "1"
    assert request.headers["user-agent"].startswith("iris-batch/")
