"""A webhook on loopback, a clock to move by hand, and ways to ask a monitor's port."""

import json
import re
import threading
import urllib.error
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from tests.monitor.servers import PATIENCE, http_get

DOCS = Path(__file__).parents[2] / "docs"
SECRET = "s3cr3t-t0ken"


class Webhook:
    """Answers with `status`, but only while `is_open` is set."""

    def __init__(self):
        self.taken, self.tries, self.status = [], 0, 200
        self.is_open = threading.Event()
        self.is_open.set()
        hook = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                status = hook.status
                hook.tries += 1
                hook.is_open.wait(PATIENCE)
                hook.taken += [message] * (status == 200)
                self.send_response(status)
                self.end_headers()

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.handle_error = lambda *_: None
        self.url = f"json://user:{SECRET}@127.0.0.1:{self._server.server_port}/hook/{SECRET}"
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()

    @property
    def titles(self):
        return [message["title"] for message in self.taken]

    def close(self):
        self.is_open.set()
        self._server.shutdown()
        self._server.server_close()


class Clock:
    def __init__(self):
        self.now = 1000.0

    def __call__(self):
        return self.now


def port_of(watch):
    watch.wait_for_log("watching")
    return int(re.search(r"page is at http://127.0.0.1:(\d+)/", watch.log)[1])


def ask(port, path):
    """The status and the body."""
    try:
        return 200, http_get(port, path)
    except urllib.error.HTTPError as error:
        with error:
            return error.code, error.read().decode()


def series(port):
    lines = (line.rpartition(" ") for line in http_get(port, "/metrics").splitlines())
    return {name: float(value) for name, _, value in lines if not name.startswith("#")}


def blocks(page, language):
    return re.findall(f"```{language}\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL)
