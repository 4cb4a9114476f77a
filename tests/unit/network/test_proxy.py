import pytest

from iris_batch.network.proxy import proxy_for


@pytest.fixture
def chosen(offline, monkeypatch):
    def under(origin="https://git.example.com", **variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        return proxy_for(origin)

    return under


@pytest.mark.parametrize(
    ("given", "told"),
    [
        ("proxy.test", "http://proxy.test:80"),
        ("HTTPS://proxy.test/", "https://proxy.test:443"),
        ("socks5h://[::1]", "socks5h://[::1]:1080"),
        ("http://me:a@b%23@proxy.test:3128", "http://me:a%40b%23@proxy.test:3128"),
    ],
)
def test_both_clients_are_told_one_spelling(chosen, given, told):
    assert chosen(HTTPS_PROXY=given) == told


@pytest.mark.parametrize("no_proxy", ["git.example.com", "other.test, .example.com", "*"])
def test_no_proxy_is_obeyed(chosen, no_proxy):
    assert chosen(https_proxy="proxy.test", no_proxy=no_proxy) == ""


def test_a_plain_request_never_leaves_the_machine(chosen):
    assert chosen("http://127.0.0.1:9", all_proxy="proxy.test") == ""
