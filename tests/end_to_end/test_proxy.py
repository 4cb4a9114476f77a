"""Both clients take the same proxy."""

from urllib.parse import quote

import pytest

from tests.support.harness import iris
from tests.support.standin.proxy import Proxy

PASSWORD = "p\u20acss#w@rd/1"


@pytest.fixture
def proxy(tls_acme):
    with Proxy(tls_acme) as server:
        yield server


@pytest.mark.parametrize("name", ["https_proxy", "ALL_PROXY"])
def test_every_client_goes_through_the_proxy(tls_acme, proxy, name):
    env = {name: proxy.url, "SSL_CERT_FILE": tls_acme.ca}
    result = tls_acme.fill(5).snapshot("--reader=http", env=env)
    assert result.digests == tls_acme.right()
    assert len(proxy.targets) == len({request.connection for request in tls_acme.requests})


def test_every_client_obeys_no_proxy(tls_acme, proxy):
    no_proxy = "example.com, 127.0.0.0/8"
    env = {"https_proxy": proxy.url, "no_proxy": no_proxy, "SSL_CERT_FILE": tls_acme.ca}
    assert tls_acme.fill(5).snapshot("--reader=http", env=env).digests == tls_acme.right()
    assert proxy.targets == []


def test_an_https_proxy_with_a_private_ca_and_a_login_serves_every_client(tls_acme):
    with Proxy(tls_acme, f"me:{PASSWORD}", tls_acme.tls) as proxy:
        url = proxy.url.replace("//", f"//me:{quote(PASSWORD, safe='@')}@")
        result = tls_acme.fill(4).snapshot(
            "--reader=http", env={"https_proxy": url, "SSL_CERT_FILE": tls_acme.ca}
        )
    assert (result.digests, result.last["readers"]["http"]) == (tls_acme.right(), 1)


def test_a_login_that_the_proxy_refuses_is_final_for_every_client(tls_acme):
    with Proxy(tls_acme, "me:right") as proxy:
        env = {"https_proxy": proxy.url.replace("//", "//me:hunter2@")}
        cycle = tls_acme.snapshot(env=env)
        assert (cycle.status, len(proxy.targets)) == (1, 1)
        read = iris("digest", tls_acme.remote("r0"), "--attempts=20", env=env)
        assert read.status == 1 and len(proxy.targets) <= 3
    for result in (cycle, read):
        assert (
            "the proxy refuses" in result.stderr and "hunter2" not in result.stdout + result.stderr
        )
