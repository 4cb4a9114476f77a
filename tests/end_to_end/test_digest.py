"""The digest, with the literal shell formula as its oracle."""

import random

import pytest

from tests.support.acme import EMPTY_DIGEST, on_reads
from tests.support.ref_names import random_repository
from tests.support.standin import repos
from tests.support.standin.wire import Reply


def test_odd_branch_names_give_the_formulas_digest(acme, reader, tmp_path):
    names = [b"caf\xe9", "a\u2028b".encode(), b"a\xc2\x85b", b"Main", b"main", b"a-b", b"a/b", b"_"]
    acme.fill(4).add("odd", repos.create(tmp_path / "odd", names, tags=[b"v1"]))
    result = acme.snapshot(reader, "--parallelism=1")
    assert result.digests == acme.right()
    assert [r["branches"] for r in result.records if r.get("repository") == "odd"] == [len(names)]


@pytest.mark.parametrize("seed", range(2))
def test_random_legal_ref_names_give_the_formulas_digest(acme, reader, tmp_path, seed):
    rng = random.Random(seed)
    for number in range(12):
        acme.add(f"r{number}", random_repository(rng, tmp_path / str(number)))
    assert acme.snapshot(reader).digests == acme.right()


def test_an_empty_repository_has_the_digest_of_zero_bytes(acme, reader, tmp_path):
    acme.add("new", repos.create(tmp_path / "new", []), empty=True, pushed_at=None, disk_kb=None)
    record, last = acme.snapshot(reader).records
    assert record["digest"] == EMPTY_DIGEST == acme.right()["new"]
    assert (record["branches"], record["pushed_at"], record["disk_kb"]) == (0, None, None)
    assert last["failed"] == 0


def test_a_repository_with_only_tags_has_the_empty_digest(acme, reader, tmp_path):
    acme.add("tags", repos.create(tmp_path / "tags", [], tags=[b"v1"]))
    assert acme.snapshot(reader).digests == {"tags": EMPTY_DIGEST}


def test_a_first_push_after_the_listing_is_digested(acme, reader, tmp_path):
    acme.add("new", repos.create(tmp_path / "new"), empty=True)
    assert acme.snapshot(reader).digests == acme.right() != {"new": EMPTY_DIGEST}


def test_a_sha256_repository_gives_the_formulas_digest(acme, reader, tmp_path):
    acme.fill(4).add("wide", repos.create(tmp_path / "wide", object_format="sha256"))
    assert acme.snapshot(reader).digests == acme.right()


def test_five_thousand_branches_give_the_formulas_digest(acme, reader, tmp_path):
    acme.fill(4).add("big", repos.create(tmp_path / "big", [b"b%d" % n for n in range(5000)]))
    assert acme.snapshot(reader, "--parallelism=1").digests == acme.right()


def test_no_ref_at_all_where_github_lists_content_is_a_failure(acme, reader, tmp_path):
    acme.fill(1).add("hollow", repos.create(tmp_path / "hollow", []))
    result = acme.snapshot(reader)
    assert result.reasons == {"hollow": "server"}
    assert result.digests == acme.right(but=["hollow"])


@pytest.mark.parametrize("page", [b"<html>Sign in to the proxy</html>", b""])
def test_a_proxys_page_is_never_the_empty_digest(acme, reader, page):
    acme.fill(2).fault = on_reads(Reply(200, page, "text/html"), "r1")
    result = acme.snapshot(reader)
    assert result.reasons == {"r1": "server"}
    assert result.digests == acme.right(but=["r1"])


@pytest.mark.parametrize("cut", [4, 30, 10_000])
def test_a_cut_off_list_is_never_hashed(acme, reader, cut):
    def fault(request):
        if request.repository == "r5" and request.method == "POST":
            reply = acme.honest_reply(request)
            return Reply(reply.status, reply.body[:-cut], reply.content_type)
        return None

    acme.fill(6).fault = fault
    result = acme.snapshot(reader, "--parallelism=1")
    assert result.reasons.keys() == {"r5"}
    assert result.digests == acme.right(but=["r5"])
