"""`iris-batch digest`."""

from tests.support.acme import EMPTY_DIGEST, on_reads
from tests.support.harness import QUICK, iris
from tests.support.standin import repos
from tests.support.standin.wire import STALL, Reply


def test_a_remote_on_the_configured_server_is_read_with_the_token(acme, reader):
    result = iris("digest", acme.fill(3).remote("r2"), reader, url=acme.url)
    assert (result.status, result.stdout, result.stderr) == (0, acme.right()["r2"] + "\n", "")


def test_a_relative_path_needs_no_token(tmp_path):
    path = repos.create(tmp_path / "-my api", [b"main", b"caf\xe9"])
    result = iris("digest", "--reader=http", "--", "-my api", cwd=tmp_path, env={"GH_TOKEN": None})
    assert result.stdout == repos.formula(path) + "\n"


def test_an_empty_remote_has_the_empty_digest(acme, reader, tmp_path):
    acme.add("new", repos.create(tmp_path / "new", []))
    assert iris("digest", acme.remote("new"), reader, url=acme.url).stdout == EMPTY_DIGEST + "\n"


def test_another_server_gets_no_token(acme, tls_acme, reader):
    result = iris("digest", acme.fill(1).remote("r0"), reader, url=tls_acme.url)
    assert (result.status, result.stdout) == (1, "")
    assert "No token was sent" in result.stderr
    assert acme.requests
    assert not any("authorization" in request.headers for request in acme.requests)


def test_a_failed_read_is_never_the_empty_digest(acme, reader, tmp_path):
    acme.fill(1).fault = on_reads(Reply(200, b"<html>", "text/html"))
    for remote in (acme.remote("r0"), tmp_path / "missing"):
        result = iris("digest", remote, reader, url=acme.url)
        assert (result.status, result.stdout) == (1, "")
        assert f"cannot read {remote}" in result.stderr


def test_a_url_with_a_password_is_refused_and_not_echoed(acme):
    result = iris("digest", acme.remote("r0").replace("//", "//me:hunter2@"), url=acme.url)
    assert (result.status, acme.requests) == (2, [])
    assert "hunter2" not in result.stderr


def test_a_signal_ends_a_stalled_read(acme):
    acme.fill(1).fault = on_reads(STALL)
    run = acme.start(acme.remote("r0"), program=[*QUICK, "digest"])
    acme.wait_for_reads("r0")
    run.process.terminate()
    assert run.finish().status == 143
