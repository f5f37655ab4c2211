"""The part of Confluent's Schema Registry API that its serialisers and deserialisers use."""

import base64
import json
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit


class Registry:
    """On loopback. `failure` is a status to give for everything, or "drop" or "hang"."""

    def __init__(self):
        self.schemas, self.requests = [], []
        self.failure = self.credentials = None
        self.released = threading.Event()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.registry = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self.released.set()
        self._server.shutdown()
        self._server.server_close()

    def answer(self, path, query, posted):
        if posted is not None:
            entry = {**posted, "subject": path[1], "version": 1}
            if not any(entry.items() <= known.items() for known in self.schemas):
                number = len(self.schemas) + 1
                self.schemas.append({**entry, "id": number, "guid": str(uuid.UUID(int=number))})
        field, wanted = ("subject", path[1]) if path[0] == "subjects" else (path[1][:-1], path[2])
        for known in reversed(self.schemas):
            if str(known[field]) == wanted:
                is_text = posted is None and query.get("format") != ["serialized"]
                if known.get("schemaType") == "PROTOBUF" and is_text:
                    return 200, {**known, "schema": 'syntax = "proto3";'}
                return 200, known
        return 404, {"error_code": 40403, "message": "Schema not found"}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        registry, url = self.server.registry, urlsplit(self.path)
        size = int(self.headers.get("Content-Length", 0))
        posted = json.loads(self.rfile.read(size)) if size else None
        registry.requests.append(self.path)
        given = base64.b64decode(self.headers.get("Authorization", "")[len("Basic ") :]).decode()
        if registry.failure == "drop":
            return
        if registry.failure == "hang":
            registry.released.wait()
        if isinstance(registry.failure, int):
            status, body = registry.failure, {"error_code": registry.failure, "message": given}
        elif registry.credentials not in (None, given):
            status, body = 401, {"error_code": 401, "message": f"{given} is not known"}
        else:
            path = [unquote(part) for part in url.path.split("/")[1:]]
            status, body = registry.answer(path, parse_qs(url.query), posted)
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    do_POST = do_GET

    def log_message(self, *_):
        pass
