"""Imports the program, and forks a run for each client. It ends when its stdin is closed."""

import gc
import importlib
import marshal
import os
import pkgutil
import runpy
import select
import signal
import socket
import sys

import iris_batch

# The program imports these only when it needs them. tqdm is left out, as it reads variables then.
IMPORTED_LATE = ["multiprocessing.pool", "multiprocessing.sharedctypes", "jwt"]


def import_everything():
    names = [module.name for module in pkgutil.walk_packages(iris_batch.__path__, "iris_batch.")]
    for name in (*names, *IMPORTED_LATE):
        if not name.endswith(".__main__"):
            importlib.import_module(name)
    gc.freeze()


def wait_for_client(socket_path):
    """Returns a client's connection, in a new child. The server itself never returns."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # No zombies are left.
    with socket.create_server(socket_path, family=socket.AF_UNIX) as listener:
        print("ready", flush=True)
        while listener in select.select([listener, sys.stdin], [], [])[0]:
            connection, _ = listener.accept()
            if os.fork() == 0:
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                return connection
            connection.close()
    sys.exit()


def run_for_client(connection):
    _, streams, _, _ = socket.recv_fds(connection, 1, 3)
    with connection.makefile("rb") as request:
        module, arguments, directory, environ = marshal.load(request)
    if pid := os.fork():
        for descriptor in streams:
            os.close(descriptor)
        status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        connection.sendall(b"%d" % status)
        os._exit(0)
    connection.close()
    for number, descriptor in enumerate(streams):
        os.dup2(descriptor, number)
        os.close(descriptor)
    os.chdir(directory)
    os.environb.clear()
    os.environb.update(environ)
    sys.argv[1:] = arguments
    runpy.run_module(module, run_name="__main__")


if __name__ == "__main__":
    import_everything()
    run_for_client(wait_for_client(sys.argv[1]))
