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


@pytest.mark.parametrize(
    ("typed", "server"),
    [
        ("https://www.github.com/", "https://github.com"),
        ("https://api.github.com", "https://github.com"),
        ("https://github.com/acme", "https://github.com"),
        ("https://api.acme.ghe.com/graphql", "https://acme.ghe.com"),
        ("https://git.example.com/api/v3/", "https://git.example.com"),
        ("https://git.example.com/api/graphql", "https://git.example.com"),
        ("https://api.example.com/prefix", "https://api.example.com/prefix"),
        ("https://api", "https://api"),
    ],
)
def test_a_server_is_understood_as_people_type_it(typed, server):
    assert urls.server_url(typed) == server


def test_the_rest_apis_url_leads_to_the_graphql_api():
    assert urls.api_url("https://api.github.com") == "https://api.github.com/graphql"
    assert urls.api_url("https://git.example.com/api/v3") == "https://git.example.com/api/graphql"


def test_a_bare_host_is_refused_with_the_right_spelling():
    with pytest.raises(ValueError, match=r"such as https://github\.com$"):
        urls.server_url("www.github.com")
