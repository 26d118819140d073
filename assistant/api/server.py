"""Serves the routes on the daemon's socket, and turns every failure into a message."""

import asyncio
import json
import logging
import signal
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import uvicorn
from pydantic import ValidationError
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from assistant.api.routes import ROUTES, Handler
from assistant.client import Home
from assistant.daemon import Daemon
from capabilities.errors import EquerryError
from capabilities.records import explain
from mcp_servers.kit import room

log = logging.getLogger(__name__)

MAX_REQUEST_BYTES = 20_000_000
_STATUS = {
    "denied": 403,
    "not_found": 404,
    "already_done": 409,
    "invalid_state": 409,
    "too_large": 413,
    "rate_limited": 429,
    "unavailable": 503,
}


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """The daemon handles signals itself, as it has more to stop than the API."""
        yield


async def serve(home: Home, on_ready: Callable[[], None]) -> None:
    with room.explained(home.data):
        daemon = Daemon(home)
    routes = [Route(path, partial(_answer, daemon, h), methods=[m]) for m, path, h in ROUTES]
    app = Starlette(routes=routes, exception_handlers={404: _no_route, 405: _no_route})
    app.router.redirect_slashes = False
    server = _Server(
        uvicorn.Config(app, lifespan="off", ws="none", log_config=None, timeout_graceful_shutdown=1)
    )
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, daemon.stopping.set)
    listener = socket.socket(socket.AF_UNIX)
    home.socket.unlink(missing_ok=True)
    with home.socket_address() as address:
        listener.bind(address)
    home.socket.chmod(0o600)
    listener.listen(128)
    with room.explained(home.data):
        daemon.start()
    serving = asyncio.create_task(server.serve([listener]))
    on_ready()
    await daemon.stopping.wait()
    home.socket.unlink(missing_ok=True)
    await daemon.stop()
    server.should_exit = True
    await serving
    await daemon.supervisor.stop()
    daemon.journal.close()


async def _answer(daemon: Daemon, handler: Handler, request: Request) -> Response:
    try:
        if int(request.headers.get("content-length", 0)) > MAX_REQUEST_BYTES:
            async for _ in request.stream():
                pass
            raise EquerryError("too_large", "The request is over the limit of 20 MB. Send less.")
        with room.explained(daemon.home.data):
            result = await handler(daemon, request)
        return result if isinstance(result, Response) else _json(result)
    except EquerryError as error:
        return _refusal(error)
    except ValidationError as error:
        return _refusal(EquerryError("invalid_argument", f"{explain(error)}. Correct that."))
    except Exception as error:
        log.exception("%s failed", request.url.path)
        cause = f"The daemon hit a fault ({type(error).__name__}: {error})."
        return _refusal(EquerryError("unavailable", f"{cause} Its log is {daemon.home.log}."))


async def _no_route(request: Request, _: Exception) -> Response:
    return _refusal(EquerryError("not_found", "There is no such route or id. Check the request."))


def _refusal(error: EquerryError) -> Response:
    return _json({"error": error.to_json()}, _STATUS.get(error.code, 400))


def _json(value: Any, status: int = 200) -> Response:
    return Response(json.dumps(value), status, media_type="application/json")
