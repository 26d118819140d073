"""The sockets and HTTP servers that run inside the daemon."""

import asyncio
import re
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from email.utils import formatdate
from pathlib import Path

import uvicorn
from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.types import ASGIApp
from uvicorn.server import ServerState

from assistant.client import Home
from capabilities.errors import EquerryError
from capabilities.text import size

_LOOPBACK = re.compile(r"(?:127\.0\.0\.1|localhost|\[::1\])(:\d+)?")


class _State(ServerState):
    """Dates each answer as it is asked for."""

    @property
    def default_headers(self) -> list[tuple[bytes, bytes]]:
        return [(b"date", formatdate(usegmt=True).encode()), *self._fixed]

    @default_headers.setter
    def default_headers(self, fixed: list[tuple[bytes, bytes]]) -> None:
        self._fixed = fixed


class Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config) -> None:
        super().__init__(config)
        self.server_state, self._stopping = _State(), asyncio.Event()

    def stop(self) -> None:
        self._stopping.set()

    async def main_loop(self) -> None:
        """Uvicorn's own wakes ten times a second, to look at a flag and renew the Date header."""
        self.server_state.default_headers = self.config.encoded_headers
        await self._stopping.wait()

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """The daemon handles signals itself, as it has more to stop than this."""
        yield


def private_socket(home: Home, path: Path) -> socket.socket:
    listener = socket.socket(socket.AF_UNIX)
    path.unlink(missing_ok=True)
    with home.socket_address(path) as address:
        listener.bind(address)
    path.chmod(0o600)
    listener.listen(128)
    return listener


def loopback(number: int) -> socket.socket:
    try:
        return socket.create_server(("127.0.0.1", number))
    except OSError:
        raise EquerryError(
            "unavailable", f"Port {number} is taken or not allowed. Choose another."
        ) from None


def is_local(headers: Headers) -> bool:
    """A page on any other site or port is refused, whatever its name resolves to."""
    host = _LOOPBACK.fullmatch(headers.get("host", "").lower())
    if not host or "origin" not in headers:
        return bool(host)
    scheme, _, rest = headers["origin"].lower().partition("://")
    origin = _LOOPBACK.fullmatch(rest)
    return bool(scheme == "http" and origin and origin[1] == host[1])


class Port:
    """Serves an app on loopback. With 0, on any port that is free."""

    def __init__(self, app: ASGIApp, number: int) -> None:
        listener = loopback(number)
        self.number: int = listener.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.number}"
        self._server = http_server(app)
        self._serving = asyncio.create_task(self._server.serve([listener]))

    async def close(self) -> None:
        self._server.stop()
        await asyncio.wait([self._serving])


async def bounded_body(request: Request, most: int) -> bytes:
    """Whether or not its length was announced."""
    body, announced = bytearray(), int(request.headers.get("content-length", 0))
    if announced <= most:
        async for piece in request.stream():
            body += piece
            if len(body) > most:
                break
    if max(announced, len(body)) > most:
        raise EquerryError(
            "too_large", f"The request is over the limit of {size(most)}. Send less."
        )
    return bytes(body)


def http_server(app: ASGIApp) -> Server:
    config = uvicorn.Config(
        app,
        interface="asgi3",
        lifespan="off",
        ws="none",
        log_config=None,
        timeout_graceful_shutdown=1,
    )
    return Server(config)
