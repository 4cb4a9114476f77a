"""A proxy that tunnels to one server on loopback, whatever it is asked for."""

import base64
import contextlib
import select
import socket

from tests.support.standin.wire import Reply, Server, read_request, send


class Proxy(Server):
    def __init__(self, origin, login=None, tls=None):
        super().__init__(None, tls)
        self.origin, self.targets = origin, []
        self.wanted = login and "Basic " + base64.b64encode(login.encode()).decode()

    def finish_request(self, sock, address):
        with contextlib.suppress(OSError):
            near = self.tls.wrap_socket(sock, server_side=True) if self.tls else sock
            with near.makefile("rb", buffering=0) as stream:
                while request := read_request(stream, 0):
                    self.targets.append(request.target)
                    if request.headers.get("proxy-authorization") == self.wanted:
                        return self._tunnel(near)
                    send(near, Reply(407, headers={"Proxy-Authenticate": "Basic"}))
        return None

    def _tunnel(self, near):
        with near, socket.create_connection(self.origin.server_address) as far:
            near.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            while True:
                if near in select.select([near, far], [], [])[0]:
                    far.sendall(data := near.recv(65536))
                else:  # One TLS record at a time: inside TLS, Debian 12's curl overlooks a second.
                    head = far.recv(5, socket.MSG_WAITALL)
                    near.sendall(
                        data := head + far.recv(int.from_bytes(head[3:]), socket.MSG_WAITALL)
                    )
                if not data:
                    return
