"""An HTTP relay in front of a real CalDAV server, to act like providers that cannot run here."""

import http.client
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import urlsplit


class Request(NamedTuple):
    method: str
    path: str
    headers: dict
    body: bytes


class Relay(ThreadingHTTPServer):
    """`rule(request)` gives `(status, headers, body)`, or None to pass the request on as it is.
    A status of 0 drops the connection."""

    def __init__(self, behind=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.behind, self.seen, self.rule = behind, [], lambda request: None
        self.host = f"127.0.0.1:{self.server_port}"
        self.url = f"http://{self.host}/"
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def forward(self, request, **headers):
        connection = http.client.HTTPConnection(urlsplit(self.behind).netloc)
        sent = request.headers | headers | {"Accept-Encoding": "identity"}
        sent["Content-Length"] = len(request.body)
        connection.request(request.method, request.path, request.body, sent)
        with connection.getresponse() as reply:
            return reply.status, dict(reply.getheaders()), reply.read()


class _Handler(BaseHTTPRequestHandler):
    def handle_any(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(self.command, self.path, dict(self.headers), body)
        self.server.seen.append(request)
        status, headers, body = self.server.rule(request) or self.server.forward(request)
        if status:
            self.send_response_only(status)
            for name, value in (headers | {"Content-Length": len(body)}).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

    do_GET = do_POST = do_PUT = do_DELETE = do_OPTIONS = do_PROPFIND = do_REPORT = handle_any
