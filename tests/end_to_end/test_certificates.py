"""Both clients trust the same CA certificates, and git is given only the one that it needs."""

from pathlib import Path

import certifi
import pytest
import trustme

from tests.support import patches
from tests.support.acme import git_wrapper
from tests.support.quick import with_patch
from tests.support.standin.github import certificate

BROKEN = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n"


def built_with(store):
    """Returns a line for a git wrapper, with which that file is git's own store."""
    return f'export GIT_SSL_CAINFO="${{GIT_SSL_CAINFO:-{store}}}"'


@pytest.fixture
def spied(tls_acme, tmp_path):
    """Runs a cycle. Returns its result, and how many certificates each read's git was given."""

    def snapshot(*flags, store="/dev/null"):
        script = f"""
            {built_with(store)}
            case "$*" in *--heads*) grep -c BEGIN "$GIT_SSL_CAINFO" >> {tmp_path}/given; esac
        """
        (tmp_path / "given").touch()
        env = {**git_wrapper(tmp_path, script), "TMPDIR": tmp_path}
        env |= with_patch(patches.search_for_the_root_first)
        result = tls_acme.fill(3).snapshot("--parallelism=1", "--attempts=1", *flags, env=env)
        assert not list(tmp_path.glob("iris-batch-*"))
        return result, list(map(int, (tmp_path / "given").read_text().split()))

    return snapshot


@pytest.fixture
def big_bundle(tls_acme, tmp_path):
    (tmp_path / "big.pem").write_text(Path(certifi.where()).read_text() + tls_acme.ca.read_text())
    return tmp_path / "big.pem"


def test_git_gets_one_certificate_of_a_named_bundle(tls_acme, spied, big_bundle):
    result, given = spied("--ca-bundle", big_bundle)
    assert (result.digests, given) == (tls_acme.right(), [1, 1, 1])


def test_with_no_bundle_the_certificate_comes_from_gits_own_store(tls_acme, spied, big_bundle):
    result, given = spied(store=big_bundle)
    assert (result.digests, given) == (tls_acme.right(), [1, 1, 1])


def test_what_git_would_not_trust_is_not_trusted_for_it(tls_acme, tmp_path):
    env = with_patch(patches.fall_back_on_the_certificates_in, str(tls_acme.ca))
    result = tls_acme.fill(1).snapshot(env=env)
    assert (result.status, tls_acme.reads()) == (1, [])


def test_a_certificate_that_changes_falls_back_to_the_whole_bundle(tls_acme, spied, tmp_path):
    def renew(request):
        if request.repository == "r0":
            tls_acme.tls = renewed

    renewed = certificate(tmp_path / "renewed.pem")
    both = tmp_path / "both.pem"
    both.write_text(tls_acme.ca.read_text() + (tmp_path / "renewed.pem").read_text())
    tls_acme.fault = renew
    result, given = spied("--ca-bundle", both)
    assert (result.digests, given) == (tls_acme.right(), [1, 1, 2, 2])


@pytest.mark.parametrize(
    "name", ["REQUESTS_CA_BUNDLE", "SSL_CERT_FILE", "GIT_SSL_CAINFO", "CURL_CA_BUNDLE"]
)
def test_any_one_ca_variable_serves_every_client(tls_acme, name):
    result = tls_acme.fill(5).snapshot("--reader=http", env={name: tls_acme.ca})
    assert result.digests == tls_acme.right()
    assert result.last["readers"] == {"git": 3, "http": 2}


def test_a_relative_ca_bundle_flag_beats_the_variables(tls_acme, tmp_path):
    certificate(tmp_path / "other.pem")
    env = {"GIT_SSL_CAINFO": tmp_path / "other.pem"}
    result = tls_acme.fill(1).snapshot("--ca-bundle=ca.pem", env=env, cwd=tmp_path)
    assert result.digests == tls_acme.right()


def test_an_untrusted_api_is_refused_and_the_fix_is_named(tls_acme):
    result = tls_acme.fill(1).snapshot(env={"CURL_CA_BUNDLE": "", "PYTHONHTTPSVERIFY": 0})
    assert (result.status, tls_acme.requests) == (1, [])
    assert "--ca-bundle" in result.last["error"]


def test_an_untrusted_remote_is_refused_at_once_and_the_fix_is_named(acme, tls_acme, reader):
    flags = ["--github-url", tls_acme.url, "--graphql-url", f"{acme.url}/graphql"]
    result = acme.fill(1).snapshot(reader, *flags, env={"GIT_SSL_NO_VERIFY": 1})
    (failure,) = result.last["failures"]
    assert (failure["reason"], failure["attempts"], tls_acme.requests) == ("network", 1, [])
    assert "--ca-bundle" in failure["detail"]


@pytest.mark.parametrize("where", ["listed", "default"])
def test_a_list_of_directories_adds_to_the_default_certificates(tls_acme, tmp_path, where):
    (tmp_path / "certs").mkdir()
    certificate(tmp_path / "other.pem")
    listed, default = ("ca.pem", "other.pem") if where == "listed" else ("other.pem", "ca.pem")
    (tmp_path / listed).rename(tmp_path / "certs" / listed)
    (tmp_path / "certs" / "broken.pem").write_text(BROKEN)
    env = git_wrapper(tmp_path, built_with(tmp_path / default))
    env |= {
        "SSL_CERT_DIR": f"/nowhere:{tmp_path / 'certs'}",
        "CURL_CA_BUNDLE": tmp_path / "certs" / "broken.pem",
    }
    assert tls_acme.fill(1).snapshot(env=env).digests == tls_acme.right()


def test_a_bundle_with_only_an_intermediate_serves_every_client(tls_acme):
    tls_acme.tls = certificate(tls_acme.ca, trustme.CA().create_child_ca())
    result = tls_acme.fill(4).snapshot("--reader=http", "--ca-bundle", tls_acme.ca)
    assert (result.digests, result.last["readers"]["http"]) == (tls_acme.right(), 1)


@pytest.fixture
def folder_of_ca(tls_acme, tmp_path):
    (tmp_path / "certs").mkdir()
    (tmp_path / "certs" / "ca.pem").write_text(tls_acme.ca.read_text())
    return tmp_path / "certs"


def test_a_full_temporary_folder_never_changes_what_is_trusted(tls_acme, tmp_path, folder_of_ca):
    certificate(tmp_path / "other.pem")
    env = git_wrapper(tmp_path, built_with(tls_acme.ca))
    env |= with_patch(patches.fill_the_temporary_folder_and_search_for_the_root_first)
    excluding = tls_acme.fill(1).snapshot(env=env | {"CURL_CA_BUNDLE": tmp_path / "other.pem"})
    merging = tls_acme.start("--ca-bundle", folder_of_ca, env=env).finish()
    assert (excluding.status, merging.status, tls_acme.requests) == (1, 2, [])
    assert "TMPDIR" in merging.stderr
    assert tls_acme.snapshot(env=env).digests == tls_acme.right()


def test_a_cleaner_of_the_temporary_folder_causes_no_failure(tls_acme, tmp_path, folder_of_ca):
    (tmp_path / "temporary").mkdir()
    clean_once = f"""
        case "$*" in *--heads*) [ ! -d {tmp_path}/temporary ] || rm -r {tmp_path}/temporary; esac
    """
    env = git_wrapper(tmp_path, clean_once) | {"TMPDIR": tmp_path / "temporary"}
    result = tls_acme.fill(2).snapshot("--ca-bundle", folder_of_ca, "--attempts=1", env=env)
    assert result.digests == tls_acme.right() and not (tmp_path / "temporary").exists()
