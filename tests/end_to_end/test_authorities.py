"""Both clients trust the same authorities, and git is given only the one that it needs."""

from pathlib import Path

import certifi
import pytest

from tests.support.acme import git_wrapper
from tests.support.harness import wait_for
from tests.support.standin.github import certificate


@pytest.fixture
def spied(tls_acme, tmp_path):
    """Runs a cycle. Gives its result, and how many authorities each read's git was given.

    `store` becomes the one that git was built with.
    """

    def snapshot(*flags, store="/dev/null", then=lambda request: None):
        def fault(request):
            if request.is_graphql:
                wait_for(lambda: list(tmp_path.glob("iris-batch-*/anchor.pem")))
            return then(request)

        tls_acme.fault = fault
        script = f"""
            export GIT_SSL_CAINFO="${{GIT_SSL_CAINFO:-{store}}}"
            case "$*" in *--heads*) grep -c BEGIN "$GIT_SSL_CAINFO" >> {tmp_path}/given; esac
        """
        (tmp_path / "given").touch()
        env = {**git_wrapper(tmp_path, script), "TMPDIR": tmp_path}
        result = tls_acme.fill(3).snapshot("--parallelism=1", "--attempts=1", *flags, env=env)
        assert not list(tmp_path.glob("iris-batch-*"))
        return result, list(map(int, (tmp_path / "given").read_text().split()))

    return snapshot


@pytest.fixture
def big_bundle(tls_acme, tmp_path):
    (tmp_path / "big.pem").write_text(Path(certifi.where()).read_text() + tls_acme.ca.read_text())
    return tmp_path / "big.pem"


def test_git_gets_one_authority_of_a_named_bundle(tls_acme, spied, big_bundle):
    result, given = spied("--ca-bundle", big_bundle)
    assert (result.digests, given) == (tls_acme.right(), [1, 1, 1])


def test_with_no_bundle_the_authority_comes_from_gits_own_store(tls_acme, spied, big_bundle):
    result, given = spied(store=big_bundle)
    assert (result.digests, given) == (tls_acme.right(), [1, 1, 1])


def test_what_git_would_not_trust_is_not_trusted_for_it(tls_acme, tmp_path):
    setup = f"import requests; requests.utils.DEFAULT_CA_BUNDLE_PATH = '{tls_acme.ca}'"
    result = tls_acme.fill(1).snapshot(env={"QUICK_SETUP": setup})
    assert (result.status, tls_acme.reads()) == (1, [])


def test_a_certificate_that_changes_falls_back_to_the_whole_bundle(tls_acme, spied, tmp_path):
    def renew(request):
        if request.repository == "r0":
            tls_acme.tls = renewed

    renewed = certificate(tmp_path / "renewed.pem")
    both = tmp_path / "both.pem"
    both.write_text(tls_acme.ca.read_text() + (tmp_path / "renewed.pem").read_text())
    result, given = spied("--ca-bundle", both, then=renew)
    assert (result.digests, given) == (tls_acme.right(), [1, 1, 2, 2])
