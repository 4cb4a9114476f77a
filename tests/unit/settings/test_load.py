"""Where settings come from, and how wrong ones are refused."""

import sys

import pytest

from iris_batch.filters import NO_FILTERS
from iris_batch.secrets import TOKEN_VARIABLES
from iris_batch.settings.environment import choose_organization, token_in
from iris_batch.settings.load import load_settings
from tests.support.standin.github import TOKEN


@pytest.fixture
def refusal(acme, offline, monkeypatch):
    """The message of a `snapshot` that must be refused before any request."""

    def refuse(*arguments, **variables):
        usual = {"GH_TOKEN": TOKEN, "IRIS_ORGANIZATION": "acme", "GITHUB_SERVER_URL": acme.url}
        for name, value in (usual | variables).items():
            monkeypatch.setenv(name, value)
        result = offline("snapshot", *arguments)
        assert (result.status, result.stdout, acme.requests) == (2, "", [])
        assert result.stderr.count("\n") == 1 and TOKEN[:24] not in result.stderr
        return result.stderr

    return refuse


def from_file(tmp_path, content, flags=None, environ=None):
    (tmp_path / "iris.yaml").write_bytes(content)
    return load_settings({"config": str(tmp_path / "iris.yaml"), **(flags or {})}, environ or {})


def test_the_defaults_are_the_contracts():
    settings = load_settings({}, {})
    assert settings.github_url == "https://github.com"
    assert settings.graphql_url == "https://api.github.com/graphql"
    assert (settings.reader, settings.parallelism, settings.fallback_parallelism) == ("git", 16, 8)
    assert (settings.timeout, settings.attempts, settings.deadline) == (60, 5, 3300)
    assert (settings.ca_bundle, settings.max_failures, settings.progress) == (None, None, None)
    assert (settings.patience, settings.filters) == (360, NO_FILTERS)


@pytest.mark.parametrize(
    ("flag", "variable", "winner"),
    [
        ("https://flag.test", "https://env.test/", "https://flag.test"),
        (None, "https://env.test/", "https://env.test"),
        (None, "", "https://file.test"),
    ],
)
def test_a_flag_beats_the_environment_which_beats_the_file(tmp_path, flag, variable, winner):
    content = b"github_url: https://file.test"
    settings = from_file(tmp_path, content, {"github_url": flag}, {"GITHUB_SERVER_URL": variable})
    assert settings.github_url == winner


def test_the_organization_and_the_token_have_their_order_and_empty_is_unset():
    environ = {"IRIS_ORGANIZATION": "", "GITHUB_REPOSITORY_OWNER": "owner"}
    assert choose_organization("", environ) == "owner"
    assert choose_organization("", environ | {"IRIS_ORGANIZATION": "iris"}) == "iris"
    assert choose_organization("given", environ | {"IRIS_ORGANIZATION": "iris"}) == "given"
    assert token_in(TOKEN_VARIABLES, {"GH_TOKEN": "first", "GITHUB_TOKEN": "second"}) == "first"


def test_names_that_yaml_would_convert_stay_text(tmp_path):
    settings = from_file(tmp_path, b"include: [no, 007, 1.10, null, 2026-01-01]")
    assert settings.filters.include == ("no", "007", "1.10", "null", "2026-01-01")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_gives_the_same_settings(tmp_path, encoding):
    text = "parallelism: 4\n\nexclude:\n  - old-*\n"
    saved = from_file(tmp_path, text.replace("\n", "\r\n").encode(encoding))
    assert saved == from_file(tmp_path, text.encode()) != load_settings({}, {})


def test_a_file_of_comments_changes_nothing(tmp_path):
    assert from_file(tmp_path, b"# nothing yet\n") == load_settings({}, {})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"paralelism: 4", "line 1: unknown key 'paralelism'. Did you mean parallelism?"),
        (b"attempts: 2\nattempts: 3", "line 2: attempts is repeated"),
        (f"token: {TOKEN}".encode(), "Give the token in GH_TOKEN"),
        (b"organization: acme", "IRIS_ORGANIZATION"),
        (b"parallelism: true", "parallelism must be a whole number from 1 to 128"),
        (b"parallelism: 129", "parallelism must be"),
        (b"parallelism: [4]", "parallelism must be one value"),
        (b"parallelism:", "parallelism must be"),
        (b"timeout: .nan", "timeout must be"),
        (b"forks: 'false'", "forks is quoted"),
        (b"include: api", "include must be a list"),
        (b"include: [*-old]", "put globs in quotes"),
        (b"- a", "key: value"),
        (b"reader: \xff", "UTF-8"),
        (rb'reader: "\UFFFFFFFF"', "YAML rejects"),
        (rb'reader: "\U00110000"', "YAML rejects"),
        (rb'ca_bundle: "~\0"', "ca_bundle must be"),
        (b"include: " + b"[\n" * 5000, "nested too deeply"),
        (b"#" * 300_000, "over the limit of 256 KiB"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_wrong_file_is_refused_by_name(refusal, tmp_path, content, message):
    (tmp_path / "iris.yaml").write_bytes(content)
    assert message in refusal("--config=iris.yaml")


@pytest.mark.parametrize(
    "flag",
    [
        "--parallelism=0",
        "--fallback-parallelism=many",
        "--timeout=inf",
        "--deadline=-1",
        "--patience=-1",
        "--attempts=1.5",
        "--max-failures=-1",
        "--reader=ssh",
        "--include=acme/api",
        "--config=missing.yaml",
        "--config=/dev/zero",
        "--ca-bundle=missing.pem",
        "--graphql-url=http://git.example.invalid/api/graphql",
        f"--github-url=https://x:{TOKEN}@git.example.invalid",
        f"--token={TOKEN}",
        "--parallel=4",
    ],
    ids=lambda flag: flag[:30],
)
def test_a_wrong_flag_is_refused_by_name(refusal, flag):
    assert flag.partition("=")[0] in refusal(flag)


@pytest.mark.parametrize(
    ("variables", "remedy"),
    [
        ({"GH_TOKEN": ""}, "set GH_TOKEN"),
        ({"GH_TOKEN": f"{TOKEN}\nmore"}, "paste it again"),
        ({"IRIS_ORGANIZATION": ""}, "set IRIS_ORGANIZATION"),
        ({"IRIS_ORGANIZATION": "acme/api"}, "bare login"),
    ],
)
def test_a_missing_or_mangled_value_gets_its_remedy(refusal, variables, remedy):
    assert remedy in refusal(**variables)


@pytest.mark.parametrize(
    ("proxy", "remedy"),
    [
        ("http://someone:pa#ss@127.0.0.1:9", "%23"),
        ("http://someone:123/ss@127.0.0.1:9", "%2F"),
        ("ftp://someone:pa@127.0.0.1:9", "HOST:PORT"),
        ("socks5://someone:pa@127.0.0.1:9", "PySocks"),
    ],
)
def test_a_proxy_that_can_never_work_is_refused_and_not_shown(refusal, monkeypatch, proxy, remedy):
    monkeypatch.setitem(sys.modules, "socks", None)
    message = refusal("--github-url=https://127.0.0.1:9", https_proxy=proxy)
    assert remedy in message and "someone" not in message and "ss@" not in message
