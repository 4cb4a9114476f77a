"""Why a read failed, judged from an HTTP status or from what git printed."""

import re

from iris_batch.errors import IrisError
from iris_batch.model import Failure

REFUSALS = ("auth", "forbidden", "not_found")

ADVICE = {
    "auth": "Use a token that is valid and has not expired.",
    "forbidden": "Give the token the Contents permission, and authorize it and this address.",
    "not_found": "Give the token the Contents permission. A deleted repository needs nothing.",
    "throttled": "Lower --parallelism and --fallback-parallelism, or run later.",
    "timeout": "Raise --timeout, or check the network.",
    "network": "Check the URL, the proxy variables and --ca-bundle.",
    "server": "Run again. If it lasts, check GitHub's status and any proxy on the way.",
    "unlisted": "Run again. If it lasts, check what the token may see.",
    "unfinished": "Remove the cause that the snapshot's error names, and run again.",
    "unknown": "Read the detail, and try iris-batch digest on the remote.",
}
TAKEDOWN_ADVICE = "GitHub has blocked or disabled it, for everyone. Exclude the repository."
NO_CONTENTS = "Write access to repository not granted"  # GitHub's words, though we only read.

TLS_HINT = "the certificate is not trusted; name its authority with --ca-bundle or SSL_CERT_FILE"
PROXY_HINT = "the proxy refuses; check the login in https_proxy, and that it allows this server"

REF_LIST_LIMIT = 32 * 2**20
TOO_MANY_REFS = Failure(
    "unknown",
    f"the list of refs is over the limit of {REF_LIST_LIMIT // 2**20} MiB; exclude the repository",
    final=True,
)

_STATUSES = {
    401: "auth",
    403: "forbidden",
    404: "not_found",
    407: "network",
    408: "timeout",
    410: "not_found",
    429: "throttled",
    451: "forbidden",
}

# Messages quote the repository's name. A name has no space, and so every phrase here has one.
_THROTTLED = re.compile(r"rate-limited due|rate limit|too many requests|temporarily limiting", re.I)
_STATUS = re.compile(r"(?:returned error:|RPC failed; HTTP) ([3-5]\d\d)")
_TAKEDOWN = re.compile(r"^HTTP 451|DMCA takedown|disabled by GitHub|has been disabled")
# What no other attempt can change, in the words of curl, of its TLS libraries, and of Python.
_HOPELESS = {
    TLS_HINT: r"SSL certificate |certificate (verif|subject|file|signer)|server verification failed"
    r"|trust anchors|SSL CA cert|setting certificate",
    PROXY_HINT: r"(response|HTTP code|connection failed:) 40[137]\b"
    r"|SOCKS5 authentication|rejected by the SOCKS5|authentication method",
    "that port does not speak TLS; check the URL's port and the proxy's scheme": (
        r"wrong version number|unexpected TLS packet|packet length too long"
    ),
}
_PHRASES = {
    "auth": r"Authentication failed|could not read (Username|Password)|Permission denied \(",
    "not_found": r"[Rr]epository ('.*' )?not found|does not appear to be a git repository",
    "forbidden": r"has been disabled|DMCA takedown|SAML SSO|IP allow list",
    "timeout": r"timed out|too slow",
    "network": r"unable to access|RPC failed|not resolve host|Connection re(fused|set)",
    "server": r"remote error|expected flush|line length|not valid:|invalid (server|ls-refs) "
    r"|protocol error|hung up|unexpected disconnect|still expected|expected response",
}


class ReadError(IrisError):
    """The detail of `failure` is raw: clean it before it is shown."""

    def __init__(self, failure: Failure, http_status: int | None = None) -> None:
        super().__init__(failure.reason)
        self.failure = failure
        self.http_status = http_status


def advice(reason: str, detail: str) -> str:
    return TAKEDOWN_ADVICE if _is_takedown(reason, detail) else ADVICE[reason]


def _is_takedown(reason: str, detail: str) -> bool:
    return reason == "forbidden" and bool(_TAKEDOWN.search(detail))


def hopeless(message: str) -> str | None:
    """The cause and the remedy, if this error of a connection can never pass."""
    return next((hint for hint, words in _HOPELESS.items() if re.search(words, message)), None)


def may_be_a_storm(failure: Failure) -> bool:
    """Whether a server that is throttling, hanging or down fails every read like this."""
    is_general = not failure.final and not failure.local
    return is_general and failure.reason in ("throttled", "timeout", "network", "server")


def timed_out(seconds: float) -> Failure:
    return Failure("timeout", f"no complete reply within {seconds:g} s")


def status_error(status: int, message: str, retry_after: float | None = None) -> ReadError:
    reason = _STATUSES.get(status, "server" if status >= 500 else "unknown")
    if _THROTTLED.search(message):
        reason = "throttled"
    detail = f"HTTP {status}: {message}".rstrip(": ")
    if status == 407:
        return ReadError(Failure(reason, f"{PROXY_HINT} (HTTP 407)", final=True), status)
    if NO_CONTENTS in message:
        detail += " (the token lacks the permission Contents: read)"
    return ReadError(
        Failure(reason, detail, _is_takedown(reason, detail), retry_after=retry_after), status
    )


def git_error(stderr: str, returncode: int) -> ReadError:
    lines = [line for line in stderr.split("\n") if " packet: " not in line]
    # The server chose the "remote:" lines, so git's own lines decide.
    relayed = " ".join(line[7:] for line in lines if line.startswith("remote:")).strip()
    own = "\n".join(line for line in lines if not line.startswith("remote:")).strip()
    if status := _STATUS.search(own):
        return status_error(int(status[1]), relayed)
    if hint := hopeless(own):
        return ReadError(Failure("network", f"{hint}: {own}", final=True))
    if re.search(r"[Oo]ut of memory", own):
        cause = f"git ran out of memory: the machine allows too little, or {TOO_MANY_REFS.detail}"
        return ReadError(Failure("unknown", cause, final=True))
    detail = f"{relayed} {own}".strip() or f"git ended with status {returncode} and no message"
    if _THROTTLED.search(detail):
        return ReadError(Failure("throttled", detail))
    reason = next((name for name, text in _PHRASES.items() if re.search(text, own)), "unknown")
    return ReadError(Failure(reason, detail, _is_takedown(reason, detail)))
