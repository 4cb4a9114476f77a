"""Encodes the request and decodes the reply of git's `ls-refs` command.

https://git-scm.com/docs/gitprotocol-v2#_ls_refs
"""

import re

_FLUSH = b"0000"
_DELIMITER = b"0001"
_LENGTH = re.compile(rb"[0-9a-f]{4}")
_MAX_LENGTH = 65520
_REF = re.compile(
    rb"(?P<oid>[0-9a-f]{40}) (?P<name>[^\x00-\x20\x7f]+)"
    rb"(?: symref-target:[^\x00-\x20\x7f]+)?(?: peeled:(?P<peeled>[0-9a-f]{40}))?\n?"
)


class NotUnderstood(ValueError):
    """The reply must not be hashed."""


def packet(payload: bytes) -> bytes:
    return b"%04x%s" % (len(payload) + 4, payload)


LS_REFS = b"".join(
    [
        packet(b"command=ls-refs\n"),
        _DELIMITER,
        packet(b"peel\n"),
        packet(b"ref-prefix refs/heads/\n"),
        _FLUSH,
    ]
)


def head_lines(reply: bytes) -> list[bytes]:
    """Returns the lines that `git ls-remote --heads` prints for this reply."""
    lines = []
    start = 0
    while (header := reply[start : start + 4]) != _FLUSH:
        length = int(header, 16) if _LENGTH.fullmatch(header) else 0
        if length <= 4 or length > _MAX_LENGTH or start + length > len(reply):
            raise NotUnderstood("the reply is cut off, or is not made of packets")
        ref = _REF.fullmatch(reply, start + 4, start + length)
        if not ref:
            raise NotUnderstood("the reply holds something other than SHA-1 refs")
        if ref["name"].startswith(b"refs/heads/"):  # To a server, ref-prefix is only advice.
            lines.append(b"%s\t%s" % (ref["oid"], ref["name"]))
            if ref["peeled"]:
                lines.append(b"%s\t%s^{}" % (ref["peeled"], ref["name"]))
        start += length
    if start + 4 != len(reply):
        raise NotUnderstood("the reply goes on after its end")
    return lines
