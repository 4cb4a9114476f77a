"""The user's machine never changes the result."""

from tests.support import patches
from tests.support.acme import git_wrapper, on_reads
from tests.support.quick import with_patch
from tests.support.standin import repos
from tests.support.standin.github import BAD_TOKEN, TOKEN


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


def test_a_relocated_git_finds_its_helpers(acme, tmp_path):
    env = git_wrapper(tmp_path, 'export GIT_EXEC_PATH="${GIT_EXEC_PATH:-/nowhere}"')
    env["GIT_EXEC_PATH"] = repos.git("/", "--exec-path").decode()
    assert acme.fill(1).snapshot(env=env).digests == acme.right()


def test_a_system_that_refuses_the_memory_limit_is_read_all_the_same(acme):
    refusing = with_patch(patches.refuse_the_memory_limit)
    assert acme.fill(1).snapshot(env=refusing).digests == acme.right()


def test_gits_environment_holds_no_secret_but_its_own_token(acme, tmp_path):
    names = ["GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "IRIS_WORKER_APP_KEY", "IRIS_INGEST_TOKEN"]
    env = dict.fromkeys(names, "hunter2") | {"ftp_proxy": "http://me:hunter2@proxy.invalid"}
    env |= git_wrapper(tmp_path, f"env > {tmp_path}/seen") | {"A_COPY": f"Bearer {TOKEN}"}
    assert acme.fill(1).snapshot(env=env).digests == acme.right()
    seen = (tmp_path / "seen").read_text()
    assert "hunter2" not in seen and seen.count(TOKEN) == 1
