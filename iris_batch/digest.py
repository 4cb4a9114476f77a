"""The digest. It is a contract: any change invalidates every stored digest.

v1:$(git ls-remote --heads "$URL" | LC_ALL=C sort | sha256sum | cut -d' ' -f1)
"""

import hashlib
from collections.abc import Iterable


def digest(lines: Iterable[bytes]) -> str:
    """Returns the digest of the lines of `git ls-remote --heads`, given without their newlines."""
    sha = hashlib.sha256()
    for line in sorted(lines):
        sha.update(line + b"\n")
    return f"v1:{sha.hexdigest()}"


NO_BRANCH = digest([])
