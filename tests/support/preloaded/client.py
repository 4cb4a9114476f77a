"""Asks the server for a run: `client.py SOCKET MODULE [ARGUMENT...]`.

It passes on the signals that ask a run to end, and ends as the run did. It imports only built-in
modules, since `os` and `socket` would triple the time of its start.
"""

import _signal
import _socket
import marshal
import posix
import sys

PASSED_ON = (_signal.SIGHUP, _signal.SIGINT, _signal.SIGTERM)

socket_path, module, *arguments = sys.argv[1:]
_signal.pthread_sigmask(_signal.SIG_BLOCK, PASSED_ON)  # Until there is a run to pass them to.
server = _socket.socket(_socket.AF_UNIX)
server.connect(socket_path)
streams = b"".join(descriptor.to_bytes(4, sys.byteorder) for descriptor in (0, 1, 2))
server.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, streams)])
server.sendall(marshal.dumps((module, arguments, posix.getcwd(), posix.environ, False)))
pid = int(server.recv(16, _socket.MSG_WAITALL).removeprefix(b"pid"))
for number in PASSED_ON:
    if _signal.getsignal(number) != _signal.SIG_IGN:
        _signal.signal(number, lambda number, _: posix.kill(pid, number))
_signal.pthread_sigmask(_signal.SIG_UNBLOCK, PASSED_ON)
status = int(server.recv(16, _socket.MSG_WAITALL).removeprefix(b"status"))
if status < 0:
    if status != -_signal.SIGKILL:
        _signal.signal(-status, _signal.SIG_DFL)
    posix.kill(posix.getpid(), -status)
posix._exit(status)
