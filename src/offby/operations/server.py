"""The monitor's port: its metrics, its health and its page."""

import json
import socket
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from socketserver import TCPServer, ThreadingMixIn
from typing import Any
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from offby.monitor.health import Health
from offby.operations.live_page import LivePage

# After each read or write, the loop waits this long for a thread that is busy with a scrape.
_SWITCH_SECONDS = 0.0005
_HEADERS = [("Cache-Control", "no-store"), ("X-Content-Type-Options", "nosniff")]


class _Handler(WSGIRequestHandler):
    timeout = 30  # for a client that neither sends nor reads

    def log_message(self, *_: Any) -> None:
        """The log is for the monitor's own news."""


class _Server(ThreadingMixIn, WSGIServer):
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, host: str, port: int) -> None:
        found = socket.getaddrinfo(
            host or None, 0, type=socket.SOCK_STREAM, flags=socket.AI_PASSIVE
        )
        self.address_family, *_, address = found[0]
        super().__init__((str(address[0]), port), _Handler)

    def server_bind(self) -> None:
        """Without the look-up of the machine's own name, which can take many seconds."""
        TCPServer.server_bind(self)
        self.server_name, self.server_port = "offby", self.socket.getsockname()[1]
        self.setup_environ()

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), OSError):  # that is a client that has gone
            super().handle_error(request, client_address)


@contextmanager
def serving(
    host: str, port: int, health: Health, page: LivePage, metrics: WSGIApplication | None
) -> Iterator[str]:
    """Serve from other threads while the block runs, and give the address."""

    def answer(environ: WSGIEnvironment, start: StartResponse) -> Iterable[bytes]:
        def begin(status: str, kind: str, *more: tuple[str, str]) -> None:
            start(status, [("Content-Type", f"{kind}; charset=utf-8"), *_HEADERS, *more])

        path, method = environ["PATH_INFO"], environ["REQUEST_METHOD"]
        body: Iterable[bytes] = []
        if method not in ("GET", "HEAD"):
            begin("405 Method Not Allowed", "text/plain", ("Allow", "GET, HEAD"))
        elif path == "/metrics" and metrics is not None:
            body = metrics(environ | {"REQUEST_METHOD": "GET"}, start)
        elif path in ("/healthz", "/readyz"):
            state = health.to_dict()
            is_well = state["ready"] if path == "/readyz" else not health.is_stuck
            begin("200 OK" if is_well else "503 Service Unavailable", "application/json")
            body = [json.dumps(state).encode() + b"\n"]
        elif path == "/":
            begin("200 OK", "text/html")
            body = (part.encode(errors="backslashreplace") for part in page.parts())
        else:
            begin("404 Not Found", "text/plain")
            body = [b"There are /, /metrics, /healthz and /readyz.\n"]
        return body if method == "GET" else iter([b""])

    try:
        server = _Server(host, port)
    except (OSError, OverflowError) as error:
        raise ValueError(f"cannot serve metrics on {host}:{port}: {error}") from error
    server.set_app(answer)
    threading.Thread(target=server.serve_forever, args=[0.1], daemon=True).start()
    usual = sys.getswitchinterval()
    sys.setswitchinterval(_SWITCH_SECONDS)
    try:
        yield f"http://{f'[{host}]' if ':' in host else host}:{server.server_port}"
    finally:
        sys.setswitchinterval(usual)
        server.shutdown()
        server.server_close()
