"""What the listing's errors mean for the snapshot. The unit tests have the listing itself."""

import json

import pytest

from tests.support.acme import edit_pages, on_pages, rate_limited
from tests.support.harness import wait_for
from tests.support.standin.github import TOKEN
from tests.support.standin.wire import Reply, json_reply


def test_a_null_node_is_an_unlisted_failure(acme):
    acme.fill(3).repos["r1"].null_node = True
    result = acme.snapshot()
    assert (result.status, result.digests) == (0, acme.right(but=["r1"]))
    (failure,) = result.last["failures"]
    assert [failure[key] for key in ("reason", "repository", "github_id")] == [
        "unlisted",
        None,
        None,
    ]


def test_a_wait_for_the_quota_does_not_stall_the_results(acme):
    acme.fill(101).fault = on_pages(None, rate_limited(seconds=600))
    run = acme.start("--include=r0", bufsize=0)
    assert json.loads(run.process.stdout.readline())["repository"] == "r0"
    wait_for(lambda: b"waiting" in run.process.stderr.readline())
    run.process.terminate()
    assert run.finish().last["complete"] is False


def test_an_outage_after_the_first_page_keeps_what_was_listed(acme):
    acme.fill(101).fault = on_pages(None, *[Reply(503)] * 1000)
    result = acme.snapshot("--include=r0", "--include=r100", "--patience=0.1")
    assert (result.status, list(result.digests)) == (1, ["r0"])
    assert "--patience" in result.last["error"]


@pytest.mark.parametrize(
    ("env", "reply", "cause", "kind"),
    [
        ({"GH_TOKEN": TOKEN[::-1]}, None, "rejects the token", "access"),
        ({"IRIS_ORGANIZATION": "acme-misspelt"}, None, "no such organization", "access"),
        ({}, Reply(503), "HTTP 503", "other"),
    ],
)
def test_a_listing_that_fails_is_never_an_empty_organization(
    acme, tmp_path, env, reply, cause, kind
):
    acme.fill(2).fault = lambda request: reply
    result = acme.snapshot("--error-kind", tmp_path / "kind", "--patience=0.1", env=env)
    assert (result.status, result.last["complete"], result.last["expected"]) == (1, False, None)
    assert cause in result.last["error"] and cause in result.stderr
    assert (tmp_path / "kind").read_text() == f"{kind}\n"


def test_a_truly_empty_organization_is_complete_with_a_warning(acme):
    result = acme.snapshot()
    assert (result.status, result.last["complete"], result.last["expected"]) == (0, True, 0)
    assert "warning: acme is empty" in result.stderr


def test_paging_that_ends_early_is_a_warning(acme):
    edit_pages(acme.fill(101), lambda connection: connection["pageInfo"].update(hasNextPage=False))
    result = acme.snapshot("--exclude=*")
    assert (result.status, result.last["expected"], result.last["listed"]) == (0, 101, 100)
    assert "warning: GitHub counts 101 repositories but listed 100" in result.stderr


def test_a_record_says_whether_its_repository_is_private(acme):
    acme.fill(2).repos["r1"].private = True
    records = acme.snapshot().records[:-1]
    assert {r["repository"]: r["private"] for r in records} == {"r0": False, "r1": True}


@pytest.mark.parametrize("way", ["--no-private", "--config=iris.yaml"])
def test_no_private_counts_a_private_repository_and_neither_reads_nor_names_it(acme, tmp_path, way):
    (tmp_path / "iris.yaml").write_text("private: false\n")
    secret = acme.fill(2).add("merger", acme.repos["r0"].path, private=True)
    result = acme.snapshot(way, "--progress", cwd=tmp_path)
    assert (result.status, result.digests) == (0, acme.right(but=["merger"]))
    assert (result.last["excluded_ids"], result.last["filters"]["private"]) == ([secret.id], False)
    assert "merger" not in result.stdout + result.stderr and not acme.reads("merger")


@pytest.mark.parametrize(("flag", "is_named"), [("--private", True), ("--no-private", False)])
def test_no_private_does_not_quote_what_github_says_of_a_null_node(acme, flag, is_named):
    def fault(request):
        if not request.is_graphql:
            return None
        document = json.loads(acme.normal_reply(request).body)
        document["errors"][0]["message"] = "acme/merger is locked"
        return json_reply(document)

    acme.fill(2).repos["r1"].null_node = True
    acme.fault = fault
    result = acme.snapshot(flag)
    assert result.reasons == {None: "unlisted"}
    assert ("merger" in result.stdout + result.stderr) == is_named


def test_quiet_hides_that_a_fine_grained_token_lists_no_private_repository(acme):
    acme.fill(1).tokens.add("github_pat_fine")
    env = {"GH_TOKEN": "github_pat_fine"}
    said = acme.snapshot(env=env).stderr
    assert "lists no private repository" in said
    assert "resource owner is acme" in said and "approval" in said
    assert acme.snapshot("--quiet", env=env).stderr == ""
