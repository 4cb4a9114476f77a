"""The reasons for which a read can fail: how each is recognized, and what follows from it."""

import re
from dataclasses import dataclass
from enum import Enum, auto
from typing import Literal

# The `reason` of a failure.
ReasonName = Literal[
    "auth",
    "not_found",
    "forbidden",
    "throttled",
    "timeout",
    "network",
    "server",
    "unlisted",
    "unfinished",
    "unknown",
]


class Category(Enum):
    REFUSAL = auto()  # The server answered and said no. It is retried only while a token is new.
    OUTAGE = auto()  # An outage would fail every read like this, so it can pause the reads.
    OTHER = auto()  # It is retried, and says nothing about the server.


@dataclass(frozen=True, kw_only=True)
class Reason:
    category: Category
    advice: str
    http_statuses: tuple[int, ...] = ()
    # A regular expression for git's messages. Those quote the repository's name, which has no
    # space. So every alternative contains a space, and no name can match it.
    git_words: str | None = None


# If several match git's message, the first one counts.
REASONS: dict[ReasonName, Reason] = {
    "auth": Reason(
        category=Category.REFUSAL,
        advice="Use a token that is valid and has not expired.",
        http_statuses=(401,),
        git_words=r"Authentication failed|could not read (Username|Password)|Permission denied \(",
    ),
    "not_found": Reason(
        category=Category.REFUSAL,
        advice="Give the token the Contents permission. A deleted repository needs nothing.",
        http_statuses=(404, 410),
        git_words=r"[Rr]epository ('.*' )?not found|does not appear to be a git repository",
    ),
    "forbidden": Reason(
        category=Category.REFUSAL,
        advice="Give the token access and the Contents permission. Check SAML and IP allow lists.",
        http_statuses=(403, 451),
        git_words=r"has been disabled|DMCA takedown|SAML SSO|IP allow list|being migrated",
    ),
    "throttled": Reason(
        category=Category.OUTAGE,
        advice="Lower --parallelism and --fallback-parallelism, or run later.",
        http_statuses=(429,),
    ),
    "timeout": Reason(
        category=Category.OUTAGE,
        advice="Raise --timeout, or check the network.",
        http_statuses=(408,),
        git_words=r"timed out|too slow",
    ),
    "network": Reason(
        category=Category.OUTAGE,
        advice="Check the URL, the proxy variables and --ca-bundle.",
        http_statuses=(407,),
        git_words=r"unable to access|RPC failed|not resolve host|Connection re(fused|set)",
    ),
    "server": Reason(  # Also every 5xx status that no other reason names.
        category=Category.OUTAGE,
        advice="Run again. If it lasts, check GitHub's status and any proxy on the way.",
        git_words=r"remote error|expected flush|line length|not valid:|invalid (server|ls-refs) "
        r"|protocol error|hung up|unexpected disconnect|still expected|expected response"
        r"|early EOF",
    ),
    "unlisted": Reason(
        category=Category.OTHER,
        advice="Run again. If it lasts, check what the token may see.",
    ),
    "unfinished": Reason(
        category=Category.OTHER,
        advice="Remove the cause that the snapshot's error names, and run again.",
    ),
    "unknown": Reason(
        category=Category.OTHER,
        advice="Read the detail, and try iris-batch digest on the remote.",
    ),
}


@dataclass(frozen=True)
class Cause:
    """A cause that is more exact than a reason, and has its own remedy."""

    remedy: str
    words: str  # A regular expression for the words of GitHub, curl, a TLS library or Python.
    is_final: bool = True  # Another attempt cannot help.


UNTRUSTED_CERTIFICATE = Cause(
    "the certificate is not trusted; name its CA certificate with --ca-bundle",
    r"SSL certificate |certificate (verif|subject|file|signer)|server verification failed"
    r"|trust anchors|SSL CA cert|setting certificate",
)
PROXY_REFUSAL = Cause(
    "the proxy refuses; check the login in https_proxy, and that it allows this server",
    r"(response|HTTP code|connection failed:) 40[137]\b"
    r"|SOCKS5 authentication|rejected by the SOCKS5|authentication method",
)
NO_TLS = Cause(
    "that port does not speak TLS; check the URL's port and the proxy's scheme",
    r"wrong version number|unexpected TLS packet|packet length too long",
    is_final=False,  # A load balancer can answer in plain text while it restarts.
)
_MIGRATION = Cause(
    "It is locked for a migration. Wait until the migration has ended.",
    r"being migrated|(for|during|to) (an? |the )?migration|migration (is )?in progress",
)
_TAKEDOWN = Cause(
    "GitHub has blocked or disabled it, for everyone. Exclude the repository.",
    r"\bHTTP 451\b|DMCA takedown|disabled by GitHub|has been disabled",
)

NO_CONTENTS = "Write access to repository not granted"  # GitHub's words, though we only read.


def reason_for_status(status: int) -> ReasonName:
    for name, reason in REASONS.items():
        if status in reason.http_statuses:
            return name
    return "server" if status >= 500 else "unknown"


def reason_for_git_message(message: str) -> ReasonName:
    for name, reason in REASONS.items():
        if reason.git_words and re.search(reason.git_words, message):
            return name
    return "unknown"


def connection_cause(message: str) -> Cause | None:
    """Returns the cause of a connection error that comes from a wrong set-up."""
    return _first_match([UNTRUSTED_CERTIFICATE, PROXY_REFUSAL, NO_TLS], message)


def blocking_cause(reason: ReasonName, detail: str) -> Cause | None:
    """Returns the cause if GitHub says that the repository is closed to every token."""
    # GitHub calls a repository "disabled" during a migration too, so that cause comes first.
    return _first_match([_MIGRATION, _TAKEDOWN], detail) if reason == "forbidden" else None


def advice(reason: ReasonName, detail: str) -> str:
    cause = blocking_cause(reason, detail)
    return cause.remedy if cause else REASONS[reason].advice


def _first_match(causes: list[Cause], text: str) -> Cause | None:
    return next((cause for cause in causes if re.search(cause.words, text)), None)
