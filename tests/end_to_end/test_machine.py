"""The user's machine never changes the result, and its proxy and its CA reach both clients."""

import contextlib
import select
import socket
import socketserver
import threading

import pytest

from tests.support.acme import on_reads
from tests.support.standin import repos
from tests.support.standin.github import BAD_TOKEN, TOKEN, certificate
from tests.support.standin.wire import read_request


class Tunnel(socketserver.BaseRequestHandler):
    def handle(self):
        request = read_request(self.request.makefile("rb", buffering=0), 0)
        self.server.targets.append(request.target)
        with contextlib.suppress(OSError), socket.create_connection(self.server.origin) as far:
            self.request.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            other = {far: self.request, self.request: far}
            while data := (ready := select.select(other, [], [])[0][0]).recv(65536):
                other[ready].sendall(data)


@pytest.fixture
def proxy(tls_acme):
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Tunnel) as server:
        server.daemon_threads, server.targets, server.origin = True, [], tls_acme.server_address
        server.url = f"http://127.0.0.1:{server.server_address[1]}"
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        yield server
        server.shutdown()


def test_git_config_variables_netrc_locale_and_directory_change_nothing(acme, reader, tmp_path):
    rewrite = f'[url "{tmp_path}/nowhere/"]\ninsteadOf = {acme.url}/\n'
    config = f"{rewrite}[http]\nextraHeader = Authorization: Basic d3Jvbmc=\n"
    (tmp_path / "xdg" / "git").mkdir(parents=True)
    repos.git(tmp_path, "init", "--template=")
    for name in (".gitconfig", "xdg/git/config", "system", ".git/config"):
        with open(tmp_path / name, "a") as file:
            file.write(config)
    (tmp_path / ".netrc").write_text("machine 127.0.0.1 login someone password wrong\n")
    env = {
        "HOME": tmp_path,
        "XDG_CONFIG_HOME": tmp_path / "xdg",
        "NETRC": tmp_path / ".netrc",
        "GIT_DIR": tmp_path / ".git",
        "GIT_CONFIG_SYSTEM": tmp_path / "system",
        "GIT_CONFIG_PARAMETERS": "'protocol.http.allow=never'",
        "GIT_EXEC_PATH": tmp_path,
        "GIT_NAMESPACE": "other",
        "GIT_TRACE_CURL": tmp_path / "trace",
        "LC_ALL": "tr_TR.ISO-8859-9",
        "LANGUAGE": "de",
        "PYTHONIOENCODING": "utf-16",
    }
    assert acme.fill(5).snapshot(reader, env=env, cwd=tmp_path).digests == acme.right()
    assert not (tmp_path / "trace").exists()


def test_a_storing_credential_helper_never_gets_the_token(acme, tmp_path):
    (tmp_path / ".gitconfig").write_text("[credential]\nhelper = store\n")
    result = acme.fill(2).snapshot(env={"HOME": tmp_path, "TMPDIR": tmp_path}, cwd=tmp_path)
    assert result.digests == acme.right()
    assert [path.name for path in tmp_path.rglob("*")] == [".gitconfig"]
    assert TOKEN not in (tmp_path / ".gitconfig").read_text()


def test_nothing_prompts(acme, reader, tmp_path):
    askpass = tmp_path / "askpass"
    askpass.write_text(f"#!/bin/sh\ntouch {tmp_path}/asked\n")
    askpass.chmod(0o755)
    acme.fill(2).fault = on_reads(BAD_TOKEN, "r1")
    result = acme.snapshot(reader, env={"GIT_ASKPASS": askpass, "SSH_ASKPASS": askpass})
    assert result.reasons == {"r1": "auth"}
    assert not (tmp_path / "asked").exists()


@pytest.mark.parametrize("name", ["REQUESTS_CA_BUNDLE", "SSL_CERT_FILE", "GIT_SSL_CAINFO"])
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


def test_an_untrusted_remote_is_refused_and_the_fix_is_named(acme, tls_acme, reader):
    env = {"GITHUB_GRAPHQL_URL": f"{acme.url}/graphql", "GIT_SSL_NO_VERIFY": 1}
    acme.fill(1)
    (failure,) = tls_acme.fill(1).snapshot(reader, env=env).last["failures"]
    assert (failure["reason"], tls_acme.requests) == ("network", [])
    assert "--ca-bundle" in failure["detail"]


@pytest.mark.parametrize("name", ["https_proxy", "HTTPS_PROXY", "ALL_PROXY"])
def test_every_client_goes_through_the_proxy(tls_acme, proxy, name):
    env = {name: proxy.url, "SSL_CERT_FILE": tls_acme.ca}
    result = tls_acme.fill(5).snapshot("--reader=http", env=env)
    assert result.digests == tls_acme.right()
    assert len(proxy.targets) == len({request.connection for request in tls_acme.requests})


@pytest.mark.parametrize("no_proxy", ["127.0.0.1", "example.com, 127.0.0.0/8", "*"])
def test_every_client_obeys_no_proxy(tls_acme, proxy, no_proxy):
    env = {"https_proxy": proxy.url, "no_proxy": no_proxy, "SSL_CERT_FILE": tls_acme.ca}
    assert tls_acme.fill(5).snapshot("--reader=http", env=env).digests == tls_acme.right()
    assert proxy.targets == []
