import pytest

from iris_batch import urls


@pytest.mark.parametrize(
    ("server", "api"),
    [
        ("https://GitHub.com", "https://api.github.com/graphql"),
        ("https://acme.ghe.com", "https://api.acme.ghe.com/graphql"),
        ("https://git.example.com:8443", "https://git.example.com:8443/api/graphql"),
    ],
)
def test_the_api_follows_from_the_server(server, api):
    assert urls.graphql_url(server) == api
