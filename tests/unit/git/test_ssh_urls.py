"""Where real git would fetch and push. It only prints the URLs, and connects to nothing."""

import os
import subprocess

import pytest

from iris_batch.foreach.variables import with_https_for_ssh
from iris_batch.process.limits import NO_LIMIT
from tests.support.standin import repos

SERVER = "https://host.invalid"
SSH = "git@host.invalid:acme/lib.git"
HTTPS = "https://host.invalid/acme/lib.git"


@pytest.fixture
def urls_for(tmp_path):
    """Returns a remote's URLs for a fetch and for a push."""
    repos.git(tmp_path, "init", "--template=")

    def ask(url, server=SERVER, **variables):
        repos.git(tmp_path, "config", "remote.origin.url", url)
        own = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_SYSTEM": os.devnull, **variables}
        env = with_https_for_ssh({"PATH": os.environ["PATH"], **own}, server, tmp_path, NO_LIMIT)
        commands = (["git", "remote", "get-url", *flags, "origin"] for flags in ([], ["--push"]))
        return tuple(
            subprocess.check_output(command, env=env, cwd=tmp_path, text=True).strip()
            for command in commands
        )

    return ask


def numbered(*settings):
    variables = {"GIT_CONFIG_COUNT": str(len(settings))}
    for number, (key, value) in enumerate(settings):
        variables |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    return variables


@pytest.mark.parametrize(
    "url", [SSH, "git@host.invalid:/acme/lib.git", "ssh://git@host.invalid/acme/lib.git"]
)
@pytest.mark.parametrize("server", [SERVER, f"{SERVER}:8443", f"{SERVER}/a=b/github"])
def test_a_fetch_goes_to_the_servers_url_and_a_push_is_not_rewritten(urls_for, url, server):
    assert urls_for(url, server) == (f"{server}/acme/lib.git", url)


@pytest.mark.parametrize(
    "prefix",
    ["acme@acme.ghe.com:", "acme@acme.ghe.com:/", "ssh://acme@acme.ghe.com/", "git@acme.ghe.com:"],
)
def test_on_ghe_com_the_subdomain_is_a_user_too(urls_for, prefix):
    url = f"{prefix}acme/lib.git"
    assert urls_for(url, "https://acme.ghe.com") == ("https://acme.ghe.com/acme/lib.git", url)


@pytest.mark.parametrize(
    ("server", "url"),
    [
        ("https://acme.ghe.com", "other@other.ghe.com:acme/lib.git"),
        ("https://acme.ghe.com", "deploy@acme.ghe.com:acme/lib.git"),
        ("https://github.com", "org-1@github.com:acme/lib.git"),
        (SERVER, "host@host.invalid:acme/lib.git"),
    ],
)
def test_no_other_name_counts_as_the_subdomain(urls_for, server, url):
    assert urls_for(url, server) == (url, url)


def test_the_colons_of_an_ipv6_address_are_no_port(urls_for):
    assert urls_for("git@[::1]:acme/lib.git", "https://[::1]")[0] == "https://[::1]/acme/lib.git"


@pytest.mark.parametrize(
    "url",
    [
        "git@host.invalid.other.invalid:acme/lib.git",
        "ssh://git@host.invalid.other.invalid/acme/lib.git",
        "ssh://git@host.invalid:2222/acme/lib.git",
        "deploy@host.invalid:acme/lib.git",
    ],
)
def test_another_host_port_or_user_is_left_alone(urls_for, url):
    assert urls_for(url) == (url, url)


@pytest.mark.parametrize("source", ["GLOBAL", "SYSTEM", "COUNT", "PARAMETERS", "an include"])
@pytest.mark.parametrize("prefix", ["git@", "git@host.invalid:", "git@host.invalid:acme/"])
def test_the_users_own_rule_wins_for_a_fetch_and_a_push(urls_for, tmp_path, source, prefix):
    file = tmp_path / "own"
    file.write_text(f'[url "/own/"]\ninsteadOf = {prefix}\n')
    variables = {
        "GLOBAL": {"GIT_CONFIG_GLOBAL": str(file), "GIT_CONFIG": os.devnull},
        "SYSTEM": {"GIT_CONFIG_SYSTEM": str(file)},
        "COUNT": numbered(("url./own/.insteadOf", prefix)),
        "PARAMETERS": {"GIT_CONFIG_PARAMETERS": f"'url./own/.insteadOf={prefix}'"},
        "an include": numbered((f"includeIf.gitdir:{tmp_path.resolve()}/.path", str(file))),
    }[source]
    own = SSH.replace(prefix, "/own/")
    assert urls_for(SSH, **variables) == (own, own)


def test_a_users_rule_for_other_urls_leaves_this_one_to_the_token(urls_for):
    rules = numbered(("url./it's a=b/.insteadOf", "git@host.invalid:other/"))
    assert urls_for(SSH, **rules) == (HTTPS, SSH)
    assert urls_for("git@host.invalid:other/x", **rules) == ("/it's a=b/x", "/it's a=b/x")


@pytest.mark.parametrize("prefix", ["git@", "git@host.invalid:", "git@host.invalid:acme/"])
def test_the_users_rule_for_pushes_still_holds(urls_for, prefix):
    rule = numbered(("url./pushed/.pushInsteadOf", prefix))
    assert urls_for(SSH, **rule) == (HTTPS, SSH.replace(prefix, "/pushed/"))


def test_the_users_rule_for_pushes_still_beats_a_longer_one_for_fetches(urls_for):
    rules = numbered(
        ("url./pushed/.pushInsteadOf", "git@"), ("url./own/.insteadOf", "git@host.invalid:acme/")
    )
    assert urls_for(SSH, **rules) == ("/own/lib.git", "/pushed/host.invalid:acme/lib.git")
