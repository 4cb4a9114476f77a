"""Imports the program, and forks a run for each client. It ends when its stdin is closed.

A client sends its three streams and its request. It gets `pid NUMBER`, and later `status NUMBER`,
in 16 bytes each. The run is killed if the client goes away first.
"""

import contextlib
import ctypes
import gc
import importlib
import marshal
import os
import runpy
import select
import shlex
import signal
import socket
import sys
import types
from pathlib import Path

from iris_batch.process import programs
from tests.support.package import import_every_module
from tests.support.shortcuts import take_shortcuts

# The program imports these only when it needs them. tqdm is left out, as it reads variables then.
IMPORTED_LATE = [
    "multiprocessing.pool",
    "multiprocessing.popen_fork",
    "multiprocessing.queues",
    "multiprocessing.sharedctypes",
    "statistics",
    "tests.support.patches",
]

# The watchdog acts only at the end of its input. Most runs kill it before, and so need no Python.
LATE_WATCHDOG = """#!/bin/sh
trap '' HUP INT TERM
lines=
while IFS= read -r line; do lines="$lines$line\n"; done
printf %s "$lines" | {python} "$@"
"""

getenv = ctypes.CDLL(None).getenv
getenv.restype = ctypes.c_void_p


def import_everything():
    import_every_module()
    for name in IMPORTED_LATE:
        importlib.import_module(name)


def start_watchdogs_late(script):
    script.write_text(LATE_WATCHDOG.format(python=shlex.quote(sys.executable)))
    script.chmod(0o755)
    programs.sys = types.SimpleNamespace(executable=str(script))


def wait_for_client(socket_path):
    """Returns a client's connection, in a new child. The server itself never returns."""
    pids, running = {}, set()  # Both hold connections.
    child_ended, wakeup = socket.socketpair()
    wakeup.setblocking(False)
    signal.set_wakeup_fd(wakeup.fileno())
    signal.signal(signal.SIGCHLD, lambda *_: None)
    with child_ended, wakeup, socket.create_server(socket_path, family=socket.AF_UNIX) as listener:
        print("ready", flush=True)
        while True:
            events = select.poll()
            for each in (sys.stdin, listener, child_ended):
                events.register(each, select.POLLIN)
            for connection in pids:
                events.register(connection, select.POLLHUP)
            ready = dict(events.poll())
            if sys.stdin.fileno() in ready:
                sys.exit()
            for connection in [each for each in pids if each.fileno() in ready]:
                running.discard(connection)
                end_run(connection, pids.pop(connection))
            if child_ended.fileno() in ready:
                child_ended.recv(4096)
                running = {each for each in running if not report_if_ended(each, pids[each])}
            if listener.fileno() in ready:
                connection, _ = listener.accept()
                if (pid := os.fork()) == 0:
                    leave_the_server(pids)
                    return connection
                pids[connection] = pid
                running.add(connection)


def report_if_ended(connection, pid):
    """Leaves the run a zombie until its client is done, so that no other process gets its pid."""
    if end := os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
        status = end.si_status if end.si_code == os.CLD_EXITED else -end.si_status
        with contextlib.suppress(OSError):
            connection.sendall(b"status %9d" % status)
    return bool(end)


def end_run(connection, pid):
    os.kill(pid, signal.SIGKILL)
    os.waitpid(pid, 0)
    connection.close()


def leave_the_server(connections):
    signal.set_wakeup_fd(-1)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    for connection in connections:
        connection.close()


def show_marker(marker):
    """Changes the variable in place, since other processes see only the first environment."""
    ctypes.memmove(getenv(b"IRIS_TEST_RUN"), marker.ljust(32, b"\0"), 32)


def run_for_client(connection):
    with connection, connection.makefile("rb") as request:
        _, streams, _, _ = socket.recv_fds(connection, 1, 3)
        module, arguments, directory, environ, has_session = marshal.load(request)
        for number, descriptor in enumerate(streams):
            os.dup2(descriptor, number)
            os.close(descriptor)
        if has_session:
            os.setsid()
        os.chdir(directory)
        show_marker(environ.get(b"IRIS_TEST_RUN", b""))
        os.environb.clear()
        os.environb.update(environ)
        connection.sendall(b"pid %12d" % os.getpid())
    sys.argv[1:] = arguments
    runpy.run_module(module, run_name="__main__")


if __name__ == "__main__":
    start_watchdogs_late(Path(sys.argv[1]).with_name("late-watchdog"))
    take_shortcuts()  # First, so that every module imports the quicker functions.
    import_everything()
    gc.freeze()
    run_for_client(wait_for_client(sys.argv[1]))
