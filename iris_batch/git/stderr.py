"""Bounds git's stderr, much of which a server can choose, and tells whose words are whose."""

_LIMIT = 65536


def drop_old_lines(stderr: bytearray) -> None:
    if len(stderr) > _LIMIT:
        # Whole lines are dropped, so that "remote:" stays with its text.
        stderr[:] = stderr[-_LIMIT:].partition(b"\n")[2]


def relayed_words(stderr: str) -> str:
    """Returns what git passed on from the server."""
    lines = [line for line in _without_trace(stderr) if line.startswith("remote:")]
    return " ".join(line.removeprefix("remote:") for line in lines).strip()


def own_words(stderr: str) -> str:
    lines = [line for line in _without_trace(stderr) if not line.startswith("remote:")]
    return "\n".join(lines).strip()


def _without_trace(stderr: str) -> list[str]:
    return [line for line in stderr.split("\n") if " packet: " not in line]
