"""Makes the user's git fetch a server's ssh URLs over HTTPS, where the token is valid.

Of the rules that match a URL, git takes the one with the longest prefix. A rule that is added
here could therefore override one of the user's, so the user's rules are read first.
"""

import os
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from iris_batch import urls
from iris_batch.process.child import Buffer
from iris_batch.process.limits import Limit
from iris_batch.process.programs import Program, run_program

_FETCH = "insteadof"  # git uses it for a push too, unless a rule for pushes matches.
_PUSH = "pushinsteadof"


class Rewrite(NamedTuple):
    """The setting url.REPLACEMENT.KIND = PREFIX."""

    kind: str
    prefix: str
    replacement: str

    @property
    def setting(self) -> tuple[str, str]:
        return f"url.{self.replacement}.{self.kind}", self.prefix


def users_rewrites(
    environment: Mapping[str, str], directory: str | None, limit: Limit
) -> list[Rewrite]:
    """Returns the rules that a git with that environment obeys in that directory."""
    query = ["config", "--null", "--get-regexp", rf"^url\..*\.({_FETCH}|{_PUSH})$"]
    program = Program(
        arguments=["git", "-C", directory or os.getcwd(), *query],
        # Only `git config` obeys GIT_CONFIG, and would then read no other file.
        environment={name: value for name, value in environment.items() if name != "GIT_CONFIG"},
        directory="/",  # In the clone, a dot in the PATH would find a git of the repository's.
    )
    stdout = Buffer()
    # If the configuration is broken, the command's own git will say so.
    run_program(program, stdout, Buffer(), limit)
    rewrites = []
    for setting in os.fsdecode(bytes(stdout.data)).split("\0")[:-1]:
        key, _, prefix = setting.partition("\n")
        replacement, _, kind = key.removeprefix("url.").rpartition(".")
        rewrites.append(Rewrite(kind, prefix, replacement))
    return rewrites


def rewrites_to_https(server: str, users: Sequence[Rewrite]) -> list[Rewrite]:
    """Returns the rules to add to the user's. They change neither those, nor where a push goes."""
    added = []
    for prefix in _ssh_prefixes(server):
        if _is_rewritten(prefix, _FETCH, users):
            continue
        added.append(Rewrite(_FETCH, prefix, f"{server}/"))
        # A rule for pushes hides ours from them. It also hides the user's, so those are repeated.
        longer = [rule for rule in users if rule.kind == _FETCH and rule.prefix.startswith(prefix)]
        for rule in [*longer, Rewrite(_FETCH, prefix, prefix)]:
            if not _is_rewritten(rule.prefix, _PUSH, users):
                added.append(Rewrite(_PUSH, rule.prefix, rule.replacement))
    return added


def _ssh_prefixes(server: str) -> list[str]:
    """Each ends in a separator, so that it matches no longer name of a host."""
    host = re.sub(r":\d*$", "", urls.host(server))  # The port is that of HTTPS alone.
    logins = ["git"]
    if host.endswith(".ghe.com"):  # There, ssh logs in under the name of the subdomain.
        logins.append(host.removesuffix(".ghe.com"))
    forms = ("{}:", "{}:/", "ssh://{}/")
    return [form.format(f"{login}@{host}") for login in logins for form in forms]


def _is_rewritten(url: str, kind: str, rules: Sequence[Rewrite]) -> bool:
    return any(rule.kind == kind and url.startswith(rule.prefix) for rule in rules)
