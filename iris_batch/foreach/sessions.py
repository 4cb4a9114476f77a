"""Signals everything that a program has started. Each program leads a session of its own."""

import contextlib
import os
import signal


def signal_session(leader: int, number: signal.Signals) -> None:
    """Signals the leader's process group, and then every other group in its session.

    Tools such as `timeout` move to a group of their own. Only Linux can list those.
    """
    _signal_group(leader, number)
    for group in _groups_in_session(leader) - {leader}:
        _signal_group(group, number)


def _signal_group(group: int, number: signal.Signals) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(group, number)


def _groups_in_session(leader: int) -> set[int]:
    try:
        pids = [int(name) for name in os.listdir("/proc") if name.isdigit()]
    except OSError:
        return set()
    groups = set()
    for pid in pids:
        try:
            if os.getsid(pid) == leader:
                groups.add(os.getpgid(pid))
        except OSError:  # It has just ended.
            continue
    return groups
