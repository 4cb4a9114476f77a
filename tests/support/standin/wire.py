"""A small HTTP(S) server that can misbehave on purpose."""

import contextlib
import gzip
import json
import socket
import socketserver
import threading
import time
from collections.abc import Iterable
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Request:
    method: str
    target: str
    headers: dict
    body: bytes
    connection: int

    @property
    def is_graphql(self):
        return self.target.endswith("/graphql")

    @property
    def variables(self):
        return json.loads(self.body)["variables"]

    @property
    def repository(self):
        is_api = self.is_graphql or self.target.startswith("/api/")
        return None if is_api else self.target.split("/")[2].removesuffix(".git")

    @property
    def by_git(self):
        return self.headers.get("user-agent", "").startswith("git/")


@dataclass(frozen=True)
class Reply:
    """A `body` that is not bytes is an iterable of pieces, and the connection ends with it."""

    status: int
    body: bytes | Iterable[bytes] = b""
    content_type: str = "text/plain"
    headers: dict = field(default_factory=dict)
    interim: bool = False  # A 103 goes first, and the reply only once the client has moved on.


STALL = Reply(0, b"never answer")
DROP = Reply(0, b"close the connection")


def json_reply(payload, status=200, headers=None):
    return Reply(status, json.dumps(payload).encode(), "application/json", headers or {})


def read_chunks(stream):
    while length := int(stream.readline().strip() or b"0", 16):
        yield stream.read(length)
        stream.readline()
    stream.readline()


def read_request(stream, connection):
    words = stream.readline().decode("latin-1").split()
    if not words:
        return None
    headers = {}
    while line := stream.readline().decode("latin-1").strip():
        name, _, value = line.partition(":")
        headers[name.lower()] = value.strip()
    if headers.get("transfer-encoding") == "chunked":  # git sends a large push so.
        body = b"".join(read_chunks(stream))
    else:
        length = int(headers.get("content-length", 0))
        body = stream.read(length)
        if len(body) != length:
            return None
    if headers.get("content-encoding") == "gzip":  # git packs a long request.
        body = gzip.decompress(body)
    return Request(*words[:2], headers, body, connection)


def send(sock, reply):
    """Returns whether the connection can serve another request."""
    if reply is STALL:
        sock.recv(1)
    if reply is STALL or reply is DROP:
        return False
    if reply.interim:
        sock.sendall(b"HTTP/1.1 103 Early Hints\r\n\r\n")
        sock.recv(1, socket.MSG_PEEK)
    whole = isinstance(reply.body, bytes)
    framing = {"Content-Length": len(reply.body)} if whole else {"Connection": "close"}
    headers = {"Content-Type": reply.content_type, **framing, **reply.headers}
    lines = [f"HTTP/1.1 {reply.status} Status", *(f"{k}: {v}" for k, v in headers.items()), "", ""]
    sock.sendall("\r\n".join(lines).encode() + (reply.body if whole else b""))
    for piece in () if whole else reply.body:
        sock.sendall(piece)
    return whole


class Server(socketserver.ThreadingTCPServer):
    """Serves `answer(request)`. A request costs one `round_trip`, a new connection two more."""

    daemon_threads = True
    request_queue_size = 256

    def __init__(self, answer, tls=None, host="127.0.0.1"):
        super().__init__((host, 0), None)
        self.answer = answer
        self.tls = tls
        self.round_trip = 0
        self.plain_answers = 0  # So many of the next connections get plain text in place of TLS.
        self.silent_handshakes = 0  # So many of the next connections get no answer at all.
        self.url = f"{'https' if tls else 'http'}://{host}:{self.server_address[1]}"
        self._is_ending = False
        self._accepting = threading.Thread(target=self._accept_until_the_end, daemon=True)
        self._accepting.start()

    def _accept_until_the_end(self):
        """`serve_forever` would have to wake up all the time, or else be slow to end."""
        while not self._is_ending:
            self.handle_request()

    def __exit__(self, *_):
        self._is_ending = True
        with contextlib.suppress(OSError):
            socket.create_connection(self.server_address).close()  # This wakes the thread.
        self._accepting.join()
        self.server_close()

    def verify_request(self, *_):
        return not self._is_ending

    def finish_request(self, sock, address):
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        time.sleep(2 * self.round_trip)
        with contextlib.suppress(OSError):
            if self.silent_handshakes > 0:
                self.silent_handshakes -= 1
                while sock.recv(65536):
                    pass
                return
            if self.plain_answers > 0:
                self.plain_answers -= 1
                sock.recv(65536)
                send(sock, Reply(400))
                return
            sock = self.tls.wrap_socket(sock, server_side=True) if self.tls else sock
            with sock, sock.makefile("rb") as stream:
                while request := read_request(stream, address[1]):
                    if self.round_trip:
                        time.sleep(self.round_trip)
                    if not send(sock, self.answer(request)):
                        break
