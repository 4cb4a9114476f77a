"""Runs `git ls-remote` so that nothing on the user's machine changes its result."""

import contextlib
import os
import resource
import selectors
import subprocess
from collections.abc import Iterator

from iris_batch import urls
from iris_batch.network.proxy import proxy_for
from iris_batch.reasons import REF_LIST_LIMIT, TLS_HINT, TOO_MANY_REFS, ReadError, git_error
from iris_batch.secrets import without_secrets
from iris_batch.settings.load import Settings

_STDERR_LIMIT = 65536
_MEMORY_LIMIT = 16 * REF_LIST_LIMIT

# git appends the action to this command; the comment sign drops it.
_HELPER = r"""!printf 'username=x-access-token\npassword=%s\n' "$IRIS_GIT_TOKEN" #"""

_DROPPED = ("GIT_", "SSH_ASKPASS", "XDG_CONFIG_HOME", "NETRC", "CURL_")
_FIXED = {
    "HOME": os.devnull,  # No .gitconfig and no .netrc.
    "GIT_DIR": os.devnull,  # No surrounding repository.
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_TERMINAL_PROMPT": "0",
    "SSH_ASKPASS_REQUIRE": "never",
    "GIT_ALLOW_PROTOCOL": "https:http:ssh:git:file",
    "LC_ALL": "C",  # Failures are told apart by git's English messages.
}


def ls_remote(
    url: str, settings: Settings, *options: str, trace: bool = False
) -> tuple[list[bytes], str]:
    """The lines of stdout, and the end of stderr. The caller bounds the time."""
    command = ["git", *_config(url, settings), "ls-remote", *options, "--", url]
    env = _environment(url, settings) | ({"GIT_TRACE_PACKET": "1"} if trace else {})
    if settings.anchor and settings.token_for(url) and os.path.exists(settings.anchor):
        try:
            return _run(command, env | {"GIT_SSL_CAINFO": settings.anchor})
        except ReadError as error:
            if TLS_HINT not in error.failure.detail:
                raise
        with contextlib.suppress(OSError):  # The certificate has changed, for every worker.
            os.unlink(settings.anchor)
    return _run(command, env)


def _run(command: list[str], env: dict[str, str]) -> tuple[list[bytes], str]:
    pipe = subprocess.PIPE
    with _memory_limit():
        git = subprocess.Popen(
            command, env=env, cwd="/", stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe
        )
    with git:
        try:
            stdout, stderr = _collect(git)
            git.wait()
        finally:
            git.kill()
    if git.returncode:
        raise git_error(stderr, git.returncode)
    return stdout.split(b"\n")[:-1], stderr


def _config(url: str, settings: Settings) -> list[str]:
    config = ["credential.helper="]  # Resets the list, so that no other helper stores the token.
    if settings.token_for(url):
        config += [
            f"credential.{urls.origin(url)}.helper={_HELPER}",
            "http.proactiveAuth=basic",  # Saves the round trip of a 401, from git 2.46.
            "http.followRedirects=false",  # git would send the token on to the new host.
        ]
    # Ends a stalled git even if its worker and the parent are killed together.
    config += ["http.lowSpeedLimit=1", f"http.lowSpeedTime={int(settings.timeout) + 2}"]
    return [word for entry in config for word in ("-c", entry)]


def base_environment() -> dict[str, str]:
    env = {k: v for k, v in without_secrets(os.environ).items() if not k.startswith(_DROPPED)}
    # A relocated git finds its helpers by this alone. A stale one would hide the real ones.
    helpers = os.environ.get("GIT_EXEC_PATH", "")
    if helpers and any(
        os.path.exists(f"{helpers}/git-remote-{name}") for name in ("https", "http")
    ):
        env["GIT_EXEC_PATH"] = os.path.abspath(helpers)
    return env | _FIXED


def _environment(url: str, settings: Settings) -> dict[str, str]:
    env = base_environment() | {"IRIS_GIT_TOKEN": settings.token_for(url)}
    if urls.is_web(url) and (proxy := proxy_for(urls.origin(url))):
        env["all_proxy"] = proxy
    if (bundle := settings.ca_bundle) and os.path.isdir(bundle):
        env["GIT_SSL_CAPATH"] = bundle
    elif bundle:  # Without the empty path, git would also parse and trust the system's directory.
        env |= {
            "GIT_SSL_CAINFO": bundle,
            "GIT_PROXY_SSL_CAINFO": bundle,
            "GIT_SSL_CAPATH": os.devnull,
        }
    return env


@contextlib.contextmanager
def _memory_limit() -> Iterator[None]:
    """For git to inherit: it prints nothing until it holds the whole list, however long."""
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError, ValueError):  # macOS refuses. The timeout remains.
            soft, hard = before = resource.getrlimit(resource.RLIMIT_DATA)
            if soft == resource.RLIM_INFINITY:
                resource.setrlimit(resource.RLIMIT_DATA, (_MEMORY_LIMIT, hard))
                stack.callback(resource.setrlimit, resource.RLIMIT_DATA, before)
        yield


def _collect(git: "subprocess.Popen[bytes]") -> tuple[bytes, str]:
    """Unlike `communicate`, it bounds both streams."""
    assert git.stdout and git.stderr
    stdout, stderr = bytearray(), bytearray()
    with selectors.PollSelector() as selector:
        selector.register(git.stdout, selectors.EVENT_READ, stdout)
        selector.register(git.stderr, selectors.EVENT_READ, stderr)
        while selector.get_map():
            for key, _ in selector.select():
                if piece := os.read(key.fd, 65536):
                    key.data.extend(piece)
                else:
                    selector.unregister(key.fileobj)
            if len(stdout) > REF_LIST_LIMIT:
                raise ReadError(TOO_MANY_REFS)
            # Whole lines go, so that "remote:" stays with its text.
            if len(stderr) > _STDERR_LIMIT:
                del stderr[: stderr.find(b"\n", len(stderr) - _STDERR_LIMIT) + 1 or len(stderr)]
    return bytes(stdout), stderr.decode(errors="replace")
