"""Another program: the MCP SDK's client, on the real relay or on HTTP, for tests that block."""

import json
import re
import socket
import socketserver
import threading
from contextlib import asynccontextmanager, contextmanager, suppress
from functools import partial
from urllib.parse import urlsplit

import httpx2
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

# The SDK's modes, by the revision of the protocol that each leads to.
ERAS = {"2026-07-28": "auto", "2025-11-25": "legacy"}
_FINE = ("done", "waiting")
_REQUEST_LINE = re.compile(rb"\A[A-Z]+ \S+ HTTP/1.1\r\n")


class Outsider:
    def __init__(self, portal, client):
        self.portal, self.client = portal, client

    def do(self, method, *arguments, **more):
        return self.portal.call(partial(getattr(self.client, method), *arguments, **more))

    def tools(self):
        return {tool.name: tool for tool in self.do("list_tools").tools}

    def start(self, tool, progress=None, **arguments):
        """A future, which can be cancelled."""
        calling = partial(self.client.call_tool, tool, arguments, progress_callback=progress)
        return self.portal.start_task_soon(calling)

    def call(self, tool, **arguments):
        return told(self.start(tool, **arguments))

    def refused(self, tool, **arguments):
        return self.call(tool, **arguments)["error"]


def told(calling):
    result = calling.result(60)
    value = json.loads(result.content[0].text)
    assert result.structured_content == (None if "error" in value else value)
    assert result.is_error == ("error" in value or value.get("status", "done") not in _FINE)
    return value


def relay(owner, server, client):
    program, *arguments = [*owner.command, "mcp", server, "--client", client]
    return StdioServerParameters(command=program, args=arguments, env=owner.env, cwd=owner.root)


@asynccontextmanager
async def over_http(url, token):
    async with (
        httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"}, timeout=60) as http,
        streamable_http_client(url, http_client=http) as streams,
    ):
        yield streams


@contextmanager
def connected(target, era="2026-07-28", **options):
    with start_blocking_portal() as portal:
        client = Client(target, mode=ERAS[era], cache=None, **options)
        opened = portal.wrap_async_context_manager(client)
        opened.__enter__()
        try:
            yield Outsider(portal, client)
        finally:
            # A failed assertion would otherwise come out wrapped in exception groups.
            opened.__exit__(None, None, None)


def outsider(owner, client, server="all", era="2026-07-28", **options):
    return connected(relay(owner, server, client), era, **options)


@contextmanager
def signing(url, token):
    """Gives a URL that leads to `url` and adds the token, for a program that cannot send one."""
    place = urlsplit(url)
    header = f"Authorization: Bearer {token}\r\n".encode()

    def pump(source, sink, edit=bytes):
        with suppress(OSError):
            while data := source.recv(65_536):
                sink.sendall(edit(data))
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)

    class Line(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.create_connection((place.hostname, place.port)) as far:
                threading.Thread(target=pump, args=(far, self.request), daemon=True).start()
                pump(self.request, far, partial(_REQUEST_LINE.sub, lambda line: line[0] + header))

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Line) as proxy:
        proxy.daemon_threads = True
        threading.Thread(target=proxy.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{proxy.server_address[1]}{place.path}"
        finally:
            proxy.shutdown()
