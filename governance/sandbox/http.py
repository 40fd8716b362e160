"""A JSON server on loopback. It has a thread a connection, so that a fault can hang or reset just that one."""

import json
import socket
import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from email.message import Message
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from threading import Event, Thread
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, urlsplit

from governance.sandbox.protocol import Disconnect, Refusal

MAX_REQUEST_BYTES = 10 * 2**20


class Request(NamedTuple):
    verb: str
    target: str
    """The path with its query string."""
    path: str
    params: dict[str, str]
    headers: Message
    content: bytes | None
    """None if it is too large to be read. Each service refuses that in its own words."""


Answer = Callable[[Request], Any]


class _JsonServer(ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 512

    def __init__(self, answer: Answer, port: int, max_bytes: int) -> None:
        super().__init__(("127.0.0.1", port), _JsonHandler)
        self.answer, self.max_bytes = answer, max_bytes
        self.connections: set[socket.socket] = set()

    def process_request(self, request: Any, client_address: Any) -> None:
        self.connections.add(request)
        super().process_request(request, client_address)

    def shutdown_request(self, request: Any) -> None:
        self.connections.discard(request)
        request.close()


class _JsonHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _JsonServer

    def handle(self) -> None:
        with suppress(ConnectionError):
            super().handle()

    def _respond(self) -> None:
        try:
            status, reply = 200, self.server.answer(self._read())
        except Refusal as refused:
            status, reply = refused.status, refused.as_json()
        except Disconnect:
            # Closing with no time to linger sends a reset.
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            self.close_connection = True
            return
        content = json.dumps(reply).encode()
        head = f"HTTP/1.1 {status} Sandbox\r\nContent-Type: application/json\r\nContent-Length: {len(content)}\r\n\r\n"
        self.wfile.write(head.encode() + content)

    def _read(self) -> Request:
        length = self.headers.get("Content-Length", "0")
        if length.isdecimal() and int(length) <= self.server.max_bytes:
            content = self.rfile.read(int(length))
        else:
            content, self.close_connection = None, True
        url = urlsplit(self.path)
        return Request(self.command, self.path, url.path, dict(parse_qsl(url.query)), self.headers, content)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = _respond


@contextmanager
def serve_http(answer: Answer, port: int, max_bytes: int = MAX_REQUEST_BYTES) -> Iterator[str]:
    """Yields host:port."""
    stopping = Event()
    with _JsonServer(answer, port, max_bytes) as server:
        address = server.socket.getsockname()

        # Not serve_forever, which notices a shutdown only by polling.
        def accept() -> None:
            while not stopping.is_set():
                server.handle_request()

        thread = Thread(target=accept, name="sandbox-http", daemon=True)
        thread.start()
        try:
            yield "{}:{}".format(*address)
        finally:
            stopping.set()
            socket.create_connection(address).close()
            thread.join()
            for connection in list(server.connections):
                with suppress(OSError):
                    connection.shutdown(socket.SHUT_RDWR)
