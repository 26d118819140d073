"""Serves the routes on the daemon's socket, and turns every failure into a message."""

import asyncio
import json
import logging
import signal
from collections.abc import Callable
from functools import partial
from typing import Any
from urllib.parse import unquote

from pydantic import ValidationError
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from assistant.api.routes import GUARDED, ROUTES, Handler
from assistant.backup import swapping
from assistant.backup.settling import settle
from assistant.client import Home
from assistant.daemon import Daemon
from assistant.listening import http_server, private_socket
from assistant.log import note
from assistant.passphrase import Missing
from capabilities.errors import EquerryError
from capabilities.records import explain
from mcp_servers.kit import room
from vault import Fetch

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


async def serve(home: Home, on_ready: Callable[[], None], fetch_key: Fetch | None = None) -> None:
    swapping.finish(home)
    with room.explained(home.data):
        daemon = Daemon(home, fetch_key)
    daemon.journal.events.listeners.append(note)
    routes = [Route(path, partial(_answer, daemon, h), methods=[m]) for m, path, h in ROUTES]
    app = Starlette(routes=routes, exception_handlers={404: _no_route, 405: _no_route})
    app.router.redirect_slashes = False
    server = http_server(app)
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, daemon.stopping.set)
    listener = private_socket(home, home.socket)
    with room.explained(home.data):
        settle(daemon)
        daemon.start()
    await daemon.doors.open()
    serving = asyncio.create_task(server.serve([listener]))
    on_ready()
    await daemon.stopping.wait()
    home.socket.unlink(missing_ok=True)
    await daemon.stop()
    server.stop()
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
            if handler in GUARDED:
                given = request.headers.get("equerry-passphrase")
                await daemon.passphrase.require(given and unquote(given))
            result = await handler(daemon, request)
        return result if isinstance(result, Response) else _json(result)
    except EquerryError as error:
        return _refusal(error)
    except ValidationError as error:
        return _refusal(EquerryError("invalid_argument", f"{explain(error)}. Correct that."))
    except Exception as error:
        log.exception("the route %s failed", handler.__name__)
        cause = f"The daemon hit a fault ({type(error).__name__}: {error})."
        return _refusal(EquerryError("unavailable", f"{cause} Its log is {daemon.home.log}."))


async def _no_route(request: Request, _: Exception) -> Response:
    return _refusal(EquerryError("not_found", "There is no such route or id. Check the request."))


def _refusal(error: EquerryError) -> Response:
    status = 401 if isinstance(error, Missing) else _STATUS.get(error.code, 400)
    return _json({"error": error.to_json()}, status)


def _json(value: Any, status: int = 200) -> Response:
    return Response(json.dumps(value), status, media_type="application/json")
