import pytest

from iris_batch.errors import UsageError
from iris_batch.settings.load import load_settings
from iris_batch.settings.server import refuse_owner_in_url

A, B, API = "https://a.test", "https://b.test", "https://api.test/graphql"
RUNNER = {"GITHUB_SERVER_URL": A, "GITHUB_GRAPHQL_URL": API}


@pytest.mark.parametrize(
    ("flags", "environ", "file", "chosen"),
    [
        ({}, RUNNER, "", (A, API, True)),
        ({"github_url": B}, RUNNER, "", (B, f"{B}/api/graphql", True)),
        ({"github_url": f"{A}:8443"}, RUNNER, "", (f"{A}:8443", f"{A}:8443/api/graphql", True)),
        ({"github_url": "https://A.test:443"}, RUNNER, "", ("https://A.test:443", API, True)),
        ({"github_url": B, "graphql_url": API}, RUNNER, "", (B, API, True)),
        ({"github_url": B}, {"GITHUB_GRAPHQL_URL": API}, "", (B, API, False)),
        (
            {"github_url": B},
            {**RUNNER, "GITHUB_SERVER_URL": "?"},
            "",
            (B, f"{B}/api/graphql", True),
        ),
        ({"graphql_url": f"{A}/api/graphql"}, RUNNER, "", (A, f"{A}/api/graphql", True)),
        (
            {},
            {"GITHUB_SERVER_URL": B},
            f"github_url: {A}\ngraphql_url: {API}",
            (B, f"{B}/api/graphql", True),
        ),
        ({}, {"GH_HOST": "b.test"}, "", (B, f"{B}/api/graphql", True)),
        ({}, {"GH_HOST": "b.test"}, f"github_url: {A}", (A, f"{A}/api/graphql", True)),
    ],
)
def test_an_api_belongs_to_the_server_beside_it(tmp_path, flags, environ, file, chosen):
    (tmp_path / "iris.yaml").write_text(file)
    settings = load_settings({"config": tmp_path / "iris.yaml", **flags}, environ)
    assert (settings.github_url, settings.graphql_url, settings.is_api_paired) == chosen
    assert settings.ignored_gh_host is None


def test_a_token_variable_overrules_gh_host_and_that_is_noted():
    settings = load_settings({}, {"GH_HOST": "b.test", "GH_TOKEN": "token"})
    assert (settings.github_url, settings.ignored_gh_host) == ("https://github.com", B)
    assert load_settings({}, {"GH_HOST": "github.com", "GH_TOKEN": "token"}).ignored_gh_host is None


def test_the_organizations_page_is_refused_with_the_right_spelling():
    with pytest.raises(UsageError, match=f"--github-url {A}$"):
        refuse_owner_in_url(f"{A}/orgs/Acme", "acme")
