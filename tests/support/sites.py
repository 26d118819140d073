"""A loopback web server whose pages a test sets, and which records what it is asked."""

import json
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlsplit


def reply(body="", status=200, **headers):
    """`body` may be text, bytes, a JSON value, or an iterator of bytes."""
    if isinstance(body, dict | list):
        body, headers = json.dumps(body), {"content_type": "application/json"} | headers
    if isinstance(body, str):
        body, headers = body.encode(), {"content_type": "text/html; charset=utf-8"} | headers
    return status, {name.replace("_", "-"): value for name, value in headers.items()}, body


def redirect(url, status=302):
    return reply(status=status, location=url)


class Site:
    """`pages` maps a path to a reply, or to a function from the request to one. A reply of None
    closes the connection."""

    def __init__(self, certificate=None):
        self.pages, self.requests = {}, []
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.site, self._server.handle_error = self, lambda *_: None
        if certificate:
            certificate.configure_cert(context := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER))
            self._server.socket = context.wrap_socket(self._server.socket, server_side=True)
        self.port = self._server.server_port
        self.host = f"127.0.0.1:{self.port}"
        self.url = f"http{'s' * bool(certificate)}://{self.host}"
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def answer(self, request):
        page = self.pages.get(request.path, reply("Nothing here", 404))
        return page(request) if callable(page) else page


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        parts = urlsplit(self.path)
        request = SimpleNamespace(
            method=self.command,
            target=self.path,
            path=parts.path,
            query=dict(parse_qsl(parts.query)),
            headers=self.headers,
            body=self.rfile.read(int(self.headers.get("Content-Length", 0))),
        )
        self.server.site.requests.append(request)
        if not (answer := self.server.site.answer(request)):
            return
        status, headers, body = answer
        self.send_response(status)
        if isinstance(body, bytes):
            body, headers = [body], {"content-length": len(body)} | headers
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        for piece in body:
            self.wfile.write(piece)

    do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = do_GET
