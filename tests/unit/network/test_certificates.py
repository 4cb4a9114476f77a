"""Which CA certificates are chosen. The end-to-end tests show that both clients obey."""

import functools
import os
import tempfile

import pytest
import trustme

from iris_batch.errors import UsageError
from iris_batch.network.certificate_copies import remove_leftover_copies, temporary_copy
from iris_batch.network.certificates import choose_certificates, tls_context

BROKEN = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n"


@functools.cache
def pem(name):
    return trustme.CA(organization_name=name).cert_pem.bytes().decode()


def trusted(chosen):
    subjects = (certificate["subject"] for certificate in tls_context(chosen).get_ca_certs())
    return {
        value for subject in subjects for ((key, value),) in subject if key == "organizationName"
    }


@pytest.fixture
def choose(tmp_path):
    """git's own store holds one certificate, which is called `system`."""
    (tmp_path / "store").write_text(pem("system"))

    def under(ca_bundle=None, **variables):
        environ = {name: str(value) for name, value in variables.items()}
        return choose_certificates(
            ca_bundle and str(ca_bundle), environ, lambda: [tmp_path / "store"], uses_tls=True
        )

    return under


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "certs").mkdir()
    return tmp_path / "certs"


def test_in_a_directory_only_the_usual_names_count(choose, folder):
    counted = {"1a2b3c4d.0", "a.pem", "b.CRT", "c.cer"}
    for name in (*counted, "old.pem.disabled", "old.pem~", "README"):
        (folder / name).write_text(pem(name))
    (folder / "broken.pem").write_text(BROKEN)
    assert trusted(choose(folder)) == trusted(choose(CURL_CA_BUNDLE=folder)) == counted
    assert trusted(choose(SSL_CERT_DIR=f"/nowhere:{folder}")) == {"system", *counted}


def test_a_named_directory_without_a_certificate_is_refused(choose, folder):
    with pytest.raises(UsageError, match="no readable certificate"):
        choose(folder)


def test_git_needs_a_copy_only_where_certificates_are_merged(choose, folder):
    (folder / "system.pem").write_text(pem("system"))
    unmerged = [choose(), choose(SSL_CERT_DIR=folder), choose(CURL_CA_BUNDLE=folder / "system.pem")]
    assert [chosen.git_needs_copy for chosen in unmerged] == [False] * 3
    assert choose(folder).git_needs_copy


@pytest.mark.parametrize(("content", "names"), [("", {"system"}), ("own", {"own"})])
def test_curls_variable_counts_as_far_as_it_is_usable(choose, tmp_path, content, names):
    (tmp_path / "bundle").write_text(BROKEN + (content and pem(content)))
    assert trusted(choose(CURL_CA_BUNDLE=tmp_path / "bundle")) == names


def test_the_copy_of_a_worker_that_was_killed_is_removed(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr("multiprocessing.parent_process", lambda: None)
    with temporary_copy([pem("a")]) as path:
        assert os.path.exists(path)
        remove_leftover_copies()
        assert not os.path.exists(path)
