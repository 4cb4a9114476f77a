import pytest

from iris_batch.git.errors import git_error
from iris_batch.reasons import advice


def failure_of(own, remote=""):
    return git_error(
        f"remote: {remote}\nfatal: unable to access 'https://h/x/': {own}\n", 128
    ).failure


@pytest.mark.parametrize(
    ("own", "hint"),
    [
        ("server verification failed: certificate signer not trusted.", "--ca-bundle"),
        ("server certificate verification failed. CAfile: none", "--ca-bundle"),
        ("SSL certificate problem: self-signed certificate", "--ca-bundle"),
        ("CONNECT tunnel failed, response 407", "proxy"),
        ("Received HTTP code 407 from proxy after CONNECT", "proxy"),
        ("The requested URL returned error: 407", "proxy"),
    ],
)
def test_what_can_never_work_is_final_and_has_a_hint(own, hint):
    failure = failure_of(own)
    assert failure.is_final and not failure.may_be_an_outage and hint in failure.detail


def test_a_proxy_that_cannot_reach_the_server_may_be_in_an_outage():
    assert failure_of("CONNECT tunnel failed, response 502").may_be_an_outage


@pytest.mark.parametrize(
    ("status", "said"), [(451, ""), (403, "Unavailable due to DMCA takedown.")]
)
def test_a_takedown_is_final_and_is_not_blamed_on_the_token(status, said):
    failure = failure_of(f"The requested URL returned error: {status}", said)
    assert (failure.reason, failure.is_final) == ("forbidden", True)
    assert "token" not in advice(failure.reason, failure.detail)


@pytest.mark.parametrize(
    "said",
    [
        "Access to this repository has been disabled while it is being migrated.",
        "Repository has been locked for migration.",
    ],
)
def test_a_repository_that_is_locked_for_a_migration_is_to_be_waited_for(said):
    failure = failure_of("The requested URL returned error: 403", said)
    remedy = advice(failure.reason, failure.detail)
    assert "Wait" in remedy and "Exclude" not in remedy
