"""Asks the server for a run: `client.py SOCKET MODULE [ARGUMENT...]`.

It imports only built-in modules, since `os` and `socket` would triple the time of its start.
"""

import _socket
import marshal
import posix
import sys

socket_path, module, *arguments = sys.argv[1:]
server = _socket.socket(_socket.AF_UNIX)
server.connect(socket_path)
streams = b"".join(descriptor.to_bytes(4, sys.byteorder) for descriptor in (0, 1, 2))
server.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, streams)])
server.sendall(marshal.dumps((module, arguments, posix.getcwd(), posix.environ)))
posix._exit(int(server.recv(16)))
