"""The digest, with the literal shell formula as its oracle."""

import random

from tests.support.acme import EMPTY_DIGEST
from tests.support.ref_names import random_repository
from tests.support.standin import repos
from tests.support.standin.wire import Reply


def test_every_kind_of_repository_gives_the_formulas_digest(acme, reader, tmp_path):
    def add(name, *branches, tags=(), object_format="sha1", **facts):
        acme.add(name, repos.create(tmp_path / name, branches, tags, object_format), **facts)

    odd = [b"caf\xe9", "a\u2028b".encode(), b"a\xc2\x85b", b"Main", b"main", b"a-b", b"a/b", b"_"]
    acme.fill(3)  # For the http reader's samples.
    add("odd", *odd, tags=[b"v1"])
    add("empty", empty=True, pushed_at=None, disk_kb=None)
    add("only-tags", tags=[b"v1"])
    add("first-pushed-after-the-listing", b"main", empty=True)
    add("sha256", b"main", object_format="sha256")
    add("big", *(b"b%d" % number for number in range(5000)))
    result = acme.snapshot(reader, "--parallelism=1")
    assert result.digests == acme.right()
    assert result.digests["empty"] == result.digests["only-tags"] == EMPTY_DIGEST
    odd_one, empty = (
        next(r for r in result.records if r["repository"] == n) for n in ("odd", "empty")
    )
    assert (odd_one["branches"], empty["branches"]) == (len(odd), 0)
    assert (empty["pushed_at"], empty["disk_kb"]) == (None, None)


def test_random_legal_ref_names_give_the_formulas_digest(acme, reader, tmp_path):
    rng = random.Random(reader)
    for number in range(12):
        acme.add(f"r{number}", random_repository(rng, tmp_path / str(number)))
    assert acme.snapshot(reader).digests == acme.right()


def test_a_proxys_page_or_no_ref_where_github_lists_content_is_never_the_empty_digest(
    acme, reader, tmp_path
):
    pages = {
        "r1": Reply(200, b"<html>Sign in</html>", "text/html"),
        "r2": Reply(200, b"", "text/html"),
    }
    acme.fill(3).add("hollow", repos.create(tmp_path / "hollow", []))
    acme.fault = lambda request: pages.get(request.repository)
    result = acme.snapshot(reader, "--attempts=1")
    assert result.reasons == {"r1": "server", "r2": "server", "hollow": "server"}
    assert result.digests == acme.right(but=result.reasons)


def test_a_cut_off_list_is_never_hashed(acme, reader):
    def fault(request):
        if request.repository in cuts and request.method == "POST":
            reply = acme.normal_reply(request)
            return Reply(reply.status, reply.body[: -cuts[request.repository]], reply.content_type)
        return None

    cuts = {"r4": 4, "r5": 30, "r6": 10_000}
    acme.fill(7).fault = fault
    result = acme.snapshot(reader, "--parallelism=1", "--attempts=1")
    assert (result.reasons.keys(), result.digests) == (cuts.keys(), acme.right(but=cuts))
