"""A subscriber: a real HTTP listener on loopback that records what it is sent."""

import json
import socket
import sys
import threading
from contextlib import suppress
from functools import cached_property
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer

CONFIRMATION = "SubscriptionConfirmation"


class Call:
    """One request. A `respond` function answers it with one of the methods, or by returning a status."""

    def __init__(self, exchange, body, closing):
        self.method = exchange.command
        self.path = exchange.path
        self.headers = {name.lower(): value for name, value in exchange.headers.items()}
        self.body = body
        self.peer = exchange.client_address
        self.answered = False
        self._exchange = exchange
        self._closing = closing

    @cached_property
    def json(self):
        return json.loads(self.body)

    @property
    def type(self):
        with suppress(ValueError, AttributeError):
            return self.json.get("type")

    def reply(self, status=200, headers=None, body=b""):
        self.write(_head(status, {"content-length": len(body), **(headers or {})}) + body)

    def wait(self, seconds):
        """Pass real time before answering."""
        self._closing.wait(seconds)

    def hang(self):
        """Say nothing until the caller gives up."""
        self.drop()
        self._exchange.connection.recv(1)

    def drop(self):
        """Close the connection with no answer."""
        self.answered = self._exchange.close_connection = True

    def drip(self, every=0.5, status=200, head=True):
        """Send a reply a byte at a time. With `head=False`, only its body is slow."""
        self.drop()
        start, body = _head(status, {"content-length": 1000}), b"." * 1000
        self.write(b"" if head else start)
        for byte in (start if head else b"") + body:
            if self._closing.wait(every):
                return
            self.write(bytes([byte]))

    def stream(self, status=200):
        """Send a body that never ends, as fast as it is read."""
        self.drop()
        self.write(_head(status, {"transfer-encoding": "chunked"}))
        while not self._closing.is_set():
            self.write(b"4000\r\n" + b"." * 0x4000 + b"\r\n")

    def repeat(self, data, after=b""):
        """Send `after`, and then `data` again and again, as fast as it is read."""
        self.drop()
        self.write(after)
        while not self._closing.is_set():
            self.write(data * 100)

    def write(self, data):
        """Send bytes as they are."""
        self.answered = True
        self._exchange.wfile.write(data)


def _head(status, headers):
    lines = [f"HTTP/1.1 {status} Status", *(f"{name}: {value}" for name, value in headers.items())]
    return "\r\n".join([*lines, "", ""]).encode("latin-1")


class Endpoint(ThreadingTCPServer):
    """A confirmation request is answered with `confirmation_status`. Anything else is answered by
    `respond(call)` if that is set, and otherwise with `status` and `headers`. With `tls`, a server's
    SSL context, it speaks HTTPS."""

    daemon_threads = True
    request_queue_size = 256

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), _Exchange)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        self.port = self.server_address[1]
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}/hook"
        self.calls = []
        self.status = 200
        self.headers = {}
        self.respond = None
        self.confirmation_status = 200
        self.errors = []
        self._closing = threading.Event()
        self._connections = set()
        self._listener = threading.Thread(target=self._listen, daemon=True)
        self._listener.start()

    @property
    def confirmations(self):
        return [call for call in self.calls if call.type == CONFIRMATION]

    @property
    def notifications(self):
        """Every attempt at a delivery, whatever it was answered with."""
        return [call for call in self.calls if call.type == "Notification"]

    @property
    def bodies(self):
        return [call.json["body"] for call in self.notifications]

    def close(self):
        """Stop listening, so that the port refuses connections."""
        if self._closing.is_set():
            return
        self._closing.set()
        socket.create_connection(self.server_address).close()  # Wakes the listener, which never polls.
        self._listener.join()
        self.server_close()
        self.hang_up()

    def hang_up(self):
        """Close every connection, as a server does with those that are idle."""
        for connection in list(self._connections):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def answer(self, exchange, body):
        call = Call(exchange, body, self._closing)
        self.calls.append(call)
        if call.type == CONFIRMATION:
            return call.reply(self.confirmation_status)
        status = self.respond(call) if self.respond else self.status
        return None if call.answered else call.reply(status or 200, self.headers)

    def verify_request(self, request, client_address):
        self._connections.add(request)
        return True

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), OSError):
            self.errors.append(sys.exception())

    def _listen(self):
        while not self._closing.is_set():
            self.handle_request()


class _Exchange(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        self.server.answer(self, self.rfile.read(int(self.headers.get("content-length", 0))))

    def do_GET(self):
        self.do_POST()

    def log_message(self, format, *args):
        pass
