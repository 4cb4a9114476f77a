"""Finds and signals everything that a program has started. Each program leads its own session.

Tools such as `timeout` move to a process group of their own. Only Linux can list those.
"""

import contextlib
import os
import signal


def signal_session(leader: int, number: signal.Signals) -> None:
    """Signals the leader's process group, and then every other group in its session."""
    signal_group(leader, number)
    for group in set(_members(leader).values()) - {leader}:
        signal_group(group, number)


def signal_group(group: int, number: int) -> bool:
    """Returns whether any process got the signal."""
    try:
        os.killpg(group, number)
    except (ProcessLookupError, PermissionError):
        return False
    return True


def is_session_alive(leader: int) -> bool:
    if any(map(_is_alive, _members(leader))):
        return True
    if not signal_group(leader, 0):
        return False
    # The group holds zombies, or a process that was forked during the first look.
    return not os.path.isdir("/proc/self") or any(map(_is_alive, _members(leader)))


def programs_in_session(leader: int) -> list[str]:
    """Returns the names of the programs, without their arguments, which may hold a secret."""
    names = set()
    for pid in filter(_is_alive, _members(leader)):
        with contextlib.suppress(OSError), open(f"/proc/{pid}/comm", errors="replace") as file:
            names.add(file.read().strip())
    return sorted(names)


def _members(leader: int) -> dict[int, int]:
    """Returns the process group of each process in the session."""
    try:
        pids = [int(name) for name in os.listdir("/proc") if name.isdigit()]
    except OSError:
        return {}
    groups = {}
    for pid in pids:
        try:
            if os.getsid(pid) == leader:
                groups[pid] = os.getpgid(pid)
        except OSError:  # It has just ended.
            continue
    return groups


def _is_alive(pid: int) -> bool:
    """Returns False for a zombie, which stays for ever in a container that has no init process."""
    with contextlib.suppress(OSError), open(f"/proc/{pid}/stat", "rb") as file:
        after_name = file.read().rpartition(b") ")[2]
        return not after_name.startswith((b"Z", b"X"))
    return False
